"""Rank 0 leads and the other ranks serve, so the rest of autodal is written as one ordinary program."""

import atexit
import functools
import importlib
import itertools
import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from autodal_mpi.errors import AutodalError, Stopped
from autodal_mpi.parallel.channel import Channel
from autodal_mpi.parallel.cores import own_seat, threads_for
from autodal_mpi.parallel.critical_path import CLOCK
from autodal_mpi.parallel.launch import MPICH_LAUNCHER, find_launch
from autodal_mpi.parallel.library import start_mpi
from autodal_mpi.parallel.outcome import Outcome
from autodal_mpi.parallel.signals import check_stop, signals_caught
from autodal_mpi.parallel.threads import libraries_load_on_one_thread, threads_open
from autodal_mpi.parallel.watch import watch_intels_mpirun

T = TypeVar("T")

# A message from rank 0 is a plain call, unless it starts with one of these. No pickle does.
_ITEMS_FOLLOW = b"I"
_JOB_ENDED = b"E"
_PROCESS_ENDS = b"X"

_leading: ContextVar[bool] = ContextVar("leading", default=False)
_job_numbers = itertools.count()
_unanswered: list[Callable[[], object]] = []  # at most one: it gathers the answers to the last call


class Team:
    """One rank's view of all the ranks, for one job. `Team()` is a process alone."""

    def __init__(self, channel: Channel | None = None) -> None:
        self._channel = channel
        self._job = next(_job_numbers)
        self._counts_before = self._counts()
        self.rank = channel.rank if channel else 0
        self.seats = channel.seats if channel else [own_seat()]
        self.size = len(self.seats)
        self.ranks_on_host = [r for r, seat in enumerate(self.seats) if seat.host == self.seats[self.rank].host]
        self.threads = threads_for(self.seats[self.rank], [self.seats[r] for r in self.ranks_on_host])
        self.state: dict[str, Any] = {}
        self.shared_seconds = 0.0  # that rank 0 has spent in `everywhere` and `each`

    @property
    def host_threads(self) -> int:
        """The threads of all ranks on this host, as far as this rank may run on their cores."""
        return max(min(self.threads * len(self.ranks_on_host), len(self.seats[self.rank].cores)), self.threads)

    @property
    def bytes_exchanged(self) -> int:
        return self._counts()[0] - self._counts_before[0]

    @property
    def waited_seconds(self) -> float:
        return self._counts()[1] - self._counts_before[1]

    @property
    def critical_seconds(self) -> float:
        """CPU time since the process began: between each two exchanges, that of the slowest rank."""
        return CLOCK.nanoseconds() / 1e9

    def everywhere(self, function: Callable[..., T], *args: Any) -> list[T]:
        """From rank 0, run the module-level `function(team, *args)` on every rank. Results are in rank order.

        If ranks fail, the first one's exception is raised here, after all have finished.
        """
        return self._call(function, [()] * self.size, args)

    def each(self, function: Callable[..., T], items_by_rank: Sequence[Any], *args: Any) -> list[T]:
        """Like `everywhere`, but rank r runs `function(team, items_by_rank[r], *args)` and is sent no other item."""
        if len(items_by_rank) != self.size:
            raise ValueError(f"{len(items_by_rank)} items for {self.size} ranks")
        return self._call(function, [(item,) for item in items_by_rank], args)

    def start_others(self, function: Callable[..., T], items: Sequence[Any], *args: Any) -> Callable[[], list[T]]:
        """Like `each` on ranks 1 and up, but rank 0 goes on. It calls what is returned to wait for their results."""
        outcomes = self._send(function, [(item,) for item in items], args)
        return lambda: _values(outcomes())

    def _call(self, function: Callable[..., T], own_args: list[tuple[Any, ...]], args: tuple[Any, ...]) -> list[T]:
        started = time.perf_counter()
        others = self._send(function, own_args[1:], args)
        results = _values([Outcome.of(lambda: function(self, *own_args[0], *args)), *others()])
        self.shared_seconds += time.perf_counter() - started
        return results

    def _send(
        self, function: Callable[..., Any], own_args: list[tuple[Any, ...]], args: tuple[Any, ...]
    ) -> Callable[[], list[Outcome]]:
        check_stop()
        if (channel := self._channel) is None:
            return list
        call = pickle.dumps((self._job, function, args), pickle.HIGHEST_PROTOCOL)
        items = [pickle.dumps(own, pickle.HIGHEST_PROTOCOL) for own in own_args if own]
        _tell(channel, _ITEMS_FOLLOW + call if items else call)
        if items:
            with _or_abort(channel):
                channel.scatter(items)

        @functools.cache
        def outcomes() -> list[Outcome]:
            _unanswered.clear()
            with _or_abort(channel):
                return list(map(Outcome.unpack, channel.gather()))

        _unanswered.append(outcomes)
        return outcomes

    def _counts(self) -> tuple[int, float]:
        return (self._channel.bytes_exchanged, self._channel.waited_seconds) if self._channel else (0, 0.0)


