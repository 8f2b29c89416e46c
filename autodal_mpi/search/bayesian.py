"""Sequential model-based search, on a Gaussian process or, as in SMAC, a random forest."""

import math
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from autodal_mpi.search.acquisition import expected_improvement, lower_confidence_bound, probability_of_improvement
from autodal_mpi.search.protocol import GENERATION, Trial
from autodal_mpi.search.space import Params, Space, Value

FIRST_DESIGN = 8
CANDIDATES = 256  # drawn anywhere, and as many again near the best settings
MODELLED = 200  # only the best trials are modelled, since a Gaussian process costs their number cubed
KERNEL_TRIALS = 50  # enough of them to fit its length scales

# (inputs, targets, candidates, seed) -> the mean and the deviation at each candidate
Surrogate = Callable[[np.ndarray, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]]
Acquisition = Callable[[np.ndarray, np.ndarray, float], np.ndarray]


def gaussian_process(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    signal = ConstantKernel(1, (0.1, 10)) * Matern(np.full(x.shape[1], 0.5), (0.1, 10), nu=2.5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an axis without effect ends at its bound
        stride = math.ceil(len(x) / KERNEL_TRIALS)
        tuned = GaussianProcessRegressor(signal + WhiteKernel(0.01, (1e-4, 1)), random_state=seed)
        tuned.fit(x[::stride], y[::stride])
    return GaussianProcessRegressor(tuned.kernel_, optimizer=None).fit(x, y).predict(candidates, return_std=True)


def random_forest(x: np.ndarray, y: np.ndarray, candidates: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    trees = RandomForestRegressor(10, max_features=5 / 6, random_state=seed).fit(x, y).estimators_
    votes = np.array([tree.predict(candidates) for tree in trees])
    return votes.mean(axis=0), np.maximum(votes.std(axis=0), 1e-3)


class Bayesian:
    def __init__(self, space: Space, rng: np.random.Generator, surrogate: Surrogate, acquisition: Acquisition) -> None:
        self.space, self.rng, self.surrogate, self.acquisition = space, rng, surrogate, acquisition
        self.trials: dict[tuple[Value, ...], Trial] = {}

    def tell(self, trials: list[Trial]) -> None:
        self.trials |= {self.space.key(trial.params): trial for trial in trials}

    def ask(self) -> list[Params]:
        if len(self.trials) < min(FIRST_DESIGN, self.space.size / 2):
            return self.space.latin_hypercube(FIRST_DESIGN - len(self.trials), self.rng)
        trials = sorted(self.trials.values(), key=lambda trial: trial.loss)[:MODELLED]
        candidates = self._candidates([trial.params for trial in trials[:3]])
        if not candidates:
            return self.space.sample(1, self.rng)
        # Normal scores of the ranks are the same for any scale of loss, and finite for a failed setting.
        targets = ndtri((rankdata([trial.loss for trial in trials]) - 0.5) / len(trials))
        inputs, points = self.space.embed([trial.params for trial in trials]), self.space.embed(candidates)
        worth = self.acquisition(*self.surrogate(inputs, targets, points, int(self.rng.integers(2**31))), targets[0])

        # Each pick rules out the nearest candidates, or a generation would be one point four times over.
        generation: list[Params] = []
        while len(generation) < GENERATION and worth.max() > -np.inf:
            pick = int(worth.argmax())
            generation.append(candidates[pick])
            distances = np.linalg.norm(points - points[pick], axis=1)
            worth[distances <= np.quantile(distances, 0.03)] = -np.inf
        return generation

    def _candidates(self, best: list[Params]) -> list[Params]:
        centres = np.array([self.space.encode(params) for params in best])
        near = centres[self.rng.integers(len(best), size=CANDIDATES)]
        near += self.rng.normal(size=near.shape) * self.rng.choice([0.01, 0.05, 0.2], size=(CANDIDATES, 1))
        drawn = [self.space.decode(point) for point in near.tolist()] + self.space.sample(CANDIDATES, self.rng)
        return [params for params in drawn if self.space.key(params) not in self.trials]


expected_improvement_search = partial(Bayesian, surrogate=gaussian_process, acquisition=expected_improvement)
likely_improvement_search = partial(Bayesian, surrogate=gaussian_process, acquisition=probability_of_improvement)
forest_search = partial(Bayesian, surrogate=random_forest, acquisition=expected_improvement)


def lower_bound_search(space: Space, rng: np.random.Generator, weight: float = 2.0) -> Bayesian:
    return Bayesian(space, rng, gaussian_process, partial(lower_confidence_bound, weight=weight))
