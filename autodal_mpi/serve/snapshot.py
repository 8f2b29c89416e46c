"""What the server's thread knows of the run. The run itself belongs to the thread that fits."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.labels.review import as_answered
from autodal_mpi.report import wording
from autodal_mpi.report.forecast import forecast
from autodal_mpi.report.recall import found_rows
from autodal_mpi.report.summary import doubted, in_reading_order, warnings_about
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import History, Labels, Questions, Run
from autodal_mpi.storage.sorting import scramble
from autodal_mpi.storage.votes import SETTLE, standing, weigh

DOUBTS_LISTED = 12
_SECOND_OPINIONS = 30  # kept ready for each person


@dataclass(frozen=True)
class Snapshot:
    run: Run  # without its labels and history: enough to read an answer and to draw a row
    queue: Questions
    room: int  # how many more rows may be asked about
    seconds: dict[str, Questions]  # by person: others' rows on which their opinion would help most
    seconds_due: int
    doubted: Questions
    standing: dict[str, Any]  # for the page

    @classmethod
    def of(cls, run: Run, people: list[str], overlap: float) -> "Snapshot":
        plan, doubts = Plan.of(run), doubted(run)[:DOUBTS_LISTED]
        audit = "audit" in run.waiting.source
        counts = dict(zip(run.classes, run.class_counts.tolist(), strict=True))
        classes = in_reading_order(run.classes)
        finished = "" if audit else reason_to_stop(plan, run)
        facts = {
            "classes": classes,
            "counts": [counts[name] for name in classes],
            "labels": len(run.labels),
            "spent": run.audits[-1].result["answered"] if audit else run.spent,
            "budget": len(run.audits[-1].rows) if audit else plan.budget,
            "found": run.settings.find and f"{len(found_rows(run))} {run.settings.find}",
            "advice": " ".join(warnings_about(run) or wording.outlook({"forecast": forecast(run)})),
            "doubts": [{name: each[name] for name in ("id", "label", "suggested")} for each in doubts],
            "finished": finished,
        }
        light = dataclasses.replace(run, classes=classes, labels=Labels.of(), history=History.of())
        room = len(run.waiting) if audit else 0 if finished else plan.room(run)
        seconds, due = second_opinions(run, people, overlap)
        return cls(light, run.waiting, room, seconds, due, _asked_again(run, [each["row"] for each in doubts]), facts)


def second_opinions(run: Run, people: list[str], overlap: float) -> tuple[dict[str, Questions], int]:
    """For each person, the least certain of the rows that only others have answered; and how many such are due."""
    if len(people) < 2:
        return {}, 0
    votes, confidence = standing(run.votes), weigh(run).confidence
    due = int(overlap * len(set(votes.row.tolist()))) - (len(votes) - len(set(votes.row.tolist())))
    rows = np.intersect1d(np.setdiff1d(list(confidence), votes.row[votes.action == SETTLE]), run.labels.row).astype(int)
    rows = rows[np.lexsort((scramble(rows), np.round([confidence[row] for row in rows.tolist()], 2)))]
    others = {person: rows[~np.isin(rows, votes.row[votes.who == person])][:_SECOND_OPINIONS] for person in people}
    return {person: _asked_again(run, own) for person, own in others.items()}, due


def _asked_again(run: Run, rows: Any) -> Questions:
    """With no guess, as the model has learnt the first answer."""
    return Questions.of(**vars(as_answered(run, run.labels[run.labels.find(rows)])))
