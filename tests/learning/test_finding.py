import numpy as np
import pytest
import small_campaign
from learner_rig import blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score

from autodal_mpi import api
from autodal_mpi.learner.records import LabelledRows
from autodal_mpi.model.fitted import model_from_arrays
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import to_arrays


def haystack(seed, rows=1500, needles=30):
    """The first rows are moved in two of twelve columns."""
    features = np.random.default_rng(seed).normal(size=(rows, 12)).astype(np.float32)
    features[:needles, :2] += 2.2
    return features, (np.arange(rows) < needles).astype(int)


def seek(run, rows, sought):
    run.rows = rows
    known = LabelledRows(rows, run.truth[rows], np.zeros(len(rows), bool), run.truth.max() + 1, sought=sought)
    run.learner.fit(known, 1, run.state, (1, 30))


def test_a_few_labels_rank_the_class_far_better_than_a_forest(rig):
    ours = theirs = 0
    for seed in range(3):
        features, truth = haystack(seed)
        known = np.r_[0:2, 100:110]
        others, run = np.setdiff1d(np.arange(len(truth)), known), rig(features, truth, find="1")
        seek(run, known, 1)
        forest = RandomForestClassifier(50, random_state=0).fit(features[known], truth[known])
        ours += average_precision_score(truth[others], run.predictions().probability[others, 1])
        theirs += average_precision_score(truth[others], forest.predict_proba(features[others])[:, 1])
    assert ours > 1.2 * theirs


def test_exported_probabilities_rank_as_the_queries_do_despite_outliers_and_other_classes(rig):
    features, truth = blobs([500, 500, 30], spread=3)
    features[:5] *= -1e6
    run = rig(features, truth, find="2", shards=2)
    seek(run, known := np.r_[10:20, 500:510, 1000:1003], 2)
    probability = run.predictions().probability
    assert np.mean(probability.argmax(axis=1) == truth) > 0.9
    probability[known] = 0
    # A remote group of rows may take a place or two.
    assert len(set(run.select(20)) & set(np.argsort(-probability[:, 2])[:20])) >= 18


def test_a_stored_model_ranks_new_rows(rig):
    run, (new, truth) = rig(*haystack(0), find="1"), haystack(1)
    seek(run, np.r_[0:8, 100:130], 1)
    stored = model_from_arrays(to_arrays(model := run.learner.model())).predict(Inputs(new)).probability
    assert np.array_equal(stored, model.predict(Inputs(new)).probability)
    assert average_precision_score(truth, stored[:, 1]) > 0.4


@pytest.mark.parametrize("seed", range(3))
def test_without_labels_a_thinly_settled_place_is_asked_about(rig, seed):
    """It lies between the crowds, so it is not far from anything."""
    rng = np.random.default_rng(seed)
    corners = np.array([[-4, -4], [-4, 4], [4, -4], [4, 4]])
    features = np.vstack([rng.normal(size=(10, 2)) * 0.8, corners.repeat(500, 0) + 0.7 * rng.normal(size=(2000, 2))])
    run = rig(features.astype(np.float32), np.arange(len(features)) < 10, find="1")
    run.fit()
    assert run.truth[run.select(5)].any()


@pytest.mark.parametrize("rows", [2, 3, 9])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_tiny_or_constant_pool_is_searched_to_its_end(tmp_path, rows, spread):
    features, labels = spread * np.random.default_rng(0).normal(size=(rows, 2)), ["yes"] + ["no"] * (rows - 1)
    options = {"budget": rows, "batch": 2, "find": "yes", "evaluations": 1, "quiet": True}
    api.run(features, run := tmp_path / "run.h5", oracle=lambda batch: [labels[row] for row in batch.rows], **options)
    assert api.export(run, what="ranked")["label"].tolist() == labels


def test_ranks_and_a_pause_change_nothing(autodal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    features, truth = haystack(0, needles=100)
    np.savez("data.npz", X=features, y=truth)
    api.simulate("data.npz", "alone.h5", budget=30, batch=10, find=1, shards=3, evaluations=2, quiet=True)
    api.resume("alone.h5", budget=60, quiet=True)
    options = "--budget", 60, "--batch", 10, "--find", 1, "--shards", 3, "--evaluations", 2
    autodal("simulate", "data.npz", "-o", "ranks.h5", *options, ranks=2)
    alone, ranks = small_campaign.bits("alone.h5"), small_campaign.bits("ranks.h5")
    assert all(alone[name] == ranks[name] for name in ("labels/row", "predictions/probability"))
    assert truth[np.frombuffer(alone["labels/row"], np.int64)].sum() > 20
