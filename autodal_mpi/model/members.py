"""The blend's members besides spreading. Each tunes itself on held-out labels, and then fits them all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from autodal_mpi.model.encoding import COMPONENTS, View
from autodal_mpi.model.forest import FOLDS, Forest
from autodal_mpi.model.losses import brier
from autodal_mpi.model.neural import Network, network_held_out
from autodal_mpi.model.ridge import Components, Focus, KernelRidge, LinearRidge, gaussian_kernel, kernel_held_out

Choice = list[float]  # a member's own hyperparameters
FEW_COMPONENTS = 6
WIDTHS = (0.5, 2.0)
PENALTIES = (0.03, 0.3)
LINEAR_PENALTIES = (0.3, 3.0)


class Member(Protocol):
    def scores(self, view: View) -> np.ndarray:
        """classes x rows: offsets from the labels' class shares."""


@dataclass(frozen=True)
class Lesson:
    """What a member learns from."""

    view: View
    targets: np.ndarray
    weights: np.ndarray
    seed: int
    architecture: tuple[int, int]  # the network's depth and width, which the search chooses
    forest: Forest | None
    folds: np.ndarray  # the forest's
    deviations: np.ndarray  # of the pool's codes

    def best(self, trials: list[tuple[Choice, np.ndarray]]) -> tuple[Choice, np.ndarray]:
        return min(trials, key=lambda trial: brier(trial[1], self.targets, self.weights))

    def focus(self, fold: int | None = None) -> Focus:
        assert self.forest
        importances = self.forest.fold_importances
        return Focus.of(importances.sum(axis=0) if fold is None else importances[fold], self.deviations)


@dataclass(frozen=True)
class Kind:
    tune: Callable[[Lesson, Choice | None], tuple[Choice, np.ndarray]]  # held-out scores, for the best or given choice
    fit: Callable[[Lesson, Choice], Member]


def _best_kernel(lesson: Lesson, points: np.ndarray, given: Choice | None) -> tuple[Choice, np.ndarray]:
    trials = []
    for width in given[:1] if given else WIDTHS:
        kernel = gaussian_kernel(points, width)
        for penalty in given[1:] if given else PENALTIES:
            trials.append(([width, penalty], kernel_held_out(kernel, lesson.targets, penalty)))
    return lesson.best(trials)


def _tune_kernel(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    return _best_kernel(lesson, lesson.view.points(), given)


def _fit_kernel(lesson: Lesson, choice: Choice) -> Member:
    return KernelRidge(Components(lesson.view.tiles.shape[1]), lesson.view, lesson.targets, *choice)


def _tune_focused(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    (width, penalty), held_out = _best_kernel(lesson, lesson.focus().points(lesson.view), given)
    # Those importances have seen every label. Honest scores need the trees that left each one out.
    for fold in range(FOLDS):
        kernel, out = gaussian_kernel(lesson.focus(fold).points(lesson.view), width), lesson.folds == fold
        held_out[out] = kernel_held_out(kernel, lesson.targets, penalty)[out]
    return [width, penalty], held_out


def _fit_focused(lesson: Lesson, choice: Choice) -> Member:
    return KernelRidge(lesson.focus(), lesson.view, lesson.targets, *choice)


def _tune_linear(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    choices = (
        [given]
        if given
        else [[count, penalty] for count in (COMPONENTS, FEW_COMPONENTS) for penalty in LINEAR_PENALTIES]
    )
    return lesson.best([(choice, _fit_linear(lesson, choice).held_out) for choice in choices])


def _fit_linear(lesson: Lesson, choice: Choice) -> LinearRidge:
    return LinearRidge(Components(int(choice[0])), lesson.view, lesson.targets, choice[1])


def _tune_network(lesson: Lesson, given: Choice | None) -> tuple[Choice, np.ndarray]:
    return [], network_held_out(lesson.view.points(), lesson.targets, *lesson.architecture, lesson.seed)


def _fit_network(lesson: Lesson, choice: Choice) -> Member:
    return Network(lesson.view.points(), lesson.targets, *lesson.architecture, lesson.seed)


# The forest is not here because its trees are shared out among the ranks before these start.
KINDS = {
    "focused": Kind(_tune_focused, _fit_focused),
    "kernel": Kind(_tune_kernel, _fit_kernel),
    "linear": Kind(_tune_linear, _fit_linear),
    "neural": Kind(_tune_network, _fit_network),
}
