"""The ways to represent a pool's rows, among which the search chooses."""

from dataclasses import dataclass, replace
from functools import cached_property

from autodal_mpi.features.embedding import Embedding
from autodal_mpi.features.encoding import FEWEST_COMPONENTS, Encoder
from autodal_mpi.features.extraction import RAW, Extractor, ShapeExtractor, fit_embeddings
from autodal_mpi.features.geometry import Geometry
from autodal_mpi.features.groups import GroupCentres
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
        kind, shape = representation.features, None
        if self.geometry and kind not in (RAW, WORDS):
            shape = ShapeExtractor.of(
                self.geometry, kind, representation.scale, representation.cells, self.inputs.dense
            )
        # Where a pool has plain columns too, `raw` means those alone.
        embeddings = self._embeddings if kind != RAW else ()
        extractor = Extractor.of(self.inputs, shape, embeddings)
        if representation.relative and self.of_groups:
            extractor = replace(extractor, centres=GroupCentres.of(extractor, self.of_groups))
        cosine = representation.distance == "cosine"
        return Encoder.of(self.inputs, extractor, representation.scaling, cosine, representation.components)

    @cached_property
    def _embeddings(self) -> tuple[Embedding, ...]:
        return fit_embeddings(self.inputs)
