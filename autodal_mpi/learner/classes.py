"""The task of labelling rows with classes."""

import numpy as np

from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.worker import HeldOut, ShardScores, Worker
from autodal_mpi.model.blend import Blend, blend_weights, blended, fit_sharpness
from autodal_mpi.model.decisions import Decisions
from autodal_mpi.model.doubts import chances_wrong
from autodal_mpi.model.members.protocol import TrainingSet
from autodal_mpi.model.seeking import UnseenOthers
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.query.protocol import Goal, ShardPredictions
from autodal_mpi.settings import Settings
from autodal_mpi.storage.run import Predictions

QUERY_EMPHASIS = 0.2  # at the full emphasis, nearly every uncertain row would be of the commonest class


class Classification:
    labels, blend = SharedLabels, Blend

    def strategy(self, settings: Settings) -> str | None:
        return None if settings.find is None else "find"

    def goal(self, worker: Worker) -> Goal:
        return Goal(sought=worker.labels.sought)

    def weigh(
        self, training: TrainingSet, held_out: dict[str, np.ndarray], priors: dict[str, float]
    ) -> tuple[dict[str, float], float]:
        targets = training.targets
        found = blend_weights(held_out, priors, targets, training.weights)
        return found, fit_sharpness(blended(held_out, found, targets), targets)

    def scores(self, outputs: np.ndarray, unreached: np.ndarray, balanced: bool) -> ShardScores:
        emphasis = np.ones(len(outputs), np.float32)
        if balanced:
            # A random shard's class shares stand for the pool's.
            emphasis = 1 / (outputs.mean(axis=1) + np.float32(1 / len(unreached)))
        classes, top = np.full(len(unreached), -1, np.int32), np.full(len(unreached), -1, np.float32)
        for number, (line, factor) in enumerate(zip(outputs, emphasis, strict=True)):
            np.putmask(classes, line * factor > top, number)
            np.maximum(top, line * factor, out=top)
        return ShardScores(outputs, unreached, emphasis, classes)

    def for_strategy(self, worker: Worker, scores: ShardScores, allowed: np.ndarray) -> ShardPredictions:
        probability = scores.outputs.compress(allowed, axis=1)
        if worker.balanced:
            probability *= scores.emphasis[:, None] ** QUERY_EMPHASIS
            probability /= probability.sum(axis=0)
        return ShardPredictions(probability, scores.unreached[allowed])

    def finisher(self, worker: Worker, held_out: HeldOut | None, in_pool: bool) -> Decisions:
        labels, representation, unseen = worker.labels, worker.model.representation, None
        # The paper's probabilities stay as published, once there are two classes to have any.
        if len(labels) and not (in_pool and labels.can_fit and worker.settings.method == "paper"):
            labelled, sample = worker.encoded_labels(representation), worker.encoded_sample(representation)
            unseen = UnseenClasses.of(labelled, labels.classes[labels.replicated], sample, not worker.ignores_length)
            if labels.sought >= 0 and labels.can_fit:
                unseen = UnseenOthers(**vars(unseen), sought=labels.sought)
        return Decisions(unseen, worker.scores(0).emphasis, labels.present)

    def guesses(self, block: Predictions) -> tuple[np.ndarray, np.ndarray]:
        confidence = np.pad(block.probability, [(0, 0), (0, 1)])[np.arange(len(block)), block.classes]
        return block.classes, confidence

    def doubts(self, worker: Worker, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        labels = worker.labels
        doubt, suggested = np.full(len(labels), np.nan, np.float32), np.full(len(labels), -1, np.int32)
        if labels.can_fit:
            positions, probability = held_out()
            doubt[positions] = chances_wrong(probability, labels.classes[positions], labels.chosen_share)
            suggested[positions] = labels.for_run(probability.argmax(axis=1))
        return doubt, suggested