def lead(job: Callable[[Team], T], preload: Sequence[str] = ()) -> T:
    """Every rank calls this. Rank 0 runs `job(team)` while the others serve; all return its result or fail alike.

    The others import the modules in `preload` while rank 0 starts. A job may call `lead` again, on rank 0 alone.
    """
    if _leading.get():
        return job(Team(connect()))
    channel = connect()
    team = Team(channel)
    with signals_caught(), libraries_load_on_one_thread(), threads_open(team.threads, team.host_threads):
        if channel and channel.rank:
            return _serve(channel, preload).unwrap()
        token = _leading.set(True)
        outcome = Outcome.of(lambda: job(team))
        _leading.reset(token)
        if channel:
            _tell(channel, _JOB_ENDED + outcome.pack(0))
        return outcome.unwrap()


@functools.cache
def connect() -> Channel | None:
    """This process's link to the other ranks, if there are any."""
    launch = find_launch()
    watch_intels_mpirun()
    if launch is None or (launch.size == 1 and launch.size_is_exact):
        return None
    with CLOCK.paused():
        mpi = start_mpi(launch)
        if mpi.COMM_WORLD.size == 1:
            return None
        channel = Channel(mpi)
    atexit.register(_leave, channel)
    return channel


def _tell(channel: Channel, message: bytes) -> None:
    """The others listen only once they have answered the last call."""
    if _unanswered:
        _unanswered[0]()
    with _or_abort(channel):
        channel.broadcast(message)


def _values(outcomes: list[Outcome]) -> list[Any]:
    if errors := [outcome.error for outcome in outcomes if outcome.error is not None]:
        raise min(errors, key=lambda error: isinstance(error, Stopped))
    return [outcome.value for outcome in outcomes]


def _serve(channel: Channel, preload: Sequence[str]) -> Outcome:
    teams: dict[int, Team] = {}

    def answer(call: bytes | bytearray, item: bytes | bytearray) -> Any:
        check_stop()
        job, function, args = pickle.loads(call)
        if job not in teams:
            teams[job] = Team(channel)
        return function(teams[job], *(pickle.loads(item) if item else ()), *args)

    if not channel.usable:
        raise AutodalError("rank 0 has ended")
    with _or_abort(channel):
        # A module that cannot load fails again in the first call that needs it, and rank 0 hears of it then.
        Outcome.of(lambda: [importlib.import_module(name) for name in preload])
        return _answer_calls(channel, answer)


def _answer_calls(channel: Channel, answer: Callable[[bytes | bytearray, bytes | bytearray], Any]) -> Outcome:
    while True:
        message = channel.broadcast()
        if message.startswith(_JOB_ENDED):
            return Outcome.unpack(message[1:])
        if message == _PROCESS_ENDS:
            channel.close()
            return Outcome(error=AutodalError("rank 0 ended before the job began"))
        call, item = (message[1:], channel.scatter()) if message.startswith(_ITEMS_FOLLOW) else (message, b"")
        channel.gather(Outcome.of(functools.partial(answer, call, item)).pack(channel.rank))


def _leave(channel: Channel) -> None:
    """At exit, tell any rank that still expects this one. MPI_Finalize would wait for it in silence."""

    def refuse(call: bytes | bytearray, item: bytes | bytearray) -> None:
        raise AutodalError(f"rank {channel.rank} ended before the job began; every rank must make the same calls")

    with _or_abort(channel):
        if channel.usable and channel.rank == 0:
            channel.broadcast(_PROCESS_ENDS)
            channel.close()
        while channel.usable:
            _answer_calls(channel, refuse)


@atexit.register
def _fail_visibly() -> None:
    """MPICH's launcher overlooks a rank that exits before MPI starts, and the others wait. It does see a killed one."""
    launch = find_launch()
    crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if crashed and launch and launch.launcher == MPICH_LAUNCHER and launch.size > 1 and "mpi4py.MPI" not in sys.modules:
        sys.stdout.flush()
        signal.raise_signal(signal.SIGKILL)


@contextmanager
def _or_abort(channel: Channel) -> Iterator[None]:
    """After a failure halfway through an exchange, the ranks are out of step for good."""
    try:
        yield
    except BaseException as error:
        channel.abort(f"rank {channel.rank} cannot go on: {error!r}")
