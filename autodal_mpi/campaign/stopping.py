"""When a campaign stops asking."""

import numpy as np

from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import Run

# Tiny batches move little, and a single class cannot move at all, so neither is enough to go by.
SETTLED_ROUNDS = 3
SETTLED_LABELS = 30


def reason_to_stop(plan: Plan, run: Run) -> str:
    """Why the run should ask no more; empty while it should go on."""
    if not plan.room(run):
        spent = plan.budget is not None and run.spent >= plan.budget
        return "the budget is spent" if spent else "no row is left to ask about"
    return "the predictions have settled" if plan.settle is not None and _settled(run, plan.settle) else ""


def _settled(run: Run, share: float) -> bool:
    if len(run.rounds) <= SETTLED_ROUNDS:
        return False
    calm = (run.rounds["moved"] < share) & (run.rounds["classes"] > 1)
    calm[0] = False
    labels = run.rounds["labels"][np.flatnonzero(~calm)[-1] :]
    return bool(np.count_nonzero(np.diff(labels) > 0) >= SETTLED_ROUNDS and labels[-1] - labels[0] >= SETTLED_LABELS)
