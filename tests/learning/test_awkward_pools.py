"""Degenerate and extreme inputs. The rig asserts distinct rows, full batches and valid probabilities throughout."""

import numpy as np
import pytest
from learner_rig import SOUND, blobs, first_of_each

from autodal_mpi.learner import gathering, labels, learner
from autodal_mpi.model import neighbours

FEATURES, TRUTH = blobs([40] * 3)


def with_cell(value):
    features = FEATURES.copy()
    features[5, 1], features[50, 2] = value, -value
    return features


AWKWARD = {
    "all rows equal": np.ones((120, 3), np.float32),
    "all zero": np.zeros((120, 3), np.float32),
    "three distinct rows": np.eye(3, dtype=np.float32)[TRUTH],
    "duplicates that disagree": np.tile(FEATURES[::10], (10, 1)),
    "constant columns": np.pad(FEATURES, [(0, 0), (2, 2)], constant_values=7),
    "one column": FEATURES[:, :1],
    "outliers": with_cell(1e12),
    "the largest values": with_cell(9e29),
    "huge": FEATURES * np.float32(1e28),
    "tiny": FEATURES * np.float32(1e-25),
    "mixed magnitudes": FEATURES * np.float32([1e-20, 1, 1e20, 1e5]),
}
UNLEARNABLE = ("all rows equal", "all zero", "duplicates that disagree", "one column")


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_features(rig, method, kind):
    run = rig(AWKWARD[kind], TRUTH, method=method, shards=2)
    run.fit([5, 50])
    run.campaign(2, 12)
    run.predict(np.concatenate([run.features[:8], np.full_like(run.features[:1], 9e29)]))
    assert np.isfinite(run.learner.overview().positions).all()
    assert np.isfinite(run.learner.doubts()[0]).all()
    if method == "auto" and kind not in UNLEARNABLE:
        assert run.accuracy() > 0.9


@pytest.mark.parametrize("kind", ["all rows equal", "three distinct rows", "the largest values", "huge"])
def test_awkward_features_in_the_approximate_search(rig, method, monkeypatch, kind):
    monkeypatch.setattr(neighbours, "EXACT_ROWS", 1000)
    run = rig(np.tile(AWKWARD[kind], (10, 1)), np.tile(TRUTH, 10), method=method, evaluations=1)
    run.fit([5, 50])
    assert len(run.campaign(1, 5).classes) == 1200


@pytest.mark.parametrize("scaling", ["none", "standard", "minmax", "rank"])
def test_an_outlier_beyond_the_sample_among_the_labels(rig, monkeypatch, scaling):
    monkeypatch.setattr(learner, "SAMPLE_ROWS", 60)
    wild, features = rig(FEATURES, TRUTH).pool.rows_in(115, 120), FEATURES.copy()
    features[wild] *= np.float32([[1e4], [1e9], [1e9], [1e28], [-1e28]])
    run = rig(features, TRUTH, overrides={"scaling": scaling})
    run.fit(np.union1d(first_of_each(TRUTH, 6), wild[:4]))
    assert run.accuracy() > 0.9


@pytest.mark.parametrize("shards", [1, 50])
@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_tiny_pools_and_a_budget_larger_than_them(rig, method, rows, shards):
    run = rig(FEATURES[:rows], np.arange(rows) % 3, method=method, shards=shards)
    run.campaign(5, 2)
    assert sorted(run.rows) == list(range(rows))
    run.predict(FEATURES[:3, : run.pool.columns])
    assert len(run.learner.doubts()[0]) == len(run.learner.overview().rows) == rows


def test_a_hundred_classes(rig, method):
    features, truth = blobs([12] * 100, columns=16, spread=4)
    run = rig(features, truth, method=method, overrides=SOUND[method], evaluations=2)
    run.fit(first_of_each(truth, 2))
    run.fit(run.select(30))
    assert run.accuracy() > 0.95


def test_two_thousand_columns(rig, method):
    features, truth = blobs([100] * 3, columns=3)
    rng = np.random.default_rng(0)
    wide = (features @ rng.normal(size=(3, 2000)) + rng.normal(size=(300, 2000))).astype(np.float32) / 45
    run = rig(wide, truth, method=method, overrides=SOUND[method], evaluations=2)
    run.campaign(1, 20)
    assert run.accuracy() > 0.95


def test_past_the_caps_on_labels_rare_classes_survive(rig, method, monkeypatch):
    monkeypatch.setattr(labels, "REPLICATED_LABELS", 120)
    features, truth = blobs([900, 900, 60])
    run = rig(features, truth, method=method, overrides=SOUND[method], shards=3)
    run.fit([*range(400), *range(900, 1300), *range(1800, 1806)])
    shared = run.learner.crew.worker.labels
    assert (len(shared.replicated), np.sum(shared.classes[shared.replicated] == 2)) == (120, 6)
    assert np.mean(run.predictions().classes[1806:] == 2) > 0.9
    assert run.accuracy() > 0.98
    assert np.nanmax(run.learner.doubts()[0]) <= 1
    run.select(10)


def test_batches_of_thousands(rig, method):
    run = rig(*blobs([2000] * 3), method=method, overrides=SOUND[method], shards=3, evaluations=1)
    run.fit([0, 2000, 4000], (2500, 2500))
    assert np.bincount(run.truth[run.select(2500, excluded=range(1, 100))]).min() > 100


def test_predictions_do_not_depend_on_the_size_of_their_blocks(rig, method, monkeypatch):
    run = rig(FEATURES, TRUTH, method=method, shards=3)
    whole = run.campaign(1, 12)
    monkeypatch.setattr(gathering, "RANGE_VALUES", 100)
    run.fit(batch=(12, 12), search=False)
    assert np.array_equal(run.predictions().probability, whole.probability)
