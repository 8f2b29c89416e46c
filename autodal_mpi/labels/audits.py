"""Measuring the predictions' accuracy on a random sample, which labels chosen by the model cannot do.

The population is every row whose label nobody has given, less the skipped and failed ones.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Audit, Predictions, Questions, Run

RISK = 0.05
_STREAM = 0xA0D17  # keeps the sample independent of every other draw from the run's seed


def start_audit(run: Run, pool: Pool, blocks: Iterable[Predictions], size: int, per_class: bool) -> None:
    """Make a sample of the stored predictions, `blocks`, the pending batch, unless the same audit is waiting."""
    if size < 1:
        raise InputError("--size must be at least 1")
    if "audit" in run.waiting.source:
        last = run.audits[-1]
        if (per_class, min(size, sum(last.population.values()))) == (last.per_class, len(last.rows)):
            return
    predicted = np.concatenate([block.classes for block in blocks])
    if predicted.max() < 0:
        raise InputError("there is nothing to audit yet: no class is known")
    predicted[run.excluded] = predicted[run.labels.row[run.labels.source != "self"]] = -1
    counts = np.bincount(predicted + 1, minlength=len(run.classes) + 1)[1:]
    if not counts.any():
        raise InputError("there is nothing to audit: every row has been labelled or skipped")

    random = np.random.default_rng([run.settings.seed, _STREAM, len(run.audits)])
    if per_class:
        strata = [(predicted == index, share) for index, share in enumerate(_even_shares(size, counts)) if share]
    else:
        strata = [(predicted >= 0, min(size, counts.sum()))]
    drawn = [random.choice(np.flatnonzero(members), share, replace=False) for members, share in strata]
    rows = random.permutation(np.concatenate(drawn))  # in class order, the list would give the guesses away

    assert run.predicted is not None
    population = {name: int(count) for name, count in zip(run.classes, counts, strict=True) if count}
    names = run.names(predicted[rows]).tolist()
    run.ask(Questions.in_pool(pool, rows, round=run.predicted.round, source="audit"))
    run.audits.append(Audit(run.predicted.round, len(run.history), per_class, population, rows.tolist(), names))
    score_audits(run)


def score_audits(run: Run) -> None:
    """Bring each audit's result up to date with the answers so far, corrections included."""
    for audit in run.audits:
        slots = run.labels.find(audit.rows)
        labels = run.labels[slots[slots >= 0]]
        truth = np.full(len(slots), "", object)
        truth[slots >= 0] = np.where(labels.source == "self", "", run.names(labels.class_))
        predicted = np.array(audit.predicted, object)
        audit.result = _estimate(predicted, truth, sum(audit.population.values()), RISK) | {"classes": {}}
        if audit.per_class:
            audit.result |= _stratified(predicted, truth, audit.population)


def _even_shares(size: int, counts: np.ndarray) -> np.ndarray:
    """Split `size` evenly over the classes. What a small class cannot use goes to the others."""
    present = np.flatnonzero(counts)
    if size < len(present):
        raise InputError(f"--per-class needs a --size of at least {len(present)}, one row for each predicted class")
    shares = np.zeros_like(counts)
    for done, index in enumerate(present[np.argsort(counts[present], kind="stable")]):
        shares[index] = min(counts[index], (size - shares.sum()) // (len(present) - done))
    return shares


def _stratified(predicted: np.ndarray, truth: np.ndarray, population: dict[str, int]) -> dict[str, Any]:
    def by_class(risk: float) -> dict[str, dict[str, Any]]:
        return {
            name: _estimate(predicted[predicted == name], truth[predicted == name], count, risk)
            for name, count in population.items()
        }

    # Bonferroni: these intervals all hold at once with probability 1 - RISK, so their weighted sum does too.
    joint = by_class(RISK / len(population)).values()
    overall: dict[str, Any] = {"classes": by_class(RISK)}
    for figure in ("accuracy", "low", "high"):
        values = [each[figure] for each in joint]
        overall[figure] = None if None in values else float(np.average(values, weights=list(population.values())))
    return overall


def _estimate(predicted: np.ndarray, truth: np.ndarray, population: int, risk: float) -> dict[str, Any]:
    """A Clopper-Pearson interval, narrowed only by what the sample proves of a small population.

    People leave out the hard rows, so a row with no answer counts as wrong for the lower end and right for the upper.
    """
    from scipy.special import betaincinv

    def lower_bound(successes: int) -> float:
        exact = float(betaincinv(successes, size - successes + 1, risk / 2)) if successes else 0.0
        return max(exact, successes / population)

    size, answered, correct = len(truth), int(np.sum(truth != "")), int(np.sum(truth == predicted))
    wrong = answered - correct
    low = lower_bound(correct)
    return {
        "population": population,
        "size": size,
        "answered": answered,
        "correct": correct,
        "accuracy": correct / answered if answered else None,
        "low": low,
        "high": low if answered == population else 1 - lower_bound(wrong),
    }
