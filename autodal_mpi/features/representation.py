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
        extractor = self._extractor(representation)
        step = chunk_rows(extractor, 1)
        parts = thread_map(lambda start: extractor(self.inputs[start : start + step]), range(0, len(self), step))
        cosine = representation.distance == "cosine"
        return Encoder.of(extractor, np.concatenate(parts), representation.scaling, cosine, representation.components)

    def _extractor(self, representation: Representation) -> Extractor:
        kind, shape = representation.features, None
        if self.geometry and kind not in (RAW, WORDS):
            shape = ShapeExtractor.of(
                self.geometry, kind, representation.scale, representation.cells, self.inputs.dense
            )
        # Where a pool has plain columns too, `raw` means those alone.
        extractor = Extractor.of(self.inputs, shape, self._embeddings if kind != RAW else ())
        if representation.relative and self.of_groups:
            return replace(extractor, centres=GroupCentres.of(extractor, self.of_groups))
        return extractor

    @cached_property
    def _embeddings(self) -> tuple[Embedding, ...]:
        return fit_embeddings(self.inputs)
