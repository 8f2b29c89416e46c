"""How many rows of the class that a run looks for may still be unfound, by the rows that it drew at random.

The test is Kaplan and Wald's, as election audits use it. Suppose that the pool holds a certain total of such rows. Then
each random draw has a known chance of being one, whatever was asked in between and whatever the unfound rows look like.
A gambler who bets against that chance cannot expect to gain, so by Ville's inequality the stake grows twentyfold in at
most 5% of runs, however often one looks. When it has, that total and every larger one are ruled out.
"""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from autodal_mpi.storage.class_names import known_classes
from autodal_mpi.storage.run import Run

RISK = 0.05
# The stake is split over gamblers who keep back more or less of it, to live through draws that do hit such a row.
KEPT_BACK = np.array([0, 0.15, 0.4, 0.7])
STAKES = np.array([0.45, 0.3, 0.15, 0.1])


@dataclass(frozen=True)
class Draws:
    """The random draws, in order, and where the search stands now."""

    hit: np.ndarray  # bool
    open_before: np.ndarray  # rows that it was drawn from
    found_before: np.ndarray
    found: int
    open: int  # rows not asked about yet

    @classmethod
    def of(cls, run: Run) -> "Draws":
        """They end at the first that has no answer, since people may leave the hard ones. A skip is no hit."""
        drawn, after = (run.evidence.get(name, np.empty(0, np.int64)) for name in ("drawn", "drawn_after"))
        answered = np.logical_and.accumulate(~run.is_open(drawn))
        drawn, after, sought = drawn[answered], after[answered], found_rows(run)
        rows, first_events = np.unique(run.history.row, return_index=True)
        hit, batch_start = np.isin(drawn, sought), np.searchsorted(after, after)
        hits_before: np.ndarray = np.cumsum(hit) - hit
        closed = np.searchsorted(np.sort(first_events), after) + np.arange(len(drawn)) - batch_start
        found = (
            np.searchsorted(np.sort(first_events[np.isin(rows, sought)]), after)
            + hits_before
            - hits_before[batch_start]
        )
        return cls(hit, run.data.rows - closed, found, len(sought), run.data.rows - int(np.sum(~run.is_open(rows))))

    def rule_out(self, unfound: int) -> bool:
        """Whether, with 95% confidence, fewer rows than this are unfound."""
        if unfound > self.open:
            return True
        chance = ((self.found + unfound - self.found_before) / self.open_before).clip(max=1)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = np.log(np.where(self.hit[:, None], KEPT_BACK, (1 - KEPT_BACK * chance) / (1 - chance)))
        wealth = np.logaddexp.reduce(np.cumsum(gains, axis=0) + np.log(STAKES), axis=1)
        return bool((wealth >= -math.log(RISK)).any())

    def most_unfound(self) -> int:
        return bisect.bisect_left(range(1, self.open + 1), True, key=self.rule_out)

    def too_many_unfound(self, recall: float) -> int:
        """The fewest unfound rows with which the recall would fall short."""
        return math.floor(round(self.found / recall - self.found, 9)) + 1


def sought_class(run: Run) -> int:
    """The position of the `--find` class, or -1 while the run does not know it."""
    if run.settings.find is None:
        return -1
    [name] = (
        known_classes([run.settings.find], run.classes) if run.settings.find not in run.classes else [run.settings.find]
    )
    return run.classes.index(name) if name in run.classes else -1


def found_rows(run: Run) -> np.ndarray:
    return run.labels.row[(run.labels.class_ == sought_class(run)) & (run.labels.source != "self")]
