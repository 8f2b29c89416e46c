"""Weights for the members' scores, and probabilities from their sum."""

import numpy as np

from autodal_mpi.model.labels import others_mean

PRIOR_SHARES = {"spreading": 2.5}  # relative to 1 for the others, before any label says otherwise
PRIOR_LABELS = 1.5
USUAL_SHARPNESS = 7.0
NEGLIGIBLE = 0.06


def blend_weights(held_out: dict[str, np.ndarray], targets: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Non-negative least squares on the held-out scores, pulled toward the prior shares."""
    prior = np.array([PRIOR_SHARES.get(name, 1.0) for name in held_out])
    prior /= prior.sum()
    columns = np.stack([(np.sqrt(weights) * scores).ravel() for scores in held_out.values()])
    wanted = (np.sqrt(weights) * (targets - others_mean(targets))).ravel()
    gram = columns @ columns.T + PRIOR_LABELS * np.eye(len(prior))
    found = _non_negative(gram, columns @ wanted + PRIOR_LABELS * prior)
    found = found if found.sum() > NEGLIGIBLE else prior
    return dict(zip(held_out, (found * (found > NEGLIGIBLE * found.sum())).tolist(), strict=True))


def _non_negative(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    if (free := np.linalg.solve(gram, moments)).min() >= 0:
        return free
    from scipy.optimize import nnls  # slow to import

    root = np.linalg.cholesky(gram)
    return nnls(root.T, np.linalg.solve(root, moments))[0]


def fit_sharpness(held_out: np.ndarray, targets: np.ndarray) -> float:
    """The factor before the softmax that best explains the held-out labels. Few labels leave it near the usual."""
    trials = USUAL_SHARPNESS * np.geomspace(0.2, 5, 41)
    chances = [(softmax(sharpness * held_out.T) * targets.T).sum(axis=0) for sharpness in trials]
    costs = -np.log(np.array(chances) + 1e-3).sum(axis=1) + 4 * np.square(np.log(trials / USUAL_SHARPNESS))
    return float(trials[costs.argmin()])


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the first axis, in place."""
    scores -= scores.max(axis=0)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores
