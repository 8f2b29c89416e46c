import json
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna
import optuna_dashboard
import pytest

from autodal_mpi.search.importance import importances
from autodal_mpi.search.study import write_study


def history(count=600):
    rng = np.random.default_rng(0)
    params = {
        "mu": 10 ** rng.uniform(-3, 0, count),
        "k": rng.integers(1, 30, count),
        "scaling": rng.choice(["none", "rank"], count).astype(object),
    }
    return np.arange(count) // 30, params, rng


def test_shares_follow_the_variance_that_each_hyperparameter_adds():
    rounds, params, _ = history()
    bowl, jump = (np.log10(params["mu"]) + 1.5) ** 2, 0.7 * (params["scaling"] == "rank")
    shares = importances(rounds, bowl + jump, params)
    assert list(shares) == ["mu", "scaling", "k"]
    assert shares["mu"] == pytest.approx(bowl.var() / (bowl.var() + jump.var()), abs=0.08)
    assert shares["k"] < 0.01 and sum(shares.values()) == pytest.approx(1)


def test_a_hyperparameter_that_drifts_as_the_loss_falls_gets_no_credit():
    rounds, params, _ = history()
    params["k"] += 10 * rounds
    params["h"] = rounds
    shares = importances(rounds, params["mu"] - 100 * rounds, params)
    assert shares["mu"] > 0.98 and "h" not in shares


def test_failures_count_as_the_worst_losses_and_gaps_are_allowed():
    rounds, params, rng = history()
    params["mu"][:60] = np.nan
    losses = np.where(params["k"] < 10, np.inf, rng.random(600))
    losses[::50] = np.nan
    assert importances(rounds, losses, params)["k"] > 0.95


@pytest.mark.parametrize("count", [0, 1, 8])
def test_a_short_history_supports_no_claim(count):
    rounds, params, _ = history(count)
    assert importances(rounds, params["mu"], params) == {}


def test_equal_losses_support_no_claim():
    rounds, params, _ = history()
    assert importances(rounds, np.ones(600), params) == {}


def test_the_dashboard_serves_an_exported_study(tmp_path):
    rounds, params, rng = history(35)
    losses = rng.random(35)
    losses[3], params["mu"][4] = np.inf, np.nan
    path = tmp_path / "my study.db"
    write_study(path, "run", rounds, losses, params, {"C1": 2 * losses})

    storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
    trials = optuna.load_study(study_name="run", storage=storage).trials
    assert [trial.value for trial in trials] == [*losses[:3], None, *losses[4:]]
    assert trials[34].params == {name: column[34] for name, column in params.items()}
    assert trials[34].user_attrs == {"round": 1, "C1": 2 * losses[34]}
    assert set(trials[4].params) == {"k", "scaling"}

    request = {"PATH_INFO": "/api/studies/1"}
    setup_testing_defaults(request)
    served = json.loads(b"".join(optuna_dashboard.wsgi(storage)(request, lambda *_: None)))
    assert len(served["trials"]) == 35


@pytest.mark.parametrize("name", ["what?.db", "100%41.db"])
def test_a_study_is_written_under_its_exact_name(tmp_path, name):
    rounds, params, _ = history(2)
    write_study(tmp_path / name, "run", rounds, np.ones(2), params, {})
    assert [path.name for path in tmp_path.iterdir()] == [name]
