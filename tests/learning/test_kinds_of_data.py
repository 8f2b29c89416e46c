"""Pools on which raw columns, a few components or the nearest borders are not enough."""

import numpy as np
import pytest
from learner_rig import blobs, first_of_each
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from autodal_mpi.errors import AutodalError
from autodal_mpi.model import solver


def wandering_shapes(rows=600, length=80):
    """One of three short shapes, anywhere in the row."""
    rng, truth = np.random.default_rng(0), np.arange(rows) % 3
    shapes = np.array([[0, 1, 2, 3, 4, 0, 0], [0, 0, 4, 3, 2, 1, 0], [0, 3, 3, 0, 3, 3, 0]])
    signals = rng.normal(0, 0.3, (rows, length))
    signals[np.arange(rows)[:, None], rng.integers(length - 7, size=(rows, 1)) + np.arange(7)] += shapes[truth]
    return signals.astype(np.float32), truth


@pytest.mark.parametrize("channels", [1, 3])
def test_the_search_finds_features_that_do_not_care_where(rig, channels):
    signals, truth = wandering_shapes()
    rows = signals if channels == 1 else np.stack([signals, signals * 100, -signals], axis=2)
    run, raw = rig(rows, truth, evaluations=None), rig(rows, truth, overrides={"features": "raw"})
    assert run.fit(range(30)).best["features"] != "raw" and raw.fit(range(30)).best["features"] == "raw"
    assert run.accuracy() > 0.9 > 0.75 > raw.accuracy()
    assert np.mean(run.predict(run.features).classes == truth) > 0.9


def test_edges_beat_pixels_and_shuffled_pixels_are_a_table(rig):
    pixels, truth = load_digits(return_X_y=True)
    errors = {}
    for name, rows in {"images": pixels, "shuffled": np.random.default_rng(0).permutation(pixels, axis=1)}.items():
        run = rig(rows, truth)
        features = run.fit(range(60)).best["features"]
        errors[features, name] = 1 - run.accuracy()
    assert errors["edges", "images"] < errors["raw", "shuffled"] < 0.2


def test_many_classes_get_as_many_components(rig):
    features, truth = blobs([25] * 60, columns=256, spread=0.3)
    run, labelled = rig(features, truth, evaluations=1), first_of_each(truth, 5)
    run.fit(labelled)
    peer = LogisticRegression().fit(features[labelled], truth[labelled])
    assert run.accuracy() >= np.delete(peer.predict(features) == truth, labelled).mean()


def with_rare_rows(seed, others, rare=20, shift=6):
    features = np.random.default_rng(seed).normal(size=(8000, 10)).astype(np.float32)
    truth = 1 + (features[:, 5] > 0) * (others - 1)
    features[:rare, :3], truth[:rare] = features[:rare, :3] + shift, 0
    return features, truth


@pytest.mark.parametrize(("seed", "others"), [(0, 1), (1, 2), (2, 2)])
def test_a_remote_rare_class_is_found(rig, seed, others):
    run = rig(*with_rare_rows(seed, others), seed=seed, evaluations=1)
    found = run.campaign(3, 10).classes
    assert np.mean(found[:20] == 0) >= 0.9 and np.count_nonzero(found[20:] == 0) < 8


def test_a_few_labels_of_a_rare_class_rank_its_other_rows(rig):
    areas = []
    for seed in range(3):
        features, truth = with_rare_rows(seed, 1, rare=60, shift=2)
        run, labelled = rig(features, truth, evaluations=1), np.r_[:3, 100:200]
        run.fit(labelled)
        peers = [
            each.fit(features[labelled], truth[labelled])
            for each in (RandomForestClassifier(random_state=0), LogisticRegression())
        ]
        chances = [run.predictions().probability, *(peer.predict_proba(features) for peer in peers)]
        areas.append([average_precision_score(truth[3:] == 0, each[3:, 0]) for each in chances])
    ours, *theirs = np.mean(areas, axis=0)
    assert ours > 0.95 * max(theirs)


@pytest.mark.parametrize("known", [1, 2])
@pytest.mark.parametrize("labels", [5, 30])
def test_rows_of_classes_that_no_label_has_shown_are_unsure(rig, known, labels):
    features, truth = blobs([150] * 4, columns=6)
    run = rig(features, truth)
    run.fit(first_of_each(truth[: 150 * known], labels))
    for found in (run.predictions(), run.predict(features)):
        confidence = found.probability.max(axis=1)
        assert confidence[truth >= known].mean() < 0.4
        assert np.median(confidence[truth < known]) > 0.9 if known > 1 else confidence[labels:].max() <= 0.5


@pytest.mark.parametrize("seed", range(3))
def test_with_every_class_labelled_probabilities_sum_to_one(rig, seed):
    run = rig(*blobs([150] * 4, columns=6, spread=4, seed=seed), seed=seed)
    np.testing.assert_allclose(run.campaign(3, 10).probability.sum(axis=1), 1, atol=1e-4)


def test_spreading_that_does_not_converge_is_an_error(rig, method, monkeypatch):
    monkeypatch.setattr(solver, "MOST_ITERATIONS", 2)
    with pytest.raises(AutodalError, match="did not converge"):
        rig(*blobs([100] * 2), method=method).fit([0, 100])


def test_a_second_label_goes_to_a_common_class_and_not_to_a_remote_group(rig):
    features, truth = blobs([400, 400, 12])
    features[truth == 2] += 40
    run = rig(features, truth, evaluations=1)
    run.fit([0])
    assert truth[run.select(1)] == [1]


def test_the_search_does_not_score_features_that_would_not_repay_a_new_graph(rig):
    signals, truth = wandering_shapes(3200, 40)
    run = rig(signals, truth, evaluations=None)
    first, later = run.fit(range(20)), run.fit(range(20, 40))
    assert len({each.params["features"] for each in first.evaluations if each.terms["slices"]}) > 1
    assert {each.params["features"] for each in later.evaluations if each.terms["slices"]} == {first.best["features"]}
    assert any(not each.terms["slices"] for each in later.evaluations)
