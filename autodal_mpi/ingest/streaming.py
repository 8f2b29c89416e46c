"""Working ahead on other threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.parallel.threads import threads_while_alone

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4  # more would only wait for the thread that takes their results


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. The second item is not taken until the caller has dealt with the first result."""
    items = iter(items)
    yield from map(function, islice(items, 1))
    threads = min(threads_while_alone(), MOST_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as executor:
        for item in items:
            check_stop()
            pending.append(executor.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
