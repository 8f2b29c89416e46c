"""From a row's inputs to one dense vector: its columns, and features of its signal, image, text or sparse part."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.features.embedding import Embedding, term_counts
from autodal_mpi.features.geometry import Geometry
from autodal_mpi.features.groups import GroupCentres
from autodal_mpi.features.scaling import FARTHEST, Scaling
from autodal_mpi.features.shapes import FilterBank, Gradients, Spectrum, coarsened, outline
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import stored

RAW = "raw"
NARROW_SPARSE = 1024  # up to this many sparse columns are ordinary ones, a chunk of rows at a time
COLUMNS_PER_BLOCK = 8  # so many plain columns weigh as much in a distance as a whole text, signal or image
OUTLINE_SHARE = 0.1  # of the features' weight: it is there for the trees, which pay weights no heed
FITTED_ROWS = 512

ShapeFeatures = Callable[[np.ndarray], np.ndarray]
# From the number of cells and a sample, to the features.
SIGNAL_FEATURES: dict[str, Callable[[int, np.ndarray], ShapeFeatures]] = {
    "edges": FilterBank.edges,
    "patterns": FilterBank.patterns,
    "spectrum": lambda cells, _: Spectrum(cells),
}
IMAGE_FEATURES: dict[str, Callable[[int, np.ndarray], ShapeFeatures]] = {
    "edges": lambda cells, _: Gradients(cells),
    "patterns": FilterBank.patterns,
}


@stored("shape extractor")
@dataclass(frozen=True)
class ShapeExtractor:
    geometry: Geometry
    scale: int
    middle: np.ndarray  # by channel, as channels may have different units
    unit: np.ndarray
    features: ShapeFeatures

    @staticmethod
    def of(geometry: Geometry, kind: str, scale: int, cells: int, dense: np.ndarray) -> "ShapeExtractor":
        rows = coarsened(geometry.fold(dense[:FITTED_ROWS]), scale)
        axes = None if geometry.is_image else (0, 2, 3)
        middle, unit = (figure(rows, axes, float, keepdims=True).astype(np.float32) for figure in (np.mean, np.std))
        unit[unit < 1e-30] = 1
        make = (IMAGE_FEATURES if geometry.is_image else SIGNAL_FEATURES)[kind]
        return ShapeExtractor(geometry, scale, middle, unit, make(cells, (rows - middle) / unit))

    def __call__(self, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The features, and an outline of the row itself: its level is lost in them, and may be what matters."""
        rows = coarsened(self.geometry.fold(dense), self.scale) - self.middle
        with np.errstate(over="ignore"):
            rows /= self.unit
        return self.features(np.clip(rows, -FARTHEST, FARTHEST, out=rows)), outline(rows)


@stored("extractor")
@dataclass(frozen=True)
class Extractor:
    """Call it with inputs. A plain table passes through unchanged."""

    shape: ShapeExtractor | None = None
    embeddings: tuple[Embedding, ...] = ()
    scaling: Scaling | None = None  # of the plain columns that stand beside derived ones
    weights: tuple[float, ...] = ()  # of the blocks, which gives each its share of the variance
    derived_columns: int = 0  # they come first
    centres: GroupCentres | None = None  # where rows count relative to their group

    @staticmethod
    def of(sample: Inputs, shape: ShapeExtractor | None, embeddings: tuple[Embedding, ...]) -> "Extractor":
        plain = Extractor(shape)._plain(sample)
        if not (shape or embeddings):
            return Extractor()
        scaling = Scaling.of("mixed", plain) if plain.shape[1] else None
        blocks = list(Extractor(shape, embeddings, scaling)._blocks(sample[:FITTED_ROWS]))
        shares = [1.0] * (len(blocks) - bool(scaling)) + [min(plain.shape[1] / COLUMNS_PER_BLOCK, 1)] * bool(scaling)
        if shape:
            shares[1] = OUTLINE_SHARE
        variances = [float(block.var(axis=0, dtype=float).sum()) for block in blocks]
        weights = [
            (share / each) ** 0.5 if each > 1e-20 else 1.0 for share, each in zip(shares, variances, strict=True)
        ]
        return Extractor(shape, embeddings, scaling, tuple(weights), sum(b.shape[1] for b in blocks) - plain.shape[1])

    def __call__(self, inputs: Inputs) -> np.ndarray:
        if self.centres is None or inputs.groups is None:
            return self.absolute(inputs)
        return self.absolute(inputs) - self.centres(inputs.groups)

    def absolute(self, inputs: Inputs) -> np.ndarray:
        if not self.derived_columns:
            return self._plain(inputs)
        blocks = [block * np.float32(weight) for block, weight in zip(self._blocks(inputs), self.weights, strict=True)]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _blocks(self, inputs: Inputs) -> Iterator[np.ndarray]:
        if self.shape:
            yield from self.shape(inputs.dense)
        for embedding, matrix in zip(self.embeddings, _wide_matrices(inputs), strict=False):
            yield embedding(matrix)
        if self.scaling:
            yield self.scaling(self._plain(inputs))

    def _plain(self, inputs: Inputs) -> np.ndarray:
        dense = inputs.dense
        if self.shape:
            dense = np.hstack([dense[:, : self.shape.geometry.start], dense[:, self.shape.geometry.stop :]])
        narrow = inputs.sparse is not None and inputs.sparse.shape[1] <= NARROW_SPARSE
        return np.hstack([dense, inputs.sparse.toarray()]) if narrow and inputs.sparse is not None else dense


def needs_embedding(sample: Inputs) -> bool:
    return bool(sample.texts) or (sample.sparse is not None and sample.sparse.shape[1] > NARROW_SPARSE)


def fit_embeddings(sample: Inputs) -> tuple[Embedding, ...]:
    return tuple(Embedding.of(matrix, i < len(sample.texts)) for i, matrix in enumerate(_wide_matrices(sample)))


def _wide_matrices(inputs: Inputs) -> Iterator[Any]:
    yield from map(term_counts, inputs.texts)
    if inputs.sparse is not None and inputs.sparse.shape[1] > NARROW_SPARSE:
        yield inputs.sparse
