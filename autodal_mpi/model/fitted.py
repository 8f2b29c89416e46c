"""A fitted model that stands alone: it needs no pool, no run and no other rank."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from autodal_mpi.catalogue import imported
from autodal_mpi.features.encoding import EncodedRows, Encoder
from autodal_mpi.features.groups import some_of_each_group
from autodal_mpi.model.blend import Blend
from autodal_mpi.model.failures import Failures
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.catalogue import MEMBERS, installed_member
from autodal_mpi.model.members.protocol import Member, Scorer, TrainingSet
from autodal_mpi.model.neighbours import nearest_in
from autodal_mpi.parallel.threads import thread_map, threads_open
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import from_arrays, stored

ANCHORS = 3072  # rows of the pool, and as many labels at most, stand in for its graph
BLOCK_ROWS, BLOCK_VALUES = 4096, 1 << 20


class Predictor(Protocol):
    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        """Outputs x rows, and which rows no label reaches."""


@stored("plain blend")
@dataclass(frozen=True)
class PlainBlend:
    """For a blend that has no use for the graph."""

    blend: Blend

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        no_spreading = np.zeros((len(rows), len(self.blend.shares)), np.float32)
        return self.blend.linked(self.blend.total(no_spreading, rows)), np.zeros(len(rows), bool)


@stored("anchored blend")
@dataclass(frozen=True)
class AnchoredBlend(PlainBlend):
    """A new row is joined to its nearest anchors, which hold what spreading found on the whole graph."""

    k: int
    width: float
    points: np.ndarray
    spreading: np.ndarray  # anchors x classes
    probability: np.ndarray
    unreached: np.ndarray

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        points = rows.points(self.points.shape[1]).clip(-1e15, 1e15)
        nearest, distances = nearest_in(self.points, points, min(self.k, len(self.points)))
        weights = np.exp((distances[:, :1] - distances) / (2 * self.width**2 * distances[:, -1:] + 1e-30))
        weights /= weights.sum(axis=1, keepdims=True)

        def around(values: np.ndarray) -> np.ndarray:
            return np.asarray(
                sum(share[:, None] * values[each] for share, each in zip(weights.T, nearest.T, strict=True))
            )

        amount, blended = self.blend.smoothing, self.blend.linked(self.blend.total(around(self.spreading), rows))
        smoothed = (1 - amount) * blended + amount * around(self.probability).T
        return self.blend.sharpened(smoothed), self.unreached[nearest].all(axis=1)


@stored("nearest anchor")
@dataclass(frozen=True)
class NearestAnchor:
    """A new row follows the anchor whose columns are nearest."""

    points: np.ndarray
    probability: np.ndarray  # anchors x classes
    unreached: np.ndarray

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        nearest = nearest_in(self.points.clip(-1e15, 1e15), rows.columns.clip(-1e15, 1e15), 1)[0][:, 0]
        return np.ascontiguousarray(self.probability[nearest].T), self.unreached[nearest]


@stored("refit")
@dataclass(frozen=True)
class Refit:
    """What a file holds in place of a user's own member, whose fitted form could be stored only as a pickle."""

    training: TrainingSet
    params: dict[str, Any]

    def scores(self, rows: EncodedRows) -> np.ndarray:
        raise AssertionError("`FittedModel.with_members` has to fit it again")


class Finisher(Protocol):
    """The last step of a model, from its outputs to what the user gets: `Predictions` or `Estimates`."""

    @property
    def record(self) -> type: ...

    def finish(self, rows: EncodedRows, outputs: np.ndarray, unreached: np.ndarray, class_count: int) -> Any: ...


@dataclass(frozen=True)
class Finishing:
    finisher: Finisher
    failures: Failures | None
    class_count: int

    def __call__(self, rows: EncodedRows, outputs: np.ndarray, unreached: np.ndarray) -> Any:
        block = self.finisher.finish(rows, outputs, unreached, self.class_count)
        return replace(block, failing=self.failures.chances(rows)) if self.failures else block


@stored("constant")
@dataclass(frozen=True)
class Constant:
    """While the labels all agree."""

    outputs: np.ndarray

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        return np.repeat(self.outputs.astype(np.float32)[:, None], len(rows), axis=1), np.zeros(len(rows), bool)


@stored("model")
@dataclass(frozen=True)
class FittedModel:
    encoder: Encoder
    forms: tuple[str, ...]  # of the encoded rows
    predictor: Predictor
    finisher: Finisher
    failures: Failures | None
    class_count: int
    labelled_groups: np.ndarray | None = None
    new_groups_power: float = 1.0  # the probabilities of other groups' rows are raised to this

    @property
    def relative(self) -> bool:
        """Whether rows count relative to their group, so that `with_groups` has to see new ones first."""
        return self.encoder.extractor.centres is not None

    def with_groups(self, blocks: Iterable[Inputs]) -> tuple["FittedModel", np.ndarray]:
        """Ready for the groups of these rows; and those of them that have too few rows to show what is usual there."""
        extractor, rows = self.encoder.extractor, some_of_each_group(blocks)
        assert extractor.centres and rows.groups is not None
        centres = extractor.centres.with_rows(extractor.absolute, rows)
        encoder = replace(self.encoder, extractor=replace(extractor, centres=centres))
        return replace(self, encoder=encoder), np.setdiff1d(rows.groups, centres.groups)

    def predict(self, inputs: Inputs) -> Any:
        """`Predictions` for classes, and `Estimates` for numbers."""
        step = min(BLOCK_ROWS, BLOCK_VALUES // max(self.class_count, 1))
        finishing = Finishing(self.finisher, self.failures, self.class_count)

        def predict_block(start: int) -> dict[str, Any]:
            block = inputs[start : start + step]
            rows = self.encoder.encode(block, self.forms)
            outputs, unreached = self.predictor.predict(rows)
            if self.labelled_groups is not None and block.groups is not None:
                new = ~np.isin(block.groups, self.labelled_groups)
                outputs[:, new] = softmax(self.new_groups_power * np.log(outputs[:, new]))
            return vars(finishing(rows, outputs, unreached))

        blocks = thread_map(predict_block, range(0, len(inputs), step))
        names = [name for name, column in blocks[0].items() if column is not None]
        return self.finisher.record(**{name: np.concatenate([block[name] for block in blocks]) for name in names})

    def with_members(self, members: Mapping[str, Member]) -> "FittedModel":
        """Ready to predict: the user's own members, given by name, and installed ones are fitted again."""
        if not isinstance(self.predictor, PlainBlend):
            return self
        with threads_open():
            scorers: dict[str, Scorer] = {
                name: (members.get(name) or installed_member(name)).fit(each.training, each.params)
                if isinstance(each, Refit)
                else each
                for name, each in self.predictor.blend.scorers.items()
            }
        return replace(self, predictor=replace(self.predictor, blend=replace(self.predictor.blend, scorers=scorers)))


def model_from_arrays(arrays: Mapping[str, np.ndarray]) -> FittedModel:
    # Importing a module makes its records known.
    others = (f"autodal_mpi.model.{name}" for name in ("decisions", "seeking", "values"))
    for path in (*MEMBERS.built_in.values(), *others):
        imported(path)
    return from_arrays(arrays)
