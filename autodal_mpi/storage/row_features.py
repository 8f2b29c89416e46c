"""Where the features of a run's rows are, so that a run with very many labels need not hold them in memory."""

import os
import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from autodal_mpi.storage.pool_file import gather
from autodal_mpi.storage.sorting import Stored

BLOCK_CELLS = 1 << 21  # the most that are read at a time, or held for one table
TEXT_CELLS = 256  # what a row's text and sparse content is taken to weigh


class FeatureSource(Protocol):
    def features_at(self, rows: np.ndarray, /) -> np.ndarray: ...


class FeatureCopy:
    """The features of some distinct rows, in memory or in a run file, which stays open for as long as this lives."""

    def __init__(self, rows: np.ndarray, features: np.ndarray | Stored) -> None:
        if isinstance(features, Stored):
            features = replace(features, descriptor=os.dup(features.descriptor))
            weakref.finalize(self, os.close, features.descriptor)
        self._order = np.argsort(rows)
        self._rows, self._features = rows[self._order], features

    def features_at(self, rows: np.ndarray, /) -> np.ndarray:
        positions = self._order[np.searchsorted(self._rows, rows)]
        return gather(self._features, positions) if isinstance(self._features, Stored) else self._features[positions]


def read_features(rows: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The features of each row, from its own source."""
    if not len(rows):
        return np.empty(0, np.float32)
    identities = np.fromiter(map(id, sources), np.int64, len(sources))
    order = np.argsort(identities, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(identities[order])) + 1)
    own: list[FeatureSource] = [sources[group[0]] for group in groups]
    features = np.concatenate([source.features_at(rows[group]) for source, group in zip(own, groups, strict=True)])
    return features[np.argsort(order)]


def blocks_of(rows: int, columns: int) -> Iterator[slice]:
    step = max(BLOCK_CELLS // max(columns, 1), 1)
    return (slice(start, start + step) for start in range(0, rows, step))
