from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom
from small_runs import ask, asking

from autodal_mpi.campaign.auditing import start_audit
from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.settings import Settings
from autodal_mpi.storage.run import Predicted

POOL = SimpleNamespace(
    columns=1,
    schema=SimpleNamespace(digested=[]),
    ids=lambda rows: rows.astype(str),
    features_at=lambda rows: rows[:, None],
)
NAMES = np.array(["a", "b", "c"])


def predicting(predicted, seed=0):
    run = asking([], len(predicted))
    run.settings, run.classes, run.predicted = Settings(seed=seed), NAMES.tolist(), Predicted(2, 0, {}, 0)
    return run


def draw(run, predicted, size, per_class=False):
    start_audit(run, POOL, [SimpleNamespace(classes=np.array(predicted, np.int32))], size, per_class)
    return run.pending.row


def answer(run, rows, truth):
    record_answers(run, dict(zip(rows, NAMES[truth[rows]], strict=True)))
    return run.audits[-1].result


@pytest.mark.parametrize("correct", [0, 1, 17, 39, 40])
def test_the_interval_is_clopper_pearson(correct):
    predicted = np.zeros(100_000, int)
    run, truth = predicting(predicted), np.ones_like(predicted)
    rows = draw(run, predicted, 40)
    truth[rows[:correct]] = 0
    result = answer(run, rows, truth)
    assert (result["low"], result["high"]) == pytest.approx(tuple(binomtest(correct, 40).proportion_ci()))
    assert (result["accuracy"], run.spent, set(run.labels.source)) == (correct / 40, 0, {"audit"})


@pytest.mark.parametrize(("population", "size"), [(12, 12), (30, 25), (50, 3), (500, 20)])
def test_it_covers_every_possible_accuracy_of_a_small_pool(population, size):
    predicted, ends = np.zeros(population, int), []
    for correct in range(size + 1):
        run, truth = predicting(predicted), np.ones(population, int)
        rows = draw(run, predicted, size)
        truth[rows[:correct]] = 0
        result = answer(run, rows, truth)
        ends.append((result["low"] - 1e-12, result["high"] + 1e-12))
    low, high = np.array(ends).T
    right = np.arange(population + 1)[:, None]
    chance = hypergeom.pmf(np.arange(size + 1), population, right, size)
    assert (chance * (low <= right / population) * (right / population <= high)).sum(axis=1).min() >= 0.95


@pytest.mark.parametrize("shirking", [False, True])
@pytest.mark.parametrize("per_class", [False, True])
def test_simulated_audits_cover(per_class, shirking):
    """The shirking labeller leaves most of the model's mistakes unanswered."""
    random = np.random.default_rng(0)
    predicted = random.choice(3, 3000, p=[0.9, 0.08, 0.02])
    wrong = random.random(3000) < np.array([0.1, 0.3, 0.6])[predicted]
    truth, covered = (predicted + wrong) % 3, []
    targets = [1 - wrong.mean(), *(1 - wrong[predicted == index].mean() for index in range(3))]
    for seed in range(400):
        run = predicting(predicted, seed)
        rows = draw(run, predicted, 90, per_class)
        result = answer(run, rows[~(shirking & wrong[rows] & (random.random(90) < 0.8))], truth)
        parts = [result, *result["classes"].values()]
        covered.append([part["low"] <= target <= part["high"] for part, target in zip(parts, targets, strict=False)])
    print("coverage", np.mean(covered, axis=0))
    assert np.shape(covered) == (400, 4 if per_class else 1)
    assert np.mean(covered, axis=0).min() >= 0.93  # 0.95 less two standard errors


def test_per_class_shares_evenly_and_weights_by_class_size():
    predicted = np.repeat([0, 1, 2], [900, 97, 3])
    run = predicting(predicted)
    rows = draw(run, predicted, 31, per_class=True)
    assert np.bincount(predicted[rows]).tolist() == [14, 14, 3]
    assert np.count_nonzero(np.diff(predicted[rows])) > 5
    assert set(run.pending.guess) == {""}
    result = answer(run, rows, np.zeros(1000, int))
    assert result["accuracy"] == pytest.approx(0.9)
    assert [result["classes"]["c"][end] for end in ("low", "high")] == [0, 0]
    with pytest.raises(InputError, match="at least 2"):
        draw(run, predicted, 1, per_class=True)


def test_only_the_models_own_labels_are_audited():
    predicted = np.zeros(5, int)
    run = predicting(predicted)
    ask(run, [0, 1, 2])
    run.pending.source[2] = "self"
    run.record(run.pending, ["a", "", "a"], "", "")
    assert sorted(draw(run, predicted, 100)) == sorted(run.waiting.row) == [2, 3, 4]
    draw(run, predicted, 100)
    (audit,) = run.audits
    assert (audit.result["accuracy"], audit.result["low"], audit.result["high"]) == (None, 0, 1)
    record_answers(run, {2: "a", 3: "b", 4: "skip"})
    assert [audit.result[name] for name in ("answered", "low", "high")] == pytest.approx([2, 1 / 3, 2 / 3])
    record_answers(run, {3: "a"})
    assert audit.result["correct"] == 2
    with pytest.raises(InputError, match="nothing to audit"):
        draw(run, predicted, 1)
