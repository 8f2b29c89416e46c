"""Features of signals and images: what happens, and roughly where. Each maps rows x channels x height x width."""

import math
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.components import unit_rows
from autodal_mpi.kernels.filters import DIRECTIONS, PLACES_AT_ONCE, gradient_directions, pool_responses
from autodal_mpi.kernels.simd import WIDE
from autodal_mpi.storage.records import stored

LANES = len(WIDE)
EDGE_WIDTHS = (0.6, 1.2, 2.4, 4.8)  # in samples; with two derivatives and two signs they fill the vector
PATTERN_LENGTH, PATTERN_SIDE = 11, 5
PATTERN_PLACES = 8192  # drawn from the sample to learn from
WHITENING_FLOOR = 0.1  # of the mean variance: without whitening the errors double, and without a floor noise wins
OUTLINE_VALUES = 32
BANDS_PER_CELL = 16
MOST_FEATURES = 640  # decomposing more would cost more than all else in a search


@stored("filter bank")
@dataclass(frozen=True)
class FilterBank:
    """The positive responses to some filters, pooled in overlapping cells."""

    filters: np.ndarray  # groups x channels x height x width x LANES
    cells: int  # along each side
    strongest: bool  # else the root of the mean

    @staticmethod
    def edges(cells: int, sample: np.ndarray) -> "FilterBank":
        """Slopes and bends of each channel at four widths: the first layer of a wavelet scattering transform."""
        reach = int(2.5 * EDGE_WIDTHS[-1])
        steps = np.arange(-reach, reach + 1)[:, None] / EDGE_WIDTHS
        bell = np.exp(-np.square(steps) / 2) / EDGE_WIDTHS
        bends = (np.square(steps) - 1) * bell
        bank = np.hstack([steps * bell, bends - bell * bends.sum(axis=0) / bell.sum(axis=0)])
        filters = np.hstack([bank, -bank]).astype(np.float32).reshape(1, 1, 1, -1, LANES)
        return FilterBank(filters, min(cells, max(MOST_FEATURES // (LANES * sample.shape[1]), 1)), False)

    @staticmethod
    def patterns(cells: int, sample: np.ndarray) -> "FilterBank":
        """The shapes that short stretches of the sample have, by k-means on whitened patches (Coates and Ng, 2012)."""
        rng, is_image = np.random.default_rng(0), sample.shape[2] > 1
        window = (PATTERN_SIDE, PATTERN_SIDE) if is_image else (1, PATTERN_LENGTH)
        windows = np.lib.stride_tricks.sliding_window_view(_padded(sample[:512], *window), window, axis=(2, 3))
        row, y, x = (rng.integers(windows.shape[axis], size=PATTERN_PLACES) for axis in (0, 2, 3))
        patches = windows[row, :, y, x].reshape(PATTERN_PLACES, -1).astype(float)
        centring = np.eye(patches.shape[1]) - 1 / patches.shape[1]
        variances, axes = np.linalg.eigh(centring @ (patches.T @ patches) @ centring / len(patches))
        whitening = centring @ axes / np.sqrt(np.abs(variances) + WHITENING_FLOOR * variances.mean() + 1e-30)
        cells = min(cells, 4) if is_image else cells
        groups = int(np.clip(MOST_FEATURES // (LANES * cells ** (1 + is_image)), 2, 4))
        filters = whitening @ _directions((patches @ whitening).astype(np.float32), groups * LANES, rng).T
        filters = filters.reshape(sample.shape[1], *window, groups, LANES).transpose(3, 0, 1, 2, 4)
        return FilterBank(np.ascontiguousarray(filters, np.float32), cells, True)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        groups, channels, tall, wide, _ = self.filters.shape
        height, width = rows.shape[2:]
        # A bank for one channel meets each channel in turn.
        padded = _padded(rows.reshape(-1, channels, height, width), tall, wide)
        index = np.arange(padded[0].size, dtype=np.uint32).reshape(padded.shape[1:])
        weights = np.kron(_tents(height, self.cells), _tents(width, self.cells))
        weights = np.minimum(2 * weights / weights.max(axis=1, keepdims=True), 1) if self.strongest else weights
        cell, place = np.nonzero(weights)
        pooled = np.empty((len(padded), groups, len(weights), LANES), np.float32)
        pool_responses(
            padded.reshape(len(padded), -1),
            np.pad(index[0, :height, :width].ravel(), (0, -(height * width) % PLACES_AT_ONCE)),
            index[:, :tall, :wide].ravel(),
            self.filters,
            np.searchsorted(cell, np.arange(len(weights) + 1)),
            np.ascontiguousarray(place),
            weights[cell, place],
            self.strongest,
            pooled,
        )
        return (pooled if self.strongest else np.sqrt(pooled, out=pooled)).reshape(len(rows), -1)


@stored("gradients")
@dataclass(frozen=True)
class Gradients:
    """The strength of an image's edges in 8 directions in overlapping cells."""

    cells: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        count, _, height, width = rows.shape
        down, across = _tents(height, min(self.cells, 8)), _tents(width, min(self.cells, 8)).T
        strengths = np.zeros((count, height, DIRECTIONS, width), np.float32)
        gradient_directions(np.ascontiguousarray(rows.mean(axis=1)), strengths)
        pooled = down @ (strengths.reshape(-1, width) @ across).reshape(count, height, -1)
        return unit_rows(np.sqrt(pooled).reshape(count, -1))


@stored("spectrum")
@dataclass(frozen=True)
class Spectrum:
    """The strength of each band of frequencies, whatever its phase."""

    cells: int

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        from scipy.fft import rfft  # several times as fast as NumPy's on many rows, and slow to load

        signals = rows[:, :, 0]
        window = np.hanning(signals.shape[2] + 2)[1:-1].astype(np.float32)
        waves = rfft((signals - signals.mean(axis=2, keepdims=True)) * window)
        power = np.square(waves.real) + np.square(waves.imag)
        bands = min(BANDS_PER_CELL * self.cells, max(MOST_FEATURES // signals.shape[1], 4))
        return np.sqrt(np.sqrt(power @ _tents(power.shape[2], bands).T)).reshape(len(rows), -1)


def outline(rows: np.ndarray) -> np.ndarray:
    """Each channel's mean in a few cells."""
    count, channels, height, width = rows.shape
    cells = max(OUTLINE_VALUES // channels, 4)
    side = cells if height == 1 else math.isqrt(cells)
    across = (rows.reshape(-1, width) @ _tents(width, side).T).reshape(count * channels, height, -1)
    return (_tents(height, side) @ across if height > 1 else across).reshape(count, -1)


def coarsened(rows: np.ndarray, scale: int) -> np.ndarray:
    """The means of blocks of `scale` samples, or of that many pixels each way."""
    for axis in (2, 3):
        if 1 < scale <= rows.shape[axis]:
            whole = np.moveaxis(rows, axis, 0)[: rows.shape[axis] // scale * scale]
            total = sum((whole[offset::scale] for offset in range(1, scale)), whole[::scale])
            rows = np.moveaxis(total / np.float32(scale), 0, axis)
    return rows


def _padded(rows: np.ndarray, tall: int, wide: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(rows, [(0, 0), (0, 0), (tall // 2,) * 2, (wide // 2,) * 2], mode="edge"))


def _tents(length: int, cells: int) -> np.ndarray:
    """cells x length: weights that fall from each cell's middle to its neighbours', and sum to 1."""
    cells = min(cells, length)
    places = np.clip((np.arange(length) + 0.5) * cells / length - 0.5, 0, cells - 1)
    weights = np.maximum(1 - np.abs(places - np.arange(cells)[:, None]), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _directions(patches: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Spherical k-means, started from patches drawn by their energy."""
    energy = np.square(patches).sum(axis=1)
    directions = unit_rows(patches[np.argsort(-energy / rng.exponential(size=len(energy)))[:count]])
    for _ in range(5):
        members = np.arange(count)[:, None] == (patches @ directions.T).argmax(axis=1)
        directions = unit_rows(members.astype(np.float32) @ patches + directions)
    return directions
