"""A rank's threads. They share out fixed blocks and BLAS stays on one, so no result depends on their number."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import ClassVar, Generic, TypeVar

from threadpoolctl import LibController, ThreadpoolController

from autodal_mpi.parallel.cores import own_seat, threads_for
from autodal_mpi.parallel.environment import count_in, variables_set
from autodal_mpi.parallel.signals import check_stop

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each library reads its variable when it loads.
_LIMITS = {
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
    "openmp": "OMP_NUM_THREADS",
    "accelerate": "VECLIB_MAXIMUM_THREADS",
}


class _Threads:
    """One per process, open for as long as any caller needs it."""

    lock = threading.Lock()
    users = 0
    threads = 1
    while_alone = 1
    executors: ClassVar[dict[int, ThreadPoolExecutor]] = {}  # by their number of threads
    held: ClassVar[set[str]] = set()
    closing = ExitStack()
    member = threading.local()


@contextmanager
def threads_open(count: int | None = None, while_alone: int | None = None) -> Iterator[None]:
    """Keep `count` threads for `thread_map`, by default those of a process alone, and hold BLAS to one.

    It touches neither the environment nor signal handlers, and starts no thread until there is work.
    """
    with _Threads.lock:
        if not _Threads.users:
            _Threads.threads = count or _threads_alone()
            _Threads.while_alone = while_alone or _Threads.threads
            for size in {_Threads.threads, _Threads.while_alone}:
                executor = ThreadPoolExecutor(size, "autodal", _join_pool)
                _Threads.executors[size] = _Threads.closing.enter_context(executor)
            _Threads.held.clear()
        _hold_libraries_to_one_thread()
        _Threads.users += 1
    try:
        yield
    finally:
        with _Threads.lock:
            _Threads.users -= 1
            if not _Threads.users:
                _Threads.closing.close()


def threads_while_alone() -> int:
    """For work that rank 0 does while the other ranks sleep."""
    return _Threads.while_alone if _Threads.users else _threads_alone()


@contextmanager
def working_alone() -> Iterator[None]:
    """Let this thread's `thread_map` use the cores of the host's other ranks too, which must be asleep."""
    _Threads.member.alone = True
    try:
        yield
    finally:
        del _Threads.member.alone


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on this rank's threads. A nested call gets those that are idle."""
    work = _ThreadMap(function, list(items))
    with threads_open():
        threads = _Threads.while_alone if hasattr(_Threads.member, "alone") else _Threads.threads
        hands = min(threads, len(work.results))
        works_too = hands <= 1 or hasattr(_Threads.member, "joined")
        helpers = [_Threads.executors[threads].submit(work.drain) for _ in range(hands - works_too)]
        if works_too:
            work.drain()
            # Waiting for a helper that has no thread yet could deadlock.
            helpers = [helper for helper in helpers if not helper.cancel()]
        wait(helpers)
    return work.finish()


class _ThreadMap(Generic[Item, Result]):
    def __init__(self, function: Callable[[Item], Result], items: list[Item]) -> None:
        self.function = function
        self.waiting = list(enumerate(items))[::-1]
        self.results: list = [None] * len(items)
        self.errors: dict[int, BaseException] = {}

    def drain(self) -> None:
        while not self.errors:
            try:
                index, item = self.waiting.pop()
            except IndexError:
                return
            try:
                check_stop()
                self.results[index] = self.function(item)
            except BaseException as error:
                self.errors[index] = error

    def finish(self) -> list[Result]:
        results, errors = self.results, self.errors
        # A cancelled helper stays in the pool's queue, and must not keep large arrays alive from there.
        vars(self).clear()
        if errors:
            raise errors[min(errors)]
        return results


def _threads_alone() -> int:
    seat = own_seat()
    return threads_for(seat, [seat])


def _join_pool() -> None:
    _Threads.member.joined = True
    for library in _libraries():
        if library.user_api == "openmp":  # OpenMP keeps a limit for each thread
            library.set_num_threads(1)


def _libraries() -> list[LibController]:
    """The BLAS and OpenMP libraries now loaded. The search takes milliseconds, and only an import loads another."""
    return _libraries_with(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _libraries_with(module_count: int) -> list[LibController]:
    return ThreadpoolController().lib_controllers


def _hold_libraries_to_one_thread() -> None:
    """Until the pool closes. Each opening calls this, so a library that loads meanwhile is held from the next one."""
    for library in _libraries():
        if library.filepath not in _Threads.held:
            _Threads.held.add(library.filepath)
            _Threads.closing.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(1)


@contextmanager
def libraries_load_on_one_thread() -> Iterator[None]:
    """Set the variables that keep a library from starting threads as it loads. Enter it before `threads_open`."""
    loaded_before = {library.filepath for library in _libraries()}
    try:
        with variables_set(dict.fromkeys(_LIMITS.values(), "1")):
            yield
    finally:
        # A library that loaded meanwhile gets the count that it would have started with.
        for library in _libraries():
            if library.filepath not in loaded_before:
                wanted = count_in(_LIMITS.get(library.internal_api, "")) or count_in("OMP_NUM_THREADS")
                library.set_num_threads(wanted or len(own_seat().cores))
