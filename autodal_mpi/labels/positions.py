"""Whether a table whose ids are positions was made for the data's present order."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.lines import Line
from autodal_mpi.labels.marks import Mark, checksums
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.row_features import BLOCK_CELLS
from autodal_mpi.storage.run import Rows, Run

_SAMPLE = 1500
_STANDARD_ERRORS = 3


def check_positions(run: Run, pool: Pool, lines: Sequence[Line], file: str) -> None:
    """Refuse lines that autodal wrote for other data, unless their rows are seen to have kept their places."""
    own = Mark.of(run).pool
    foreign = [line for line in lines if line.mark.pool not in ("", own) and not line.predicted]
    if foreign and not _have_their_values(run, pool, foreign):
        raise InputError(
            f"{foreign[0].place}: this file is about another pool, and its ids are positions in that one. Pass that "
            "run's own file to --labels, which finds rows by their values; record any new answers in it first."
        )
    exported = any(line.predicted for line in lines) and not any(line.mark.pool for line in lines)
    if exported and (doubt := _doubt_about_export(pool, lines)):
        raise InputError(
            f"the ids in {file} are positions, and the data may be in another order now: {doubt}. Pass the run file "
            "to --labels, which finds rows by their values. If the order is the same, delete the lines whose source "
            "is predicted."
        )


def _have_their_values(run: Run, pool: Pool, lines: Sequence[Line]) -> bool:
    rows = pool.find([line.id for line in lines])
    return bool(rows.min() >= 0) and checksums(run, Rows.in_pool(pool, rows)) == [line.mark.values for line in lines]


def _doubt_about_export(pool: Pool, lines: Sequence[Line]) -> str | None:
    """An export with no mark has only its labels to show where its rows belong."""
    if len(lines) != pool.rows:
        return f"the file has {len(lines):,} rows and the data {pool.rows:,}"
    in_order = [lines[at].label for at in np.argsort(pool.find([line.id for line in lines]))]
    by_chance = 1 - sum((count / len(lines)) ** 2 for count in Counter(in_order).values())
    if sum(one != other for one, other in pairwise(in_order)) < by_chance * len(lines) / 2:
        return "its rows are sorted by class, so its labels would not show a move"
    return None if _neighbours_agree(pool, lines) else "its labels do not go with the rows at those positions"


def _neighbours_agree(pool: Pool, lines: Sequence[Line]) -> bool:
    """Whether a row shares its nearest neighbour's label more often than by chance."""
    by_class = defaultdict(list)
    for at in np.random.default_rng(0).permutation(len(lines)).tolist():
        by_class[lines[at].label].append(lines[at])
    size = max(min(_SAMPLE, BLOCK_CELLS // max(pool.columns, 1)) // len(by_class), 2)
    sample = [line for members in by_class.values() for line in members[:size]]
    rows = pool.find([line.id for line in sample])
    labels = np.unique([line.label for line in sample], return_inverse=True)[1][rows >= 0]
    if len(labels) < 2:
        return False
    features = pool.features_at(rows[rows >= 0]).astype(float)
    features = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-30)
    distances = (features**2).sum(axis=1) - 2 * features @ features.T
    np.fill_diagonal(distances, np.inf)
    agreement = np.mean(labels[distances.argmin(axis=1)] == labels)
    chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    return bool(agreement > chance + _STANDARD_ERRORS * np.sqrt(2 * chance * (1 - chance) / len(labels)))
