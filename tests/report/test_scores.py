import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier

from autodal_mpi.report.scores import ClassScorer, score_text
from autodal_mpi.storage.run import Predictions


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(5))
def test_scores_counted_in_blocks_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    truth = random.choice(["", "a", "b", "never predicted"], 500, p=[0.1, 0.6, 0.2, 0.1]).astype(object)
    classes, codes = ["a", "b", "never true"], random.integers(3, size=500)
    predicted = np.array(classes, object)[codes]
    confidence, groups = random.random(500).round(2), random.choice(["g2", "g10"], 500)
    scorer, spelt = ClassScorer(classes), np.where(random.random(500) < 0.5, truth, list(map(str.upper, truth)))
    for block in np.split(np.arange(500), np.sort(random.integers(500, size=4))):
        scorer.add(
            spelt[block].tolist(),
            Predictions(codes[block], np.tile(confidence[block, None], 3), block < 0),
            groups[block].tolist(),
        )

    score = json.loads(json.dumps(scorer.result({name: name.lower() for name in spelt}, "site"), allow_nan=False))

    known = truth != ""
    assert [each["name"] for each in score["groups"]] == ["g2", "g10"] and score["unlabelled"] == np.sum(~known)
    for found, rows in [(score, known), *((each, known & (groups == each["name"])) for each in score["groups"])]:
        pair, names = (truth[rows], predicted[rows]), [each["name"] for each in found["classes"]]
        assert found["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
        assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*pair))
        assert found["baseline"]["accuracy"] == DummyClassifier().fit(rows[rows], pair[0]).score(rows[rows], pair[0])
        precision, recall, _, size = metrics.precision_recall_fscore_support(*pair, labels=names, zero_division=np.nan)
        table = np.array([[each[key] for each in found["classes"]] for key in ("precision", "recall", "rows")], float)
        np.testing.assert_allclose(table, [precision, recall, size])
    accuracy, mean = calibration_curve((truth == predicted)[known], confidence[known], n_bins=10)
    bins = score["calibration"]["bins"]
    np.testing.assert_allclose([[each["accuracy"], each["confidence"]] for each in bins], np.c_[accuracy, mean])
    gap = np.average(abs(accuracy - mean), weights=[each["rows"] for each in bins])
    assert score["calibration"]["error"] == pytest.approx(gap)
    assert f"Accuracy  {score['accuracy']:.1%}" in score_text(score | {"warnings": []})
