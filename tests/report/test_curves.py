import numpy as np
import pytest
from sklearn import metrics

from autodal_mpi.report.curves import Tally
from autodal_mpi.storage.run import Predictions


def block(probability):
    probability = np.asarray(probability, np.float32)
    return Predictions(probability.argmax(axis=1), probability, np.zeros(len(probability), bool))


@pytest.mark.parametrize("sharpness", [0.5, 3])
def test_streamed_counts_match_scikit_learn(sharpness):
    random = np.random.default_rng(1)
    true = random.choice(4, 5000, p=[0.8, 0.15, 0.04, 0.01])
    scores = np.exp(sharpness * (random.normal(size=(5000, 4)) + 1.5 * np.eye(4)[true]))
    probability = block(scores / scores.sum(axis=1, keepdims=True)).probability
    codes = np.where(np.arange(5000) % 10, 3 - true, -1)  # the pool lists the classes in another order
    tally = Tally(list("abcd"), list("dcba"))
    for rows in np.array_split(np.arange(5000), 7):
        tally.add(codes[rows], block(probability[rows]))
    result, true, probability = tally.result(), true[codes >= 0], probability[codes >= 0]

    assert result["classes"].tolist() == list("abcd")
    assert (result["confusion"] == metrics.confusion_matrix(true, probability.argmax(axis=1))).all()
    for index in range(4):
        area = metrics.average_precision_score(true == index, probability[:, index])
        assert result["average_precision"][index] == pytest.approx(area, abs=0.003)
        precision, recall, _ = metrics.precision_recall_curve(true == index, probability[:, index])
        first_reaching = [precision[recall >= max(level, 1e-9)][-1] for level in result["recall"]]
        assert np.abs(result["precision"][index] - first_reaching).mean() < 0.003


def test_a_class_never_met_is_always_missed_and_one_with_no_rows_has_no_curve():
    tally = Tally(["a", "unused"], ["a", "rare"])
    tally.add(np.array([0, 0, 0, 1]), block([[1, 0]] * 4))
    result = tally.result()
    assert result["classes"].tolist() == ["a", "unused", "rare"]
    assert result["confusion"].tolist() == [[3, 0, 0], [0, 0, 0], [1, 0, 0]]
    np.testing.assert_array_equal(result["average_precision"], [0.75, np.nan, 0.25])


def test_nothing_is_counted_before_the_first_label():
    tally = Tally([], ["a"])
    tally.add(np.zeros(3, int), Predictions(np.full(3, -1), np.zeros((3, 0), np.float32), np.ones(3, bool)))
    assert tally.result() == {}
