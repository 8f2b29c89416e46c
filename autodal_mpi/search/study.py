"""A search history as an Optuna study, for its dashboard and its plots."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from autodal_mpi.extras import require_extra
from autodal_mpi.search.history import present
from autodal_mpi.search.space import Choice, Integer, Real, Variable


def write_study(
    path: Path,
    name: str,
    rounds: np.ndarray,
    losses: np.ndarray,
    params: Mapping[str, np.ndarray],
    terms: Mapping[str, np.ndarray],
) -> None:
    """Write one study to a new SQLite file. Each trial has its round and its loss terms as user attributes."""
    require_extra("optuna", "optuna", "exporting an Optuna study")
    import optuna
    from sqlalchemy import URL

    from autodal_mpi.search.optuna_search import distribution, quiet_optuna

    columns = {key: np.asarray(column) for key, column in params.items()}
    given = {key: present(column) for key, column in columns.items()}
    ranges = {key: distribution(_spanning(key, columns[key][mask])) for key, mask in given.items() if mask.any()}
    storage = optuna.storages.RDBStorage(URL.create("sqlite", database=str(path)).render_as_string())
    try:
        with quiet_optuna():
            study = optuna.create_study(storage=storage, study_name=name, direction="minimize")
        for index, loss in enumerate(map(float, losses)):
            values = {key: columns[key].item(index) for key in ranges if given[key][index]}
            finite = {key: float(column[index]) for key, column in terms.items() if math.isfinite(column[index])}
            trial = optuna.create_trial(
                state=optuna.trial.TrialState.COMPLETE if math.isfinite(loss) else optuna.trial.TrialState.FAIL,
                value=loss if math.isfinite(loss) else None,
                params=values,
                distributions={key: ranges[key] for key in values},
                user_attrs={"round": int(rounds[index]), **finite},
            )
            study.add_trial(trial)
    finally:
        storage.engine.dispose()


def _spanning(name: str, values: np.ndarray) -> Variable:
    if values.dtype.kind not in "fiu":
        return Choice(name, sorted(set(values.tolist())))
    low, high = values.min().item(), values.max().item()
    return (Real if values.dtype.kind == "f" else Integer)(name, low, high, log=0 < 30 * low <= high)
