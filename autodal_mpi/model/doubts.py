"""How likely each label is to be wrong.

A label is taken to be its row's true class, except that at some unknown rate it is any other class. A row that the
model finds hard then explains its own label.
"""

import numpy as np
from scipy.special import softmax

from autodal_mpi.model.labels import one_hot

RATES = np.array([0.003, 0.01, 0.025, 0.05, 0.1, 0.15, 0.22, 0.3])  # of wrong labels
# A model that has learnt from wrong labels makes them look like overlapping classes, so the prior leans the other way.
RATE_PRIOR = np.array([1, 1, 1, 7, 50, 25, 1, 0.1])
POWERS = np.array([0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8])  # of the probabilities: such a model is also too timid
USUAL_POWER, POWER_SPREAD = 1.2, 0.9  # of a log-normal prior
STEPS = 15
PRIOR_LABELS = 1.0  # hold each class's factor near 1
WRONG_PER_RANKED, WRONG_PER_PREDICTED = 2, 4


def chances_wrong(held_out: np.ndarray, classes: np.ndarray, chosen_share: float) -> np.ndarray:
    """`held_out` has each label's probabilities by a fit that did not see it: labels x classes."""
    logarithms = np.log(np.maximum(held_out, 1e-6))
    fits = [_explained(softmax(power * logarithms, axis=1), classes) for power in POWERS]
    evidence, chances = (np.array(each) for each in zip(*fits, strict=True))
    evidence += np.log(RATE_PRIOR) - np.square(np.log(POWERS / USUAL_POWER)[:, None] / POWER_SPREAD) / 2
    chances = np.tensordot(softmax(evidence), chances).clip(0, 1)
    expected = np.bincount(classes, chances, held_out.shape[1]) + 1e-9
    return chances * np.minimum(_most_wrong(held_out, classes, chosen_share) / expected, 1)[classes]


def _most_wrong(held_out: np.ndarray, classes: np.ndarray, chosen_share: float) -> np.ndarray:
    """How many labels of each class may be wrong, by how many of them the model recognises.

    Otherwise a class that it cannot learn would pass for slips. A random label is recognised if it ranks among its
    class's likeliest. Queries ask about those very rows, so a chosen one has to be predicted.
    """
    members = one_hot(classes, held_out.shape[1])
    counts, ranks = members.sum(axis=0), np.argsort(-held_out, axis=0, kind="stable").argsort(axis=0)
    ranked = np.maximum((members * (ranks < counts)).sum(axis=0) - counts**2 / len(classes), 0)
    predicted = (held_out.argmax(axis=1) == classes) @ members
    return (1 - chosen_share) * WRONG_PER_RANKED * ranked + chosen_share * WRONG_PER_PREDICTED * predicted


def _explained(probability: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each rate: the labels' log likelihood, and their chances of being wrong.

    Each class's probabilities get a factor, fitted by expectation-maximisation.
    """
    count, rates = probability.shape[1], RATES[:, None]
    own, slip = probability[np.arange(len(classes)), classes], rates / (count - 1)
    factors = np.ones((len(RATES), count))
    for _ in range(STEPS):
        totals = factors @ probability.T
        true = factors[:, classes] * own / totals
        likelihood = (1 - rates) * true + slip * (1 - true)
        surplus = (1 - rates - slip) * true / likelihood
        found = factors * ((slip / likelihood / totals) @ probability)
        found += [np.bincount(classes, line, count) for line in surplus]
        factors *= (found + PRIOR_LABELS) / (factors * ((1 / totals) @ probability) + PRIOR_LABELS * factors)
    return np.log(likelihood).sum(axis=1), slip * (1 - true) / likelihood
