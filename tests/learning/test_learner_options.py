import numpy as np
import pytest
from learner_rig import SOUND, blobs, first_of_each
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score

from autodal_mpi.errors import InputError
from autodal_mpi.model.members.catalogue import MEMBERS

FEATURES, TRUTH = blobs([70] * 3)
COSINE = {"distance": "cosine", "members": "discriminant,linear"}  # trees read the columns as they are
VALUES = {
    "auto": {
        "scaling": ["none", "standard", "minmax", "rank"],
        "distance": ["cosine"],
        "dimensions": [2, 256],
        "kernel": ["rbf"],
        "k": [1, 100],
        "width": [0.01, 100],
        "mu": [1e-4, 100],
        "gamma": [0, 1000],
    },
    "paper": {"kernel": ["rbf"], "k": [1, 100], "sigma": [1e-9, 1e12], "mu": [0, 1000], "h": [1, 25]},
}


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [(method, name, value) for method in VALUES for name in VALUES[method] for value in VALUES[method][name]],
)
def test_set_fixes_a_hyperparameter(rig, method, name, value):
    run = rig(FEATURES, TRUTH, method=method, overrides={name: str(value)})
    fit = run.fit(first_of_each(TRUTH, 5))
    assert {fit.best[name], *(evaluation.params[name] for evaluation in fit.evaluations)} == {value}
    assert run.accuracy() > 0.9 or method == "paper"
    run.predict(FEATURES[:5])


def test_set_bounds_a_hyperparameter(rig, method):
    run = rig(FEATURES, TRUTH, method=method, overrides={"k": "30:40", "mu": "0.5:2"}, evaluations=12)
    tried = [evaluation.params for evaluation in run.fit(first_of_each(TRUTH, 5)).evaluations]
    assert all(30 <= params["k"] <= 40 and 0.5 <= params["mu"] <= 2 for params in tried)
    assert len({params["k"] for params in tried}) > 1


@pytest.mark.parametrize("members", ["spreading", *sorted(MEMBERS.built_in.keys() - {"process"}), "+neural"])
def test_members(rig, members):
    run = rig(FEATURES, TRUTH, overrides={"members": members}, evaluations=2)
    run.fit([0, 70])
    best = run.fit([1, 2, 71, 72, 140, 141, 142]).best
    weighed = {name.removeprefix("weight_") for name in best if name.startswith("weight_")}
    assert weighed > {"neural", "forest"} if members == "+neural" else weighed == {"spreading", members}
    assert ("depth" in best) == ("neural" in members)
    assert run.accuracy() > 0.95


@pytest.mark.parametrize(
    "wrong",
    [{"method": "x"}, {"query": "x"}, {"metric": "x"}, {"search": "x"}, {"seed": -1}, {"shards": 0}]
    + [{"overrides": {name: text}} for name, text in [("members", "x"), ("k", "0"), ("sigma", "1"), ("mu", "nan")]],
    ids=str,
)
def test_wrong_settings_are_refused(rig, wrong):
    with pytest.raises(InputError):
        rig(FEATURES, TRUTH, **wrong)


@pytest.mark.parametrize("metric", ["error", "balanced"])
@pytest.mark.parametrize("query", ["cover", "paper", "margin", "entropy", "random"])
def test_each_query_under_each_metric(rig, method, query, metric):
    run = rig(FEATURES, TRUTH, method=method, query=query, metric=metric, overrides=SOUND[method], shards=2)
    run.campaign(2, 15)
    assert run.accuracy() > 0.9


def test_the_balanced_metric_recalls_more_of_a_rare_class(rig):
    features, truth = blobs([1900, 100], spread=1.7)
    scores = {}
    for metric in ("error", "balanced"):
        run = rig(features, truth, metric=metric)
        run.fit(range(0, 2000, 8))
        scores[metric] = balanced_accuracy_score(truth, run.predictions().classes)
    assert scores["balanced"] > max(scores["error"], 0.8)


def test_cosine_ignores_the_lengths_of_rows(rig):
    lengths = np.exp2(np.random.default_rng(0).integers(-8, 9, (len(TRUTH), 1))).astype(np.float32)
    plain, stretched = (rig(each, TRUTH, overrides=COSINE) for each in (FEATURES, FEATURES * lengths))
    assert np.array_equal(plain.campaign(2, 10).probability, stretched.campaign(2, 10).probability)
    assert np.array_equal(plain.rows, stretched.rows)


def test_cosine_ignores_the_lengths_of_new_rows(rig):
    run = rig(FEATURES, TRUTH, overrides=COSINE)
    run.fit(first_of_each(TRUTH, 5))
    np.testing.assert_allclose(run.predict(FEATURES * 64).probability, run.predict(FEATURES).probability, atol=1e-3)


def test_new_rows_are_predicted_about_as_well_as_the_pool(rig, method):
    features, truth = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(truth))
    features, truth = features[order].astype(np.float32), truth[order]
    run = rig(features[:1100], truth[:1100], method=method, overrides={"paper": SOUND["paper"]}.get(method, {}))
    run.fit(range(150))
    assert run.pool.columns == features.shape[1]
    assert np.mean(run.predict(features[1100:]).classes == truth[1100:]) > run.accuracy() - 0.02 > 0.88


def test_far_rows_get_low_confidence(rig, method):
    run = rig(FEATURES, TRUTH, method=method, overrides=SOUND[method])
    run.fit(first_of_each(TRUTH, 8))
    assert np.median(run.predict(blobs([70] * 3, seed=1)[0]).probability.max(axis=1)) > 0.9
    assert run.predict([[500, 0, 0, 0], [0, 0, 0, -1e4], [1e30] * 4]).probability.max() < 0.45


def test_a_fit_can_be_repeated_from_its_state_by_a_new_learner(rig, method):
    first, second = (rig(*blobs([70] * 3, spread=3), method=method, shards=3) for _ in range(2))
    expected = first.campaign(3, 8)
    second.state, second.round = first.state, first.round
    assert not second.fit(first.rows, (8, 8), search=False, everywhere=False).evaluations
    assert np.array_equal(second.select(8), first.select(8))
    assert np.array_equal(second.predictions().probability, expected.probability)
