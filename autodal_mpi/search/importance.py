"""Which hyperparameters mattered, from a search history alone."""

from collections.abc import Mapping

import numpy as np

from autodal_mpi.search.history import present

KNOTS = 4  # of the broken line fitted to each number
SPARE = 5  # evaluations needed beyond the fitted coefficients
CHANCE = 2.0  # an effect must be this many times what its coefficients would explain of pure noise


def importances(rounds: np.ndarray, losses: np.ndarray, params: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Shares that sum to 1, largest first; empty if the history is too short or shows no effect.

    Losses of different rounds are not comparable, so each becomes its rank within its round. A sum of one curve per
    hyperparameter is fitted to the ranks, and a hyperparameter's share is how much worse the fit is without its curve.
    One that only changed from round to round is left out.
    """
    scored = ~np.isnan(np.asarray(losses, float))
    if not scored.any():
        return {}
    losses = np.asarray(losses, float)[scored]
    _, group, sizes = np.unique(np.asarray(rounds)[scored], return_inverse=True, return_counts=True)
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(sizes)[:-1])
    ranks = np.empty(len(losses))
    for rows in members:
        ranks[rows] = _ranks(losses[rows]) - 0.5

    curves = {}
    for name, column in params.items():
        basis = _basis(np.asarray(column)[scored])
        for rows in members:
            basis[rows] -= basis[rows].mean(axis=0)
        if np.abs(basis).max() > 1e-9:
            curves[name] = basis
    error, coefficients = _fit(list(curves.values()), ranks)
    spare = len(ranks) - len(sizes) - coefficients
    if spare < SPARE:
        return {}
    effects = {}
    for name in curves:
        without, fewer = _fit([basis for other, basis in curves.items() if other != name], ranks)
        effects[name] = max(0.0, without - error - CHANCE * (coefficients - fewer) * error / spare)
    total = sum(effects.values())
    if total < 1e-9:
        return {}
    return {name: effects[name] / total for name in sorted(effects, key=lambda name: -effects[name])}


def _ranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1, with mean one half; ties share their mean."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[index] / len(values)


def _basis(column: np.ndarray) -> np.ndarray:
    given = present(column)
    levels = np.unique(column[given])
    if column.dtype.kind not in "fiu" or len(levels) <= KNOTS:
        return np.column_stack([column[:, None] == levels, ~given]).astype(float)
    # On ranks, a log scale and a linear one give the same curve.
    position = np.full(len(column), np.inf)
    position[given] = _ranks(column[given]) * (KNOTS - 1)
    return np.column_stack([np.maximum(0, 1 - np.abs(position[:, None] - np.arange(KNOTS))), ~given])


def _fit(curves: list[np.ndarray], target: np.ndarray) -> tuple[float, int]:
    """The squared error of the least-squares fit, and the number of independent coefficients."""
    if not curves:
        return float(target @ target), 0
    design = np.hstack(curves)
    weights, _, rank, _ = np.linalg.lstsq(design, target, rcond=1e-8)
    return float(np.square(target - design @ weights).sum()), int(rank)
