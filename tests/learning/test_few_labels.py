"""The start of a campaign, under both methods."""

import numpy as np
import pytest
from learner_rig import SOUND, blobs, first_of_each
from numpy.testing import assert_allclose


def test_no_labels(rig, method):
    run = rig(*blobs([60] * 3), method=method, shards=2)
    run.fit()
    found = run.predictions()
    assert found.unreached.all()
    assert_allclose(found.probability, 1 / 3)
    assert len(set(run.truth[run.select(20)])) == 3
    assert run.learner.model() is None


def test_one_class_so_far(rig, method):
    run = rig(*blobs([60] * 3), method=method, shards=2)
    run.fit([70, 71, 72])
    assert (run.predictions().classes == 1).all()
    assert set(run.truth[run.select(10)]) >= {0, 2}


def test_a_class_that_appears_late(rig, method):
    run = rig(*blobs([80] * 3), method=method, overrides=SOUND[method])
    run.fit([*range(80, 110), *range(160, 190)])
    assert not run.predictions().probability[:, 0].any()
    run.fit([0, 1])
    assert run.accuracy() > 0.95


@pytest.mark.parametrize("shards", [1, 3])
def test_a_component_without_labels_is_flagged_and_asked_about(rig, method, shards):
    features, truth = blobs([400, 400, 150], spread=40)
    fixed = {"auto": {"scaling": "none"}, "paper": SOUND["paper"]}[method]
    run = rig(features, truth, method=method, shards=shards, overrides=fixed)
    run.fit([*range(4), *range(400, 408)])
    assert np.array_equal(run.predictions().unreached, truth == 2)
    assert 2 in truth[run.select(4)]
    assert run.predict(features[[10, -1]]).unreached.tolist() == [False, True]


@pytest.mark.parametrize("most", [0, 1])
def test_spreading_alone_gives_an_unreached_component_the_commoner_class(rig, method, most):
    features, truth = blobs([100, 100, 100], spread=40)
    fixed = {"auto": {"scaling": "none", "members": "spreading"}, "paper": SOUND["paper"]}[method]
    run = rig(features, truth, method=method, overrides=fixed)
    run.fit([*first_of_each(truth[:200], 5), 100 * most + 50])
    found = run.predictions()
    assert (found.classes[200:] == most).all()
    assert found.probability[200:].max() < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_the_cold_start_finds_small_clusters(rig, seed):
    run = rig(*blobs([3000, 1500, 400, 100, 50], columns=8, spread=12, seed=seed), seed=seed, shards=2)
    run.campaign(3, 10)
    assert len(set(run.truth[run.rows])) == 5


def test_a_wrong_label_is_doubted_most(rig, method):
    features, truth = blobs([100, 100])
    truth[3] = 1
    run = rig(features, truth, method=method, overrides=SOUND[method], shards=2)
    run.fit([*range(20), *range(100, 120)])
    doubt, suggested = run.learner.doubts()
    assert (doubt.argmax(), suggested[3]) == (3, 0)
