"""Rows relative to their group, such as a beat less its patient's usual beat."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import stored

FEWEST_ROWS, MOST_ROWS = 8, 256  # of a group, for its median
SAMPLED_ROWS = 16384  # of all groups of a pool; past this, each gives fewer


@stored("group centres")
@dataclass(frozen=True)
class GroupCentres:
    groups: np.ndarray  # rising
    centres: np.ndarray  # each one's median; the last, one more, stands in for groups with too few rows

    @staticmethod
    def of(extract: Callable[[Inputs], np.ndarray], sample: Inputs) -> "GroupCentres":
        return GroupCentres(np.zeros(0, np.int64), np.median(extract(sample[:2048]), axis=0)[None]).with_rows(
            extract, sample
        )

    def with_rows(self, extract: Callable[[Inputs], np.ndarray], rows: Inputs) -> "GroupCentres":
        """With the centres of those groups among `rows` that are new, and have enough rows."""
        assert rows.groups is not None
        order = np.argsort(rows.groups, kind="stable")
        groups, firsts, sizes = np.unique(rows.groups[order], return_index=True, return_counts=True)
        new = (sizes >= FEWEST_ROWS) & ~np.isin(groups, self.groups)
        spans = zip(firsts[new], sizes[new], strict=True)
        medians = [np.median(extract(rows[order[first : first + size]]), axis=0) for first, size in spans]
        groups, centres = np.append(self.groups, groups[new]), np.vstack([self.centres[:-1], *medians])
        order = np.argsort(groups)
        return GroupCentres(groups[order], np.vstack([centres[order], self.centres[-1]]))

    def __call__(self, groups: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.groups, groups)
        return self.centres[np.where(np.isin(groups, self.groups), places, -1)]


def some_of_each_group(blocks: Iterable[Inputs], most: int | None = None) -> Inputs:
    """Up to MOST_ROWS rows of each group, drawn by a hash of their values, so that their order does not matter.

    With `most`, each group gives fewer until all together are that few.
    """
    kept: list[Inputs] = []
    for block in blocks:
        kept.append(block)
        # Thinning only when the rows have doubled keeps the time linear.
        if sum(map(len, kept)) > max(2 * len(kept[0]), SAMPLED_ROWS):
            kept = [_thinned(Inputs.joined(kept), most)]
    return _thinned(Inputs.joined(kept), most)


def _thinned(rows: Inputs, most: int | None) -> Inputs:
    assert rows.groups is not None
    keys = rows.dense.view(np.uint32) @ (np.arange(rows.dense.shape[1], dtype=np.uint32) * np.uint32(2654435762) + 1)
    order = np.lexsort((keys * np.uint32(2654435761), rows.groups))
    _, firsts, sizes = np.unique(rows.groups[order], return_index=True, return_counts=True)
    each = MOST_ROWS if most is None else min(max(most // len(sizes), FEWEST_ROWS), MOST_ROWS)
    return rows[order[np.arange(len(rows)) - np.repeat(firsts, sizes) < each]]
