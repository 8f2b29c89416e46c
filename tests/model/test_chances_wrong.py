import numpy as np
import pytest
from scipy.special import softmax

from autodal_mpi.model.doubts import chances_wrong


def labelled(count, classes, clarity, rate, seed):
    """True probabilities, labels that are drawn from them and then spoilt at this rate, and which are spoilt."""
    rng = np.random.default_rng(seed)
    probability = softmax(clarity * rng.normal(size=(count, classes)), axis=1)
    truth = (probability.cumsum(axis=1) < rng.random((count, 1))).sum(axis=1)
    wrong = rng.random(count) < rate
    return probability, (truth + wrong * rng.integers(1, classes, count)) % classes, wrong


@pytest.mark.parametrize("classes", [2, 3, 10])
@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2])
def test_doubts_are_bayes_rule_at_the_true_rate_although_the_model_is_timid(classes, rate):
    probability, labels, _ = labelled(2000, classes, 6, rate, seed=classes)
    own = probability[np.arange(len(labels)), labels]
    slipped = rate / (classes - 1) * (1 - own)
    doubt = chances_wrong(softmax(np.log(probability) / 2, axis=1), labels, 0)
    assert np.abs(doubt - slipped / (slipped + (1 - rate) * own)).mean() < 0.02


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("clarity", [0.3, 1, 3])
def test_hard_labels_that_are_right_are_not_listed(classes, clarity):
    probability, labels, _ = labelled(400, classes, clarity, 0, seed=0)
    assert np.mean(probability.argmax(axis=1) != labels) > 0.08
    assert np.mean(chances_wrong(probability, labels, 1) > 0.5) < 0.03


@pytest.mark.parametrize("chosen_share", [0, 1])
def test_a_rare_class_that_the_model_cannot_tell_apart_is_not_listed(chosen_share):
    labels = (np.arange(300) < 31).astype(int)
    rare = np.random.default_rng(0).beta(2, 30, 300)
    assert not np.any(chances_wrong(np.column_stack([1 - rare, rare]), labels, chosen_share) > 0.5)


@pytest.mark.parametrize("count", [12, 40, 300, 2000])
@pytest.mark.parametrize("classes", [2, 4])
def test_one_plainly_wrong_label_is_listed_alone(count, classes):
    labels = np.arange(count) % classes
    probability = softmax(
        4 * np.eye(classes)[labels] + np.random.default_rng(0).normal(0, 0.4, (count, classes)), axis=1
    )
    labels[0] = 1
    assert np.flatnonzero(chances_wrong(probability, labels, 1) > 0.5).tolist() == [0]
