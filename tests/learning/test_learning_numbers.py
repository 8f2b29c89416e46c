"""Numeric outcomes, their goals, and oracles that fail."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.ensemble import ExtraTreesRegressor

from autodal_mpi.estimator import AutoDALRegressor
from autodal_mpi.kernels.distances import precise_kernel_sums
from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import MemoryPool
from autodal_mpi.learner.records import LabelledRows, LearnerState
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import threads_open
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Column, Schema

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(1500, 4))
SMOOTH = np.sin(4 * X[:, 0]) + 2 * X[:, 1] ** 2
NOISE = RNG.normal(size=len(X))
GRID = np.stack(np.meshgrid(np.linspace(-5, 10, 50), np.linspace(0, 15, 50)), axis=-1).reshape(-1, 2)
BRANIN = (GRID[:, 1] - 0.129 * GRID[:, 0] ** 2 + 1.592 * GRID[:, 0] - 6) ** 2 + 9.602 * np.cos(GRID[:, 0]) + 10


def fitted(y, count=100, **options):
    return AutoDALRegressor(evaluations=1, **options).fit(X, np.where(np.arange(len(X)) < count, y, np.nan))


def campaign(table, y, calls, batch, fails=None, **settings):
    """The learner, and the rows that were answered and that failed."""
    pool = MemoryPool(
        Inputs(np.float32(table)), Schema([Column(f"x{i}") for i in range(table.shape[1])], DataOptions())
    )
    learner = Learner(Team(), pool, Settings(evaluations=1, **settings), Plugins(), Cache(None), Progress(quiet=True))
    asked, state, fails = np.zeros(0, int), LearnerState(), np.zeros(len(y), bool) if fails is None else fails
    with threads_open(1):
        for round in range(calls // batch + 1):
            rows, failed = asked[~fails[asked]], asked[fails[asked]]
            known = (0 * rows, rows >= 0, 0, y[rows]) if "task" in settings else (y[rows], rows >= 0, 2, None)
            state = learner.fit(LabelledRows(rows, *known, failed), round, state, (batch, batch)).state
            asked = np.append(asked, learner.select(batch, batch, failed).rows)
    return learner, rows, failed


def test_precise_sums():
    points, rows, weights = RNG.normal(size=(7, 3)), RNG.normal(size=(45, 3)), RNG.normal(size=7) * 1e6
    expected = (1 + cdist(rows, points, "sqeuclidean") / 4) ** -4 @ weights
    np.testing.assert_allclose(precise_kernel_sums(points, weights, 4.0, rows), expected, rtol=1e-9)


@pytest.mark.parametrize(
    "outcome",
    [
        SMOOTH + 0.2 * NOISE,
        np.exp(1.5 * SMOOTH + 0.2 * NOISE),
        -np.exp(1.5 * SMOOTH + 0.2 * NOISE),
        1e12 + SMOOTH + 0.2 * NOISE,
        1e-15 * (SMOOTH + 0.2 * NOISE),
        3.0 * (X[:, 0] > 0.5) + 0.2 * NOISE,
    ],
    ids=["noisy", "skewed", "skewed down", "far from zero", "tiny", "a step"],
)
def test_values_beat_extra_trees_and_intervals_cover(outcome):
    model, middle, unit = fitted(outcome), outcome.mean(), outcome.std()
    peer = ExtraTreesRegressor(random_state=0).fit(X[:100], (outcome[:100] - middle) / unit).predict(X[100:])
    low, high = model.predict_interval(X[100:]).T
    assert np.std(model.transduction_[100:] - outcome[100:]) < 1.15 * np.std(peer * unit + middle - outcome[100:])
    assert 0.82 < np.mean((low <= outcome[100:]) & (outcome[100:] <= high)) < 0.97
    assert np.array_equal(model.transduction_[:100], outcome[:100])


@pytest.mark.parametrize("mistake", [30, -999, 1e9])
def test_a_few_wild_answers_do_little_harm_and_are_doubted(mistake):
    outcome = SMOOTH + 0.05 * NOISE
    outcome[[3, 40, 77]] = mistake
    model = fitted(outcome)
    assert np.std(model.transduction_[100:] - SMOOTH[100:]) < 0.1
    assert np.flatnonzero(model._learner.doubts()[0] > 0.5).tolist() == [3, 40, 77]


@pytest.mark.parametrize("count", [1, 3, 4, 30])
@pytest.mark.parametrize("outcome", [SMOOTH, np.full(len(X), 7.0), np.arange(len(X)) == 2])
def test_few_or_equal_answers(outcome, count):
    model = fitted(outcome, count)
    assert np.isfinite(model.transduction_).all() and np.abs(model.predict(X * 1e6)).max() < 100
    assert len(set(model.query(9)) - set(range(count))) == 9


def test_a_level_is_traced_in_few_calls():
    learner, _, _ = campaign(GRID, BRANIN, 30, 3, task="number", level=50.0)
    estimates = next(learner.predictions())
    assert np.mean((estimates.above > 0.5) != (BRANIN > 50)) < 0.01
    assert np.array_equal(estimates.above > 0.5, estimates.value > 50)


@pytest.mark.parametrize("goal", ["minimise", "maximise"])
def test_the_best_rows_are_reached(goal):
    _, rows, _ = campaign(GRID, BRANIN if goal == "minimise" else -BRANIN, 30, 2, task="number", goal=goal)
    assert BRANIN[rows].min() <= np.sort(BRANIN)[4]


@pytest.mark.parametrize("settings", [{"task": "number"}, {}])
def test_calls_stay_out_of_a_region_that_fails(settings):
    fails = GRID[:, 0] >= 7.1
    learner, _, failed = campaign(GRID, BRANIN if settings else np.int32(BRANIN > 50), 80, 5, fails, **settings)
    chances = next(learner.predictions()).failing
    assert len(failed) <= fails.mean() * 80
    assert np.mean((chances > 0.5) == fails) > 0.92


def test_picks_keep_away_from_rows_that_are_still_running():
    learner, _, _ = campaign(GRID, BRANIN, 10, 10, task="number")
    first = learner.select(3, 3, np.zeros(0, int)).rows
    blind, aware = learner.select(3, 3, first).rows, learner.select(3, 3, np.zeros(0, int), running=first).rows
    assert pdist(GRID[[*first, *aware]]).min() > 2 * pdist(GRID[[*first, *blind]]).min()
