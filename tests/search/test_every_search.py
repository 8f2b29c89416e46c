import itertools
import math
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from scipy import integrate, stats

from autodal_mpi.errors import InputError
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.search import acquisition, run
from autodal_mpi.search.catalogue import search_named
from autodal_mpi.search.run import minimise
from autodal_mpi.search.space import Choice, Integer, Real, Space

SEARCHES = ["ga-gss", "grid", "random", "tpe", "gp", "gp-pi", "gp-lcb:0.5", "forest"]
SPACE = Space([Real("x", 0.01, 100, log=True), Integer("n", 1, 20), Choice("c", ["a", "b", "c"]), Real("fixed", 2, 2)])


def bowl(generation):
    return [math.log10(p["x"] / 3) ** 2 + (p["n"] - 6) ** 2 / 50 + (p["c"] != "b") / 2 for p in generation]


@pytest.mark.parametrize("name", SEARCHES)
def test_the_budget_is_exact_and_a_short_run_is_the_start_of_a_long_one(name):
    asked = []

    def evaluate(generation):
        asked.extend(generation)
        return bowl(generation)

    start = {"x": 1.0, "n": 3, "c": "a", "fixed": 2.0}
    trials = minimise(search_named(name), SPACE, evaluate, seed=1, evaluations=19, starts=[start, start])
    assert asked[0] == start
    assert trials == list(zip(asked, bowl(asked), strict=True))
    assert len({tuple(params.values()) for params in asked}) == len(asked) == 19
    assert SPACE.complete(asked) == asked and all(type(params["n"]) is int for params in asked)
    for budget in (1, 14):
        assert minimise(search_named(name), SPACE, bowl, seed=1, evaluations=budget, starts=[start]) == trials[:budget]
    assert minimise(search_named(name), SPACE, bowl, seed=2, evaluations=6, starts=[start]) != trials[:6]


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(("n", "c", "size"), [("4", "a", 1), ("4", "a,b", 2), ("1:4", "a,b,c", 12)])
def test_a_small_space_is_evaluated_once_through(name, n, c, size):
    trials = minimise(search_named(name), SPACE.restrict({"x": "1", "n": n, "c": c}), bowl, seed=0, evaluations=50)
    assert len({(params["n"], params["c"]) for params, _ in trials}) == len(trials) == size


@pytest.mark.parametrize("name", ["ga-gss", "grid", "random"])
def test_a_range_narrower_than_the_rounding_ends(name):
    space = Space([Real("x", 1, 1 + 1e-12)])
    assert (
        len(minimise(search_named(name), space, lambda generation: [0] * len(generation), seed=0, evaluations=9)) <= 2
    )


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("failing", ["a", "abc"])
def test_failed_settings_do_not_end_the_search(name, failing):
    def evaluate(generation):
        return [math.nan if p["c"] in failing else bowl([p])[0] for p in generation]

    trials = minimise(search_named(name), SPACE, evaluate, seed=0, evaluations=16)
    assert len(trials) == 16
    assert [loss == math.inf for _, loss in trials] == [params["c"] in failing for params, _ in trials]


@pytest.mark.parametrize("name", [name for name in SEARCHES if name not in ("grid", "random")])
def test_a_learning_search_ends_among_better_settings_than_chance(name):
    chance = bowl(SPACE.sample(1000, np.random.default_rng(0)))
    losses = [loss for _, loss in minimise(search_named(name), SPACE, bowl, seed=0, evaluations=40)]
    assert np.median(losses[20:]) < np.quantile(chance, 0.2)


def test_a_budget_in_seconds_is_replayed_by_its_count(monkeypatch):
    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    timed = minimise(search_named("ga-gss"), SPACE, bowl, seed=3, evaluations=1000, seconds=5)
    assert 5 <= len(timed) < 100
    assert minimise(search_named("ga-gss"), SPACE, bowl, seed=3, evaluations=len(timed)) == timed


def test_the_grid_is_finished_before_it_is_refined():
    space = Space([Real("x", 0, 18), Real("y", 0, 18)])
    trials = minimise(search_named("grid"), space, lambda generation: [0] * len(generation), seed=0, evaluations=81)
    points = [(params["x"], params["y"]) for params, _ in trials]
    assert set(points[:9]) == set(itertools.product([3, 9, 15], repeat=2))
    assert set(points) == set(itertools.product(range(1, 18, 2), repeat=2))


def test_a_sampler_proposes_what_it_would_in_optuna_and_is_left_unchanged():
    sampler = optuna.samplers.RandomSampler(seed=5)
    trials = minimise(Plugins(sampler=sampler).search_maker(""), SPACE, bowl, seed=0, evaluations=6)
    study = optuna.create_study(sampler=sampler)
    study.optimize(
        lambda t: (
            t.suggest_float("x", 0.01, 100, log=True)
            + t.suggest_int("n", 1, 20)
            + len(t.suggest_categorical("c", "abc"))
        ),
        n_trials=6,
    )
    assert [params for params, _ in trials] == [trial.params | {"fixed": 2} for trial in study.trials]


def test_an_exhaustive_sampler_ends_the_search():
    sampler = optuna.samplers.GridSampler({"x": [1, 10], "n": [2, 4, 6], "c": ["b"]}, seed=0)
    trials = minimise(Plugins(sampler=sampler).search_maker(""), SPACE, bowl, seed=0, evaluations=50)
    assert sorted((params["x"], params["n"]) for params, _ in trials) == list(itertools.product([1, 10], [2, 4, 6]))


def test_a_sampler_class_is_refused():
    with pytest.raises(InputError, match="instance"):
        minimise(Plugins(sampler=optuna.samplers.TPESampler).search_maker(""), SPACE, bowl, seed=0, evaluations=5)


@pytest.mark.parametrize("name", ["", "anneal", "gp-lcb:", "gp-lcb:-1", "gp-lcb:nan", "gp-lcb2", "gp-ei:2"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="gp-lcb"):
        search_named(name)


def test_a_missing_extra_names_the_install_command(monkeypatch, request):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError) as refusal:
        search_named("tpe")
    assert f"-m pip install -e '{request.config.rootpath}[optuna]'" in str(refusal.value)


def test_acquisitions_match_their_integrals():
    mean, deviation, best = 0.7, 0.4, 0.5
    density = stats.norm(mean, deviation).pdf
    gain = integrate.quad(lambda y: (best - y) * density(y), -np.inf, best)[0]
    assert acquisition.expected_improvement(mean, deviation, best) == pytest.approx(gain)
    chance = integrate.quad(density, -np.inf, best)[0]
    assert acquisition.probability_of_improvement(mean, deviation, best) == pytest.approx(chance)


def test_a_heavier_bound_explores_more():
    def late_loss(name):
        return np.mean([loss for _, loss in minimise(search_named(name), SPACE, bowl, seed=0, evaluations=24)[12:]])

    assert late_loss("gp-lcb:0") < late_loss("gp-lcb:50") / 2


def test_the_default_search_imports_only_numpy():
    code = (
        "import sys; from autodal_mpi.search import ga_gss, importance, pruning, run, space, warm_start;"
        "run.minimise(ga_gss.GaGss, space.Space([space.Real('x', 0, 1)]), lambda g: [p['x'] for p in g], seed=0,"
        "evaluations=30); print(sorted({'scipy', 'sklearn', 'optuna', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
