"""Features as the models read them: principal components for distances, and bytes for trees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.scaling import Scaling
from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import aligned_zeros, as_tiles, from_tiles
from autodal_mpi.kernels.trees import BLOCK
from autodal_mpi.parallel.threads import thread_map

COMPONENTS = 32  # kept at least; the graph may use fewer
WHITENING = 0.25  # 0 would keep the components' variances, and 1 make them equal
CODE_STEPS = 250  # the other codes are for values beyond the sample's
EXACT_COLUMNS = 384  # with more, a randomised decomposition is faster
CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Representation:
    scaling: str
    distance: str
    components: int


@dataclass(frozen=True)
class View:
    """Some rows, encoded."""

    count: np.ndarray  # of rows; an array like the others, so that a view can be stored
    tiles: np.ndarray  # principal components, with a total variance of 1
    codes: np.ndarray  # features x padded rows: the mixed scaling, in 256 steps

    def __len__(self) -> int:
        return int(self.count)

    def points(self, dimensions: int | None = None) -> np.ndarray:
        return from_tiles(self.tiles[:, :dimensions], len(self))

    def points_at(self, rows: np.ndarray) -> np.ndarray:
        return self.tiles[rows // TILE, :, rows % TILE]


class Encoder:
    """Fitted on a sample, so that every rank encodes alike."""

    def __init__(self, sample: np.ndarray, representation: Representation) -> None:
        self._cosine = representation.distance == "cosine"
        self._mixed = Scaling("mixed", sample)
        same = representation.scaling == "mixed" and not self._cosine
        self._scale = self._mixed if same else Scaling(representation.scaling, self._oriented(sample))
        scaled = self._scale(self._oriented(sample))
        self.code_deviations = CODE_STEPS * self._mixed(sample).std(axis=0)
        self._mean = scaled.mean(axis=0)
        strengths, axes = _principal_axes(scaled - self._mean, min(representation.components, *sample.shape))
        stretch = (strengths / (strengths[0] + 1e-30) + 0.03) ** -WHITENING
        spread = float(np.linalg.norm(strengths * stretch)) / len(sample) ** 0.5
        self._axes = np.ascontiguousarray(axes.T * stretch / (spread if spread > 1e-12 else 1), np.float32)

    def view(self, read: Callable[[int, int], np.ndarray], rows: int, codes: bool = True) -> View:
        """Encode `read(start, stop)` a chunk at a time, so that all features are never in memory at once."""
        columns, components = self._axes.shape
        view = View(
            np.array(rows),
            aligned_zeros(-(-rows // TILE), components, TILE),
            aligned_zeros(columns * codes, rows + -rows % BLOCK, dtype=np.uint8),
        )
        step = max(CHUNK_VALUES // columns // TILE, 8) * TILE

        def encode(start: int) -> None:
            stop = min(start + step, rows)
            features = read(start, stop)
            scaled = self._scale(self._oriented(features))
            view.tiles[start // TILE : -(-stop // TILE)] = as_tiles((scaled - self._mean) @ self._axes, TILE)
            if codes:
                mixed = scaled if self._scale is self._mixed else self._mixed(features)
                view.codes[:, start:stop] = np.clip(mixed * CODE_STEPS + 2.5, 0, 255).astype(np.uint8).T

        thread_map(encode, range(0, rows, step))
        return view

    def view_of(self, features: np.ndarray, codes: bool = True) -> View:
        return self.view(lambda start, stop: features[start:stop], len(features), codes)

    def _oriented(self, features: np.ndarray) -> np.ndarray:
        return unit_rows(features) if self._cosine else features


def _principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as rows."""
    if centred.shape[1] > EXACT_COLUMNS:
        from sklearn.utils.extmath import randomized_svd

        return randomized_svd(centred, count, n_iter=2, random_state=0)[1:]
    squares, axes = np.linalg.eigh(centred.T @ centred)
    return np.sqrt(np.maximum(squares[::-1][:count], 0)), axes.T[::-1][:count]


def unit_rows(features: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=float))[:, None]
    return features / np.clip(lengths, 1e-30, 1e38).astype(np.float32)
