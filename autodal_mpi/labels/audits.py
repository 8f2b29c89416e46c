"""Measuring the predictions' accuracy on a random sample, which labels chosen by the model cannot do."""

from typing import Any

import numpy as np

from autodal_mpi.storage.row_features import blocks_of
from autodal_mpi.storage.run import Audit, Run

RISK = 0.05
_RESAMPLES = 2000
_FEWEST_ERRORS = 5  # for an interval


def score_audits(run: Run) -> None:
    """Bring each audit's result up to date with the answers so far, corrections included."""
    for audit in run.audits:
        slots = run.labels.find(audit.rows)
        labels = run.labels[slots[slots >= 0]]
        truth = np.full(len(slots), "", object)
        truth[slots >= 0] = np.where(labels.source == "self", "", run.answers_in(labels))
        if run.numeric:
            audit.result = _error_estimate(audit, truth)
            continue
        predicted = np.array(audit.predicted, object)
        audit.result = _estimate(predicted, truth, sum(audit.population.values()), RISK) | {"classes": {}}
        if audit.per_class:
            audit.result |= _stratified(predicted, truth, audit.population, predicted, "classes")
        elif audit.groups:
            audit.result |= _stratified(predicted, truth, audit.population, np.array(audit.groups, object), "groups")


def _stratified(
    predicted: np.ndarray, truth: np.ndarray, population: dict[str, int], strata: np.ndarray, key: str
) -> dict[str, Any]:
    def by_stratum(risk: float) -> dict[str, dict[str, Any]]:
        return {
            name: _estimate(predicted[strata == name], truth[strata == name], count, risk)
            for name, count in population.items()
        }

    # Bonferroni: these intervals all hold at once with probability 1 - RISK, so their weighted sum does too.
    joint = by_stratum(RISK / len(population)).values()
    overall: dict[str, Any] = {key: by_stratum(RISK)}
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


def _error_estimate(audit: Audit, truth: np.ndarray) -> dict[str, Any]:
    """The root mean square error on the answered rows, and the share of them within their predicted intervals."""
    answered, population = truth != "", sum(audit.population.values())
    result: dict[str, Any] = {"population": population, "size": len(truth), "answered": int(answered.sum())}
    result |= dict.fromkeys(("rmse", "low", "high", "mae", "covered"))
    if answered.any():
        values, (low, high) = truth[answered].astype(float), np.array(audit.intervals)[answered].T
        errors = np.array(audit.predicted, float)[answered] - values
        result["rmse"], result["mae"] = float(np.sqrt(np.mean(errors**2))), float(np.mean(np.abs(errors)))
        result["covered"] = float(np.mean((low <= values) & (values <= high)))
        if len(errors) == population or not result["rmse"]:
            result["low"] = result["high"] = result["rmse"]
        elif len(errors) >= _FEWEST_ERRORS:
            result["low"], result["high"] = (result["rmse"] * each for each in _root_interval(errors / result["rmse"]))
    return result


def _root_interval(errors: np.ndarray) -> list[float]:
    """A studentized bootstrap interval, as squared errors are far too skewed for a normal one. Their mean is 1."""
    squares, random = np.sort(errors**2), np.random.default_rng(0)
    ratios: list[float] = []
    for block in blocks_of(_RESAMPLES, len(squares)):
        again = random.choice(squares, (len(range(_RESAMPLES)[block]), len(squares)))
        ratios.extend((again.mean(axis=1) - 1) / np.maximum(again.std(axis=1), 1e-12))
    ends = 1 - np.quantile(ratios, [1 - RISK / 2, RISK / 2]) * squares.std()
    return [float(end) for end in np.sqrt(np.maximum(ends, 0))]
