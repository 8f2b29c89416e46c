"""A `map` over a stream that only rank 0 can read, shared among the ranks."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")

SHARE_ITEMS = 8  # that a rank takes at a time; fewer would leave rank 0 too coarse a choice of its own share
WAVE_ITEMS = 32  # that all ranks take at a time, which bounds rank 0's memory; it could feed no more anyway
FEW_ITEMS = 2  # so few are done before another rank would have loaded the code
_FUNCTION = "shared function"


def team_map(team: Team, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map(function, items)` on rank 0, in order and in bounded memory. `function` is pickled, and sent once.

    While the others work, rank 0 hands on the last results and reads the next items, and takes only as many for itself
    as it then has time for. Who gets an item thus depends on timing, so its result must depend on the item alone.
    """
    stream = _ReadAhead(items)
    if team.size == 1 or stream.fill(FEW_ITEMS + 1) <= FEW_ITEMS:
        while some := stream.take(team.threads):
            yield from thread_map(function, some)
        return
    most = min(max(SHARE_ITEMS, team.threads), max(WAVE_ITEMS // team.size, 1))
    wave, unsent, seconds = min(most * team.size, WAVE_ITEMS), [function], float("inf")
    results: list[Result] = []
    while count := stream.fill(wave):
        share = -(-count // team.size)
        shares = [stream.take(share if rank < wave else 0) for rank in range(1, team.size)]
        answers = team.start_others(_map_share, shares, *unsent)
        deadline, unsent = time.process_time() + seconds, []
        yield from results
        own: list[Result] = []
        while stream.fill(wave) and len(own) < share and time.process_time() + seconds / most / 2 <= deadline:
            own += thread_map(function, stream.take(min(team.threads, share - len(own))))
        results = [result for theirs, _ in answers() for result in theirs] + own
        seconds = max(spent for _, spent in answers())
    yield from results


def _map_share(team: Team, items: list[Any], function: Callable[[Any], Any] | None = None) -> tuple[list[Any], float]:
    if function is not None:
        team.state[_FUNCTION] = function
    started = time.process_time()
    return thread_map(team.state[_FUNCTION], items), time.process_time() - started


class _ReadAhead:
    def __init__(self, items: Iterable[Any]) -> None:
        self._items, self._read = iter(items), deque[Any]()

    def fill(self, count: int) -> int:
        """Read until `count` items are at hand, or the stream ends, and say how many are."""
        self._read.extend(islice(self._items, max(count - len(self._read), 0)))
        return len(self._read)

    def take(self, count: int) -> list[Any]:
        return [self._read.popleft() for _ in range(min(count, self.fill(count)))]
