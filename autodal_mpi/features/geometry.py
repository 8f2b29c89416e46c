"""Whether a row is a signal or an image: known from its shape, or from how alike neighbouring columns are."""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from autodal_mpi.storage.records import stored
from autodal_mpi.storage.schema import Schema

SHORTEST_SIGNAL, SMALLEST_SIDE = 16, 6
MOST_CHANNELS = 64
COLOURS = (1, 3, 4)
WIDEST_IMAGE = 4  # times its height
SAMPLE_ROWS = 256
# Roughness is 0 where neighbours are equal, and 1 where their order says nothing. Of 45 public pools, the signals
# had 0.25 or less, and 8 x 8 digits 0.75 along their lines. Tables had 0.7 or more.
SMOOTH, FAINTLY_SMOOTH = 0.4, 0.85


@stored("geometry")
@dataclass(frozen=True)
class Geometry:
    """How a run of dense columns folds into channels x height x width. A signal has a height of 1."""

    start: int
    channels: int
    height: int
    width: int
    channels_last: bool = False
    certain: bool = True  # else raw columns stay the usual choice, and the search has to prefer another

    @property
    def stop(self) -> int:
        return self.start + self.channels * self.height * self.width

    @property
    def is_image(self) -> bool:
        return self.height > 1

    def fold(self, dense: np.ndarray) -> np.ndarray:
        cells = dense[:, self.start : self.stop]
        if self.channels_last:
            return cells.reshape(len(dense), self.height, self.width, self.channels).transpose(0, 3, 1, 2)
        return cells.reshape(len(dense), self.channels, self.height, self.width)


def find_geometry(schema: Schema, sample: np.ndarray) -> Geometry | None:
    start, stop = _numbered_columns([column.name for column in schema.numbers])
    if stop - start < SHORTEST_SIGNAL or len(sample) < 2:
        return None
    roughness = _Roughness(sample[:SAMPLE_ROWS, start:stop])
    shape = [side for side in schema.shape or () if side > 1]
    if len(shape) == 3 and (shape[2] in COLOURS or shape[0] in COLOURS):
        last = shape[2] in COLOURS
        channels, height, width = np.roll(shape, last).tolist()
        return Geometry(start, channels, height, width, last)
    if len(shape) == 2 and math.prod(shape) == stop - start:
        return _of_matrix(start, shape[0], shape[1], roughness)
    return _flat_image(start, stop - start, roughness) or _flat_signal(start, stop - start, roughness)


def _numbered_columns(names: list[str]) -> tuple[int, int]:
    """The longest run of columns whose names differ only in their numbers, such as t0, t1, ..."""
    lengths = [len([*run]) for _, run in itertools.groupby(re.sub(r"[\d.+-]+", "", name) for name in names)]
    longest = int(np.argmax(lengths)) if lengths else 0
    return sum(lengths[:longest]), sum(lengths[: longest + 1])


class _Roughness:
    """Call it with a lag: the mean squared difference between columns that far apart, over that of any two columns."""

    def __init__(self, cells: np.ndarray) -> None:
        cells = cells - cells.mean(axis=0, dtype=float)
        deviations = cells.std(axis=0)
        # Columns count alike, but the nearly constant ones at an image's border must not be blown up.
        floor = np.median(deviations[deviations > 0]) / 2 if deviations.any() else 1
        self._cells = (cells / (deviations + floor)).astype(np.float32)
        self._any_two = 2 * float(self._cells.var(axis=1).mean())

    def __call__(self, lag: int) -> float:
        differences = self._cells[:, lag:] - self._cells[:, :-lag]
        return float(np.square(differences).mean()) / self._any_two if self._any_two > 1e-12 else 1.0


def _of_matrix(start: int, lines: int, length: int, roughness: _Roughness) -> Geometry | None:
    """An image, or several signals side by side."""
    if _could_be_image(lines, length) and max(roughness(1), roughness(length)) < FAINTLY_SMOOTH:
        return Geometry(start, 1, lines, length)
    channels, width = sorted((lines, length))
    if channels > MOST_CHANNELS or width < SHORTEST_SIGNAL:
        return None
    return Geometry(start, channels, 1, width, channels_last=lines > length)


def _flat_image(start: int, size: int, roughness: _Roughness) -> Geometry | None:
    """A value is near its neighbour and the one a whole line on, and far from the one half a line on."""
    found = []
    for channels, last in ((1, False), (3, False), (3, True)):
        step = channels if last else 1
        for width in range(SMALLEST_SIDE, math.isqrt(WIDEST_IMAGE * size) + 1):
            height, rest = divmod(size, channels * width)
            # Three oblong planes cannot be told from one taller picture, which serves nearly as well.
            if rest or not _could_be_image(height, width) or (channels > 1 and not last and height != width):
                continue
            across, down, halfway = roughness(step), roughness(width * step), roughness(width // 2 * step)
            if max(across, down) < FAINTLY_SMOOTH and max(across, down / 0.75) < halfway:
                geometry = Geometry(start, channels, height, width, last)
                found.append(((height != width, across + down), geometry))
    return min(found, key=lambda each: each[0])[1] if found else None


def _flat_signal(start: int, size: int, roughness: _Roughness) -> Geometry | None:
    # A fast oscillation shows as neighbours that are opposite.
    if abs(roughness(1) - 1) < 1 - FAINTLY_SMOOTH and abs(roughness(2) - 1) < 1 - FAINTLY_SMOOTH:
        return None
    return Geometry(start, 1, 1, size, certain=roughness(1) < SMOOTH)


def _could_be_image(height: int, width: int) -> bool:
    return min(height, width) >= SMALLEST_SIDE and max(height, width) <= WIDEST_IMAGE * min(height, width)
