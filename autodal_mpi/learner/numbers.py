"""The task of giving each row a number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autodal_mpi.learner.auto_members import scored_labels
from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.worker import HeldOut, ShardScores, Worker
from autodal_mpi.model.blend import blend_weights
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.members.protocol import TrainingSet
from autodal_mpi.model.values import NORMAL_90, Intervals, ValueBlend, ValueScale, chances_wrong
from autodal_mpi.query.protocol import Goal, ShardPredictions
from autodal_mpi.settings import Settings
from autodal_mpi.storage.run import Estimates

FEWEST_ANSWERS = 4  # one for each fold
WILD_ERROR = 4.0  # times the median of the best member's: a larger one counts as no more than that
PRIOR_STRENGTH = 2.0  # turns the blend's prior, which is in classes' units, into the best member's squared errors


@dataclass(frozen=True)
class SharedValues(SharedLabels):
    """All rows count as of one class."""

    @cached_property
    def scale(self) -> ValueScale:
        return ValueScale.of(self.values)

    @property
    def can_fit(self) -> bool:
        return len(self) >= FEWEST_ANSWERS and bool(np.ptp(self.values))

    @cached_property
    def shares(self) -> np.ndarray:
        return self.scale(self.values).mean(keepdims=True) if len(self) else np.full(1, np.nan)

    def scaled(self, positions: np.ndarray) -> np.ndarray:
        return self.scale(self.values[positions])

    def targets(self, positions: np.ndarray) -> np.ndarray:
        return self.scaled(positions)[:, None]

    def for_run(self, decided: np.ndarray) -> np.ndarray:
        return self.scale.undone(decided)

    def write_into(self, block: Estimates, places: np.ndarray, positions: np.ndarray) -> None:  # type: ignore[override]
        block.value[places] = block.low[places] = block.high[places] = self.values[positions]
        block.deviation[places] = 0
        if block.above is not None:
            block.above[places] = self.values[positions] > self.level


class Regression:
    labels, blend = SharedValues, ValueBlend

    def strategy(self, settings: Settings) -> str:
        return "level" if settings.level is not None else "best" if settings.goal else "variance"

    def goal(self, worker: Worker) -> Goal:
        settings, labels = worker.settings, worker.labels
        assert isinstance(labels, SharedValues)
        direction = {None: 0, "minimise": -1, "maximise": 1}[settings.goal]
        level = None if settings.level is None else (settings.level - labels.scale.middle) / labels.scale.unit
        best = direction * float((direction * labels.scale(labels.values)).max()) if len(labels) else 0.0
        return Goal(level=level, direction=direction, best=best)

    def weigh(
        self, training: TrainingSet, held_out: dict[str, np.ndarray], priors: dict[str, float]
    ) -> tuple[dict[str, float], float]:
        """Errors are counted in those of the best member, which for a smooth outcome are tiny."""
        targets = training.targets
        errors = min((np.abs(targets - others_mean(targets) - each) for each in held_out.values()), key=np.mean)
        robust = np.minimum(1, WILD_ERROR * (np.median(errors) + 1e-12) / (errors + 1e-12))
        unit = PRIOR_STRENGTH * float((robust * np.square(errors)).mean()) + 1e-20
        return blend_weights(held_out, priors, targets, robust / unit), 1.0

    def scores(self, outputs: np.ndarray, unreached: np.ndarray, balanced: bool) -> ShardScores:
        return ShardScores(outputs, unreached, np.ones(1, np.float32), outputs[0])

    def for_strategy(self, worker: Worker, scores: ShardScores, allowed: np.ndarray) -> ShardPredictions:
        values = scores.decided[allowed] if worker.labels.can_fit else None
        return ShardPredictions(scores.outputs[:0, allowed], scores.unreached[allowed], values)

    def finisher(self, worker: Worker, held_out: HeldOut | None, in_pool: bool) -> Intervals:
        labels, ends = worker.labels, (NORMAL_90, NORMAL_90)
        assert isinstance(labels, SharedValues)
        if labels.can_fit and held_out:
            ends = Intervals.ends(np.divide(*_held_out_errors(worker, *held_out())))
        return Intervals(labels.scale, worker.model.posterior, *ends, worker.settings.level)

    def guesses(self, block: Estimates) -> tuple[np.ndarray, np.ndarray]:
        return block.value, block.deviation

    def doubts(self, worker: Worker, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        labels = worker.labels
        doubt, suggested = np.full(len(labels), np.nan, np.float32), np.full(len(labels), np.nan)
        if labels.can_fit:
            positions, outputs = held_out()
            doubt[positions] = chances_wrong(*_held_out_errors(worker, positions, outputs))
            suggested[positions] = labels.for_run(outputs[:, 0])
        return doubt, suggested


def _held_out_errors(worker: Worker, positions: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And the deviation that the process would have given each of those rows."""
    posterior, rows = worker.model.posterior, worker.encoded_labels(worker.model.representation)[scored_labels(worker)]
    assert posterior
    return (worker.labels.targets(positions) - outputs)[:, 0], posterior.held_out_deviations(rows, outputs[:, 0])
