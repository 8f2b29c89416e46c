"""Rows as the models read them: principal components for distances, and bytes for trees."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.components import principal_axes, signal_rank, unit_rows
from autodal_mpi.features.extraction import Extractor
from autodal_mpi.features.scaling import Scaling
from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import aligned_zeros, as_tiles, from_tiles
from autodal_mpi.kernels.trees import BLOCK
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import stored

COMPONENTS, CODES, COLUMNS = "components", "codes", "columns"  # the forms that a member can ask for

FEWEST_COMPONENTS, MOST_COMPONENTS = 32, 256  # the graph may use fewer
WHITENING = 0.25  # 0 would keep the components' variances, and 1 make them equal
CODE_STEPS, FIRST_CODE = 250, 2  # the other codes are for values beyond the sample's
CHUNK_VALUES = 1 << 18  # stay in the CPU's cache from step to step
EMBEDDED_ROWS = 4096  # share the unpacking of an embedding's projection


@stored("encoded rows")
@dataclass(frozen=True)
class EncodedRows:
    """A form that nobody asked for has no columns."""

    count: int
    tiles: np.ndarray  # principal components, with a total variance of 1
    codes: np.ndarray  # columns x padded rows: each column in 256 rising steps
    columns: np.ndarray  # rows x columns, as the extractor gave them
    excess: np.ndarray  # with the codes: the squared distance beyond the sample's ranges, in units of those

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: np.ndarray) -> "EncodedRows":
        codes = np.pad(self.codes[:, rows], [(0, 0), (0, -len(rows) % BLOCK)])
        tiles = as_tiles(self.points_at(rows), TILE)
        return EncodedRows(len(rows), tiles, np.ascontiguousarray(codes), self.columns[rows], self.excess[rows])

    def points(self, dimensions: int | None = None) -> np.ndarray:
        return from_tiles(self.tiles[:, :dimensions], len(self))

    def points_at(self, rows: np.ndarray) -> np.ndarray:
        return self.tiles[rows // TILE, :, rows % TILE]


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """Fitted once, on a sample."""

    extractor: Extractor
    cosine: bool
    scaling: Scaling
    coding: Scaling | None  # for the codes, where that is another scaling
    mean: np.ndarray
    axes: np.ndarray  # columns x components

    @staticmethod
    def of(extractor: Extractor, columns: np.ndarray, scaling: str, cosine: bool, fewest: int) -> "Encoder":
        """From the `columns` of a sample.

        It keeps the `fewest` components, and for a table or an embedding as many more as hold a signal.
        """
        oriented = unit_rows(columns) if cosine else columns
        scale = Scaling.of(scaling, oriented)
        # Derived features are not skewed enough to repay the sixteen steps of the mixed scaling.
        for_codes = "minmax" if extractor.derived_columns and scaling != "mixed" else "mixed"
        coding = None if scaling == for_codes and not cosine else Scaling.of(for_codes, columns)
        scaled = scale(oriented)
        mean, count = scaled.mean(axis=0), max(fewest, FEWEST_COMPONENTS)
        strengths, axes = principal_axes(
            scaled - mean, min(count if extractor.shape else MOST_COMPONENTS, *scaled.shape)
        )
        count = max(count, 1 << (signal_rank(strengths, *scaled.shape) - 1).bit_length())
        strengths, axes = strengths[:count], axes[:count]
        stretch = (strengths / (strengths[0] + 1e-30) + 0.03) ** (0 if extractor.embeddings else -WHITENING)
        spread = float(np.linalg.norm(strengths * stretch)) / len(scaled) ** 0.5
        axes = np.ascontiguousarray(axes.T * stretch / (spread if spread > 1e-12 else 1), np.float32)
        return Encoder(extractor, cosine, scale, coding, mean, axes)

    def encode(self, inputs: Inputs, forms: Collection[str] = ()) -> EncodedRows:
        return self.stream(lambda start, stop: inputs[start:stop], len(inputs), forms)

    def stream(self, read: Callable[[int, int], Inputs], rows: int, forms: Collection[str]) -> EncodedRows:
        """Encode `read(start, stop)` a chunk at a time, so that all inputs are never in memory at once."""
        width, components = self.axes.shape
        encoded = EncodedRows(
            rows,
            aligned_zeros(-(-rows // TILE), components, TILE),
            aligned_zeros(width * (CODES in forms), rows + -rows % BLOCK, dtype=np.uint8),
            np.empty((rows, width * (COLUMNS in forms)), np.float32),
            np.zeros(rows, np.float32),
        )
        step = chunk_rows(self.extractor, width)

        def encode(start: int) -> None:
            stop = min(start + step, rows)
            columns = self.extractor(read(start, stop))
            scaled = self.scaling(unit_rows(columns) if self.cosine else columns)
            encoded.tiles[start // TILE : -(-stop // TILE)] = as_tiles((scaled - self.mean) @ self.axes, TILE)
            if CODES in forms:
                shares = self.coding(columns) if self.coding else scaled
                inside = np.clip(shares, -FIRST_CODE / CODE_STEPS, (255 - FIRST_CODE) / CODE_STEPS)
                shares -= inside
                encoded.excess[start:stop] = np.einsum("ij,ij->i", shares, shares)
                encoded.codes[:, start:stop] = (inside * CODE_STEPS + (FIRST_CODE + 0.5)).astype(np.uint8).T
            if COLUMNS in forms:
                encoded.columns[start:stop] = columns

        thread_map(encode, range(0, rows, step))
        return encoded


def chunk_rows(extractor: Extractor, width: int) -> int:
    """How many rows to extract at once, where each gives `width` columns."""
    widest = max(width, extractor.shape.geometry.stop if extractor.shape else 1)
    return EMBEDDED_ROWS if extractor.embeddings else max(CHUNK_VALUES // widest // TILE, 8) * TILE
