"""The ways to represent a pool's rows, among which the search chooses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from autodal_mpi.features.embedding import Embedding
from autodal_mpi.features.encoding import FEWEST_COMPONENTS, Encoder, chunk_rows
from autodal_mpi.features.extraction import RAW, Extractor, ShapeExtractor, fit_embeddings
from autodal_mpi.features.geometry import Geometry
from autodal_mpi.features.groups import GroupCentres
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.storage.inputs import Inputs

WORDS = "words"


@dataclass(frozen=True)
class Representation:
    features: str = RAW
    scale: int = 1
    cells: int = 1
    scaling: str = "mixed"
    distance: str = "euclidean"
    components: int = FEWEST_COMPONENTS
    relative: bool = False


@dataclass(frozen=True)
class Sample:
    """The pool's first slots, which are random rows. Every encoder is fitted on them."""

    inputs: Inputs
    geometry: Geometry | None
    of_groups: Inputs | None = None  # further rows, some of each group

    def __len__(self) -> int:
        return len(self.inputs)

    def encoder(self, representation: Representation) -> Encoder:
        extractor, columns = self._extracted(
            representation.features, representation.scale, representation.cells, representation.relative
        )
        cosine = representation.distance == "cosine"
        return Encoder.of(extractor, columns, representation.scaling, cosine, representation.components)

    def _extracted(self, kind: str, scale: int, cells: int, relative: bool) -> tuple[Extractor, np.ndarray]:
        shape = None
        if self.geometry and kind not in (RAW, WORDS):
            shape = ShapeExtractor.of(self.geometry, kind, scale, cells, self.inputs.dense)
        # Where a pool has plain columns too, `raw` means those alone.
        extractor = Extractor.of(self.inputs, shape, self._embeddings if kind != RAW else ())
        if relative and self.of_groups:
            extractor = replace(extractor, centres=GroupCentres.of(extractor, self.of_groups))
        step = chunk_rows(extractor, 1)
        parts = thread_map(lambda start: extractor(self.inputs[start : start + step]), range(0, len(self), step))
        return extractor, np.concatenate(parts)

    @cached_property
    def _embeddings(self) -> tuple[Embedding, ...]:
        return fit_embeddings(self.inputs)
