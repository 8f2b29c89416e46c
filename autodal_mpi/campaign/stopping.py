"""When a campaign stops asking."""

import numpy as np

from autodal_mpi.report.recall import Draws
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import Run

# A class with fewer labels is hardly predicted at all, so that its predictions lie still says nothing. The run goes
# on until it has this many times the labels that it had when it last met that class.
FEW_LABELS = 10
PATIENCE = 4


def reason_to_stop(plan: Plan, run: Run) -> str:
    """Why the run should ask no more; empty while it should go on."""
    if plan.recall and (draws := Draws.of(run)).rule_out(draws.too_many_unfound(plan.recall)):
        return f"with 95% confidence, at least {100 * plan.recall:g}% of the {run.settings.find!r} rows are found"
    if not plan.room(run):
        spent = plan.budget is not None and run.spent >= plan.budget
        return "the budget is spent" if spent else "no row is left to ask about"
    return "the predictions have settled" if plan.settle and _settled(run, plan.settle) else ""


def _settled(run: Run, share: float) -> bool:
    if "drift" not in run.rounds or not run.rounds["drift"][-1] < share:
        return False
    if run.numeric:
        return True
    counts = run.class_counts
    last_met = np.flatnonzero(counts[run.labels.class_] < FEW_LABELS).max(initial=-1) + 1
    return bool(np.count_nonzero(counts) > 1 and len(run.labels) >= PATIENCE * last_met)
