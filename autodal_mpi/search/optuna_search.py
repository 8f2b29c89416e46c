"""Any Optuna sampler as a search."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from autodal_mpi.errors import InputError
from autodal_mpi.search.protocol import GENERATION, Trial
from autodal_mpi.search.space import Choice, Integer, Params, Space, Variable


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Hide Optuna's line for each study and trial, and leave the caller's own setting as it was."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def distribution(variable: Variable) -> BaseDistribution:
    if isinstance(variable, Choice):
        return CategoricalDistribution(variable.values)
    if isinstance(variable, Integer):
        return IntDistribution(int(variable.low), int(variable.high), log=variable.log)
    return FloatDistribution(variable.low, variable.high, log=variable.log)


class OptunaSearch:
    def __init__(self, space: Space, sampler: object) -> None:
        if not isinstance(sampler, optuna.samplers.BaseSampler):
            raise InputError(f"the sampler must be an instance such as optuna.samplers.TPESampler(), not {sampler!r}")
        self.space = space
        self.distributions = {variable.name: distribution(variable) for variable in space.free}
        self.asked: list[optuna.Trial] = []
        self.exhausted = False
        with quiet_optuna():
            # A copy keeps one round from changing the next, which a resumed run could not repeat.
            self.study = optuna.create_study(sampler=copy.deepcopy(sampler))
        # Exhaustive samplers end by calling this, which Optuna otherwise allows only inside its own loop.
        self.study.stop = self._stop  # type: ignore[method-assign]

    def ask(self) -> list[Params]:
        self.asked = [] if self.exhausted else [self.study.ask(self.distributions) for _ in range(GENERATION)]
        return self.space.complete([trial.params for trial in self.asked])

    def tell(self, trials: list[Trial]) -> None:
        with quiet_optuna():
            for asked, trial in zip(self.asked, trials, strict=False):
                self.study.tell(asked, trial.loss)
        for params, loss in trials[len(self.asked) :]:
            free = {name: params[name] for name in self.distributions}
            self.study.add_trial(optuna.create_trial(params=free, distributions=self.distributions, value=loss))
        self.asked = []

    def _stop(self) -> None:
        self.exhausted = True


def tpe_search(space: Space, rng: np.random.Generator) -> OptunaSearch:
    return OptunaSearch(space, optuna.samplers.TPESampler(seed=int(rng.integers(2**31)), constant_liar=True))
