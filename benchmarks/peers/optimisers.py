"""Optuna's calls to reach a pool's best rows: `python -m benchmarks.peers.optimisers FUNCTION SAMPLER SEED`."""

import sys

import numpy as np
import optuna

from benchmarks.functions import MOST_CALLS, pool


def calls_needed(name: str, sampler: str, seed: int) -> int:
    """Each suggestion becomes the nearest row not yet asked about, and Optuna is told that row's own place."""
    rows, values, goal = pool(name, seed)
    space = {f"x{column}": optuna.distributions.FloatDistribution(0, 1) for column in range(rows.shape[1])}
    study, asked = optuna.create_study(sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed)), []
    while len(asked) < MOST_CALLS:
        trial = study.ask(space)
        gaps = np.square(rows - [trial.params[each] for each in space]).sum(axis=1)
        gaps[asked] = np.inf
        asked.append(row := int(gaps.argmin()))
        if values[row] <= goal:
            return len(asked)
        if sampler == "CmaEs":  # it learns only from its own trials
            study.tell(trial, values[row])
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            place = dict(zip(space, rows[row].tolist(), strict=True))
            study.add_trial(optuna.create_trial(params=place, distributions=space, value=values[row]))
    return MOST_CALLS + 1


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(calls_needed(sys.argv[1], sys.argv[2], int(sys.argv[3])))
