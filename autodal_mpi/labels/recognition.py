"""Finding an old run's rows in another import of the data, where fills, offsets and categories may all differ."""

from collections import defaultdict

import numpy as np

from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.row_features import TEXT_CELLS, blocks_of
from autodal_mpi.storage.run import Rows
from autodal_mpi.storage.schema import CATEGORY, Schema
from autodal_mpi.storage.sorting import scramble


class Recogniser:
    """Compares rows by the columns that both imports learn from, as the old import rounded them."""

    def __init__(self, old: Schema, pool: Pool) -> None:
        self._old, self._pool = old, pool
        self._columns = max(len(old.feature_names), pool.columns, TEXT_CELLS * bool(old.digested))
        kinds = {column.name: column.kind for column in pool.schema.learnt}
        self._shared = [column for column in old.learnt if kinds.get(column.name) == column.kind]
        self.lost_columns = [column.name for column in old.learnt if kinds.get(column.name) != column.kind]
        self._digested = bool(old.digested) and old.digested == pool.schema.digested
        if old.digested and not self._digested:
            self.lost_columns += old.digested

    def unchanged(self, old: Rows, rows: np.ndarray) -> np.ndarray:
        """Whether each of the pool's `rows` holds the same values as its old row."""
        same = np.zeros(len(rows), bool)
        for block in blocks_of(len(rows), self._columns):
            new = self._new_values(rows[block], self._pool.features_at(rows[block]))
            same[block] = (self._values(self._old, old[block].features) == new).all(axis=1)
            if self._digested:
                same[block] &= old.digest[block] == self._pool.digests_at(rows[block])
        return same

    def search(self, old: Rows) -> tuple[np.ndarray, np.ndarray]:
        """A distinct pool row with the same values for each old row, or -1; and which had to choose among equals."""
        parts = (old[block].features for block in blocks_of(len(old), self._columns))
        keys = np.concatenate([_keys(self._values(self._old, features)) for features in parts])
        if self._digested:
            keys += old.digest
        wanted, equals = np.unique(keys), defaultdict(list)
        for slots in blocks_of(self._pool.rows, self._columns):
            check_stop()
            rows = self._pool.rows_in(slots.start, slots.stop)
            block = _keys(self._new_values(rows, self._pool.features(slots.start, slots.stop)))
            if self._digested:
                block += self._pool.digests(slots.start, slots.stop)
            hits = wanted[np.searchsorted(wanted, block) % len(wanted)] == block
            for key, row in zip(block[hits].tolist(), rows[hits].tolist(), strict=True):
                equals[key].append(row)

        seekers = defaultdict(list)
        for index in np.argsort(old.row):
            seekers[int(keys[index])].append(index)
        found, arbitrary = np.full(len(old), -1), np.zeros(len(old), bool)
        for key, indices in seekers.items():
            if set(old.row[indices].tolist()) <= set(equals[key]):  # as when rows were only added at the end
                found[indices] = old.row[indices]
            else:
                found[indices[: len(equals[key])]] = sorted(equals[key])[: len(indices)]
                arbitrary[indices] = len(equals[key]) > 1
        return found, arbitrary & (found >= 0)

    def _new_values(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        schema, features = self._pool.schema, features.copy()
        offsets = {column.name: column.offset for column in self._shared}
        moved = [
            i for i, column in enumerate(schema.numbers) if offsets.get(column.name, column.offset) != column.offset
        ]
        if moved:
            features[:, moved] = self._pool.numbers(rows)[:, moved] - [offsets[schema.numbers[i].name] for i in moved]
        return self._values(schema, features)

    def _values(self, schema: Schema, features: np.ndarray) -> np.ndarray:
        """One float32 per shared column: the number, or the position among the old categories; inf if missing."""
        position = {name: index for index, name in enumerate(schema.feature_names)}
        own = {column.name: column for column in schema.learnt}
        values = features[:, [position.get(column.name, 0) for column in self._shared]] + np.float32(0)  # -0 is 0
        for index, old in enumerate(self._shared):
            column = own[old.name]
            if old.kind == CATEGORY:
                codes = {name: code for code, name in enumerate(old.categories)}
                # Of two categories the first has no feature. One too rare to have its own is -1.
                values[:, index] = codes.get(column.categories[0], -1) if len(column.categories) <= 2 else -1
                for name in column.encoded_categories:
                    values[features[:, position[f"{old.name}={name}"]] == 1, index] = codes.get(name, -1)
            if column.missing:
                values[features[:, position[f"{old.name} is missing"]] == 1, index] = np.inf
        return values


def _keys(values: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row."""
    cells = np.ascontiguousarray(values).view(np.uint32) + (
        np.arange(values.shape[1], dtype=np.uint64) << np.uint64(32)
    )
    return np.asarray(scramble(cells).sum(axis=1, dtype=np.uint64))
