"""The random batches on which `--recall` rests. A model cannot vouch for rows that look like nothing it has seen."""

import math

import numpy as np

from autodal_mpi.report.recall import RISK, Draws, found_rows
from autodal_mpi.storage.run import Run

# The learner keeps choosing until it has found nothing for this share of the draws that the test will then need.
DRY_SHARE = 0.1
DRY_ROWS = 30
_STREAM = 0x4ECA11  # keeps the draws independent of every other from the run's seed


def has_run_dry(run: Run, recall: float) -> bool:
    draws = Draws.of(run)
    needed = draws.open * (1 - RISK ** (1 / draws.too_many_unfound(recall)))
    last_find = run.history.find(found_rows(run)).max(initial=-1)
    is_dry = len(run.history) - 1 - last_find >= max(DRY_ROWS, math.ceil(DRY_SHARE * needed))
    return bool(is_dry) and len(np.unique(run.history.row)) < run.data.rows


def draw_rows(run: Run, count: int) -> np.ndarray:
    """Distinct rows that have not been asked about, in random order. The run remembers them."""
    closed, earlier = np.unique(run.history.row), run.evidence.get("drawn", np.empty(0, np.int64))
    random = np.random.default_rng([run.settings.seed, _STREAM, len(earlier)])
    count = min(count, run.data.rows - len(closed))
    places = random.choice(run.data.rows - len(closed), count, replace=False)
    rows = places + np.searchsorted(closed - np.arange(len(closed)), places, "right")
    after = np.append(run.evidence.get("drawn_after", earlier), np.full(count, len(run.history)))
    run.evidence |= {"drawn": np.append(earlier, rows), "drawn_after": after}
    return rows
