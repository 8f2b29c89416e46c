"""Drop candidates that are clearly losing on the first shards or folds.

`losses` has a row per candidate and a column per part scored so far. `incumbent` has the best setting's loss on every
part, in the same order. Parts differ in difficulty, so only differences on the same part are used.
"""

import numpy as np

STANDARD_ERRORS = 2.0
PRIOR_SPREAD = 0.01  # of the incumbent's loss: stands in for the spread of differences, which one part cannot show


def survivors(losses: np.ndarray, incumbent: np.ndarray) -> np.ndarray:
    """Which candidates go on to the next part."""
    losses, incumbent = np.asarray(losses, float), np.asarray(incumbent, float)
    done = losses.shape[1]
    going = np.isfinite(losses).all(axis=1)
    if not np.isfinite(incumbent).all():
        return going
    excess = losses[going] - incumbent[:done]
    variance = excess.var(axis=1) + (PRIOR_SPREAD * np.abs(incumbent).mean()) ** 2 / done
    going[going] = excess.mean(axis=1) <= STANDARD_ERRORS * np.sqrt(variance / done)
    return going


def projected(losses: np.ndarray, incumbent: np.ndarray) -> np.ndarray:
    """Each candidate's expected mean loss over all parts. That of a dropped candidate is above the incumbent's."""
    losses, incumbent = np.asarray(losses, float), np.asarray(incumbent, float)
    shift = incumbent.mean() - incumbent[: losses.shape[1]].mean() if np.isfinite(incumbent).all() else 0.0
    return losses.mean(axis=1) + shift
