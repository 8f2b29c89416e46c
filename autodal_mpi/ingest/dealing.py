"""Dealing blocks and other tasks out to ranks and their threads, with the results that one thread would give.

The work goes in rounds. In each, a hand (one thread of one rank) finishes the block that it holds, and reads another.
Between rounds, rank 0 hears of the new blocks in order, and tells each hand where its block stands.
"""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, takewhile, zip_longest
from typing import Any, TypeVar

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.blocks import Block, Placement, Portions, Sighting, Spellings, recoded
from autodal_mpi.ingest.opening import paths_in, reader_module
from autodal_mpi.ingest.sources import Source
from autodal_mpi.ingest.streaming import MOST_THREADS, map_ahead
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import threads_while_alone

T = TypeVar("T")
Brief = Callable[[Spellings | None, Placement], Any]  # on rank 0, in order: what else the work on a block needs
Work = Callable[[Team, Block, Placement, Any], T]

SHARED_BYTES = 16 << 20  # less input is read sooner than another rank could join in
_HELD = "dealt"  # in a team's state


class Dealer:
    """On rank 0. Functions and tasks must be picklable."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.hands = team.size * min(team.threads if team.size > 1 else threads_while_alone(), MOST_THREADS)

    def map(self, function: Callable[[Team, Any], T], tasks: Iterable[Any], per_hand: int = 1) -> Iterator[T]:
        """`function(team, task)` for each task, in order. A hand gets up to `per_hand` tasks in a round."""
        tasks, news = iter(tasks), {"function": function}
        while batch := list(islice(tasks, self.hands * per_hand)):
            hands = min(self.hands, len(batch))
            results = self._round(_do_tasks, [batch[hand::hands] for hand in range(hands)], news)
            news = {}
            yield from (results[index % hands][index // hands] for index in range(len(batch)))

    def blocks(self, files: Iterable[Portions], brief: Brief, work: Work[T]) -> Iterator[T]:
        """`work` on each block, in order."""
        for file in files:
            if file.count > 1:
                yield from self._divided(file, brief, work)
            else:
                yield from map_ahead(partial(_work_on, work, self.team), _briefed(file.read_here(), brief))

    def _divided(self, file: Portions, brief: Brief, work: Work[T]) -> Iterator[T]:
        placed: list[tuple[Placement, Any]] = []  # for the blocks that the first hands hold
        news: dict[str, Any] = {"work": work}
        recipe, refused = None, False
        while placed or file.next < file.count:
            ahead = range(file.next, file.next if refused else min(file.next + self.hands, file.count))
            free = list(takewhile(file.is_free, ahead))
            if not (free or placed):
                yield from map_ahead(partial(_work_on, work, self.team), _briefed(file.read_here(), brief))
                refused = False
                continue
            if free and file.recipe() is not recipe:
                news["recipe"] = recipe = file.recipe()
            replies = self._round(_take_turn, list(enumerate(zip_longest(placed, free))), news)
            yield from (result for result, _ in replies[: len(placed)])
            placed, news = [], {}
            for _, sighting in replies[: len(free)]:
                if file.recipe() is not recipe or (refused := sighting is None):
                    break
                placement = file.accept(sighting)
                placed.append((placement, brief(sighting.labels, placement)))

    def _round(self, function: Callable[[Team, Any], T], by_hand: Sequence[Any], news: dict[str, Any]) -> list[T]:
        size = self.team.size
        by_rank = self.team.each(_on_threads, [by_hand[rank::size] for rank in range(size)], function, news)
        return [by_rank[hand % size][hand // size] for hand in range(len(by_hand))]


def is_worth_sharing(team: Team, sources: Sequence[Source], *outputs: os.PathLike, shares: int = 1) -> bool:
    """Whether the sources are files large enough for so many `shares`, which every rank finds as rank 0 does."""
    paths = [os.path.abspath(path) for path in paths_in(sources) if os.path.isfile(path)]
    if team.size == 1 or len(paths) < len(sources) or sum(map(os.path.getsize, paths)) < shares * SHARED_BYTES:
        return False
    return len(set(team.everywhere(_look_at, [*paths, *map(os.path.abspath, outputs)], reader_module(sources)))) == 1


def _look_at(team: Team, paths: list[str], reader: str) -> tuple | None:
    importlib.import_module(reader)  # while rank 0 does the same
    try:
        return tuple((status.st_size, status.st_mtime_ns) for status in map(os.stat, paths))
    except OSError:
        return None


def _briefed(blocks: Iterator[tuple[Block, Placement]], brief: Brief) -> Iterator[tuple[Block, Placement, Any]]:
    for block, placement in blocks:
        check_stop()
        yield block, placement, brief(block.labels, placement)


def _work_on(work: Work[T], team: Team, item: tuple[Block, Placement, Any]) -> T:
    return work(team, *item)


def _on_threads(team: Team, items: list[Any], function: Callable[[Team, Any], T], news: dict[str, Any]) -> list[T]:
    team.state.setdefault(_HELD, {}).update(news)
    if len(items) <= 1:
        return [function(team, item) for item in items]
    with ThreadPoolExecutor(len(items)) as executor:
        return list(executor.map(partial(function, team), items))


def _do_tasks(team: Team, tasks: list[Any]) -> list[Any]:
    results = []
    for task in tasks:
        check_stop()
        results.append(team.state[_HELD]["function"](team, task))
    return results


def _take_turn(team: Team, turn: tuple[int, tuple[Any, int | None]]) -> tuple[Any, Sighting | None]:
    held, (hand, (placed, index)) = team.state[_HELD], turn
    block, result, sighting = held.pop(hand, None), None, None
    if placed:
        block.values = recoded(block.values, placed[0].codes)
        result = held["work"](team, block, *placed)
    del block
    if index is not None:
        try:
            if read := held["recipe"].read(index):
                held[hand], sighting = read
        except InputError:  # rank 0 will meet it too, and knows the row's number
            pass
    return result, sighting


def forget_dealt(team: Team) -> None:
    team.state.pop(_HELD, None)
