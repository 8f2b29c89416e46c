"""The facts of a run as plain JSON: what `inspect` prints, and what the report draws."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.report.agreement import agreement
from autodal_mpi.report.forecast import forecast
from autodal_mpi.report.recall import Draws
from autodal_mpi.report.weakest import weakest_class
from autodal_mpi.search.importance import importances
from autodal_mpi.storage import lease, runfile
from autodal_mpi.storage.model_file import SavedModel, is_model_file, read_model
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.schema import KEPT, UNUSED

Summary = dict[str, Any]

SOURCES = {"given": "given", "oracle": "answered", "audit": "from audits", "self": "the model's own"}
RECENT_ROUNDS = 5
FEWEST_NUMBERS = 4  # from which the learner gives intervals
LIKELY_WRONG, WORTH_A_LOOK = 0.5, 0.15  # of a label's chance of being wrong
HARD_SHARE, LOOKED_AT = 0.015, 0.025  # of the labels: seem likely wrong though all are right, and are cheap to check
LISTED_PER_LIKELY = 5  # where labels are clearly wrong, more that are wrong hide among the merely hard
IMPORTANCE_EVALUATIONS = 20_000  # the latest ones; more would change nothing but the time taken


def summarise(path: str | Path, load: Callable[[Path], Run] = runfile.load) -> Summary:
    if is_model_file(Path(path)):
        return _model_summary(read_model(Path(path)), path)
    return summary_of(load(Path(path)), path)


def summary_of(run: Run, path: str | Path) -> Summary:
    job = lease.holder(path)
    summary = {
        "file": str(path),
        "state": "running" if job else run.status,
        "job": job,
        "finished": run.finished or None,
        "warnings": warnings_about(run),
        "data": {name: getattr(run.data, name) for name in ("paths", "rows", "columns", "fingerprint")},
        "settings": dataclasses.asdict(run.settings),
        "options": run.options,
        "versions": run.versions,
        "rounds": len(run.rounds),
        "budget": run.options.get("budget"),
        "spent": run.spent,
        "waiting": len(run.waiting),
        "labels": len(run.labels),
        "sources": {source: int(np.count_nonzero(run.labels.source == source)) for source in SOURCES},
        **_set_aside(run),
        "classes": _classes(run),
        "unreached": run.predicted.unreached if run.predicted else None,
        "moved": [share for share in moved(run)[-RECENT_ROUNDS:].tolist() if not math.isnan(share)],
        "truth": _truth(run),
        "test": _last(run, "test_") or None,
        "best_answer": best_answer(run),
        "finding": _finding(run),
        "new_groups_accuracy": _last(run, "").get("new_groups_accuracy"),
        "drift": _last(run, "").get("drift"),
        "forecast": forecast(run),
        "weakest": weakest_class(run),
        "audits": [{"round": each.round, "per_class": each.per_class, **each.result} for each in run.audits],
        "agreement": agreement(run),
        "doubted": doubted(run),
        "best": run.fit.best if run.fit else {},
        "evaluations": len(run.search),
        "searches": run.fit.state.get("searches", []) if run.fit else [],
        "importances": _importances(run),
        "seconds": float(np.nansum(_column(run, "seconds"))),
        "phases": {name: float(np.nansum(seconds)) for name, seconds in run.rounds.group("phase").items()},
        "alone": float(np.nansum(_column(run, "alone"))),
        "bytes": int(np.nansum(_column(run, "bytes"))),
    }
    return _without_nan(summary)


def _model_summary(model: SavedModel, path: str | Path) -> Summary:
    labels = {name: model.labels[at] for at, name in enumerate(model.classes)}
    summary = {
        "file": str(path),
        "state": "model",
        "warnings": model.warnings,
        "columns": [column.name for column in model.schema.columns if column.kind not in (KEPT, UNUSED)],
        "settings": dataclasses.asdict(model.settings),
        "labels": sum(model.labels),
        "classes": [{"name": each, "labels": labels[each]} for each in in_reading_order(labels)],
        "best": model.best,
    }
    return _without_nan(summary)


def warnings_about(run: Run) -> list[str]:
    """What whoever uses the run's predictions has to know."""
    if run.numeric and len(run.labels) and (len(run.labels) < FEWEST_NUMBERS or not np.ptp(run.labels.value)):
        return ["the answers are too few or all alike, so the estimates tell nothing yet and have no intervals."]
    if np.count_nonzero(run.class_counts) == 1:
        return [
            f"only one class is known, {run.classes[run.class_counts.argmax()]!r}, so every row is predicted to be "
            "that. The predictions tell nothing until a row of another class is labelled."
        ]
    return []


def in_reading_order(names: Iterable[str]) -> list[str]:
    """Alphabetical, with 2 before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name.casefold()), name))


def moved(run: Run) -> np.ndarray:
    """The share of predictions that each round changed; NaN after a round with no labels, which predicted nothing."""
    return np.where(np.append(0, run.rounds["labels"])[:-1] > 0, _column(run, "moved"), np.nan)


def _column(run: Run, name: str) -> np.ndarray:
    return run.rounds.columns.get(name, np.full(len(run.rounds), np.nan))


def _set_aside(run: Run) -> dict[str, int]:
    last = run.history.action[run.history.find(run.excluded)]
    return {
        "skipped": int(np.count_nonzero(last == "skip")),
        "failed": int(np.count_nonzero(last == "fail")),
        "corrections": int(np.count_nonzero(run.history.action == "correct")),
    }


def _classes(run: Run) -> list[dict[str, Any]]:
    labelled = dict(zip(run.classes, run.class_counts.tolist(), strict=True))
    own = Counter(run.answers_in(run.labels[run.labels.source == "self"]))
    return [
        {
            "name": name,
            "labels": labelled[name],
            "self": own[name],
            "predicted": run.predicted.counts.get(name, 0) if run.predicted else None,
        }
        for name in in_reading_order(run.classes)
    ]


def _last(run: Run, prefix: str) -> dict[str, Any]:
    """The last round's figures whose names start so."""
    entry = run.rounds.entry(-1) if len(run.rounds) else {}
    return {name.removeprefix(prefix): value for name, value in entry.items() if name.startswith(prefix)}


def best_answer(run: Run) -> dict[str, Any] | None:
    """The id and value of the best row so far, if the run looks for one."""
    if not run.settings.goal or not len(labels := run.labels[run.labels.source != "self"]):
        return None
    at = labels.value.argmin() if run.settings.goal == "minimise" else labels.value.argmax()
    return {"id": labels.id[at], "value": float(labels.value[at])}


def _finding(run: Run) -> dict[str, Any] | None:
    if run.settings.find is None:
        return None
    draws = Draws.of(run)
    unfound = draws.most_unfound()
    recall = draws.found / (draws.found + unfound) if unfound else 1.0
    return {
        "class": run.settings.find,
        "found": draws.found,
        "drawn": len(draws.hit),
        "most_unfound": unfound,
        "least_recall": recall,
    }


def _truth(run: Run) -> dict[str, Any] | None:
    """Only what was measured against hidden true labels. A held-out loss says little about the pool."""
    last = _last(run, "")
    if run.numeric and "error" in last:
        stored = {
            name: float(run.truth[name]) for name in run.truth.keys() & {"coverage", "wrong_side"} if run.predicted
        }
        return {name: (last | stored).get(name) for name in ("error", "rmse", "coverage", "wrong_side")}
    return {name: last.get(name) for name in ("error", "accuracy", "balanced_accuracy")} if "error" in last else None


def doubted(run: Run) -> list[dict[str, Any]]:
    """Most doubted first, without those corrected or withdrawn since the last fit."""
    doubts = run.doubts[(run.doubts.doubt > WORTH_A_LOOK) & (run.doubts.suggested != run.doubts.label)]
    likely, judged = np.count_nonzero(doubts.doubt > LIKELY_WRONG), np.count_nonzero(run.doubts.doubt >= 0)
    most = int(max(likely, LOOKED_AT * judged, LISTED_PER_LIKELY * (likely - HARD_SHARE * judged)))
    doubts = doubts[np.argsort(-doubts.doubt, kind="stable")[:most]]
    doubts = doubts[run.labels.find(doubts.row) >= 0]
    labels = run.labels[run.labels.find(doubts.row)]
    unchanged = run.answers_in(labels) == doubts.label
    columns = {
        "row": labels.row,
        "id": labels.id,
        "label": doubts.label,
        "source": labels.source,
        "suggested": doubts.suggested,
        "doubt": doubts.doubt.astype(float).round(4),
    }
    lines = zip(*(values[unchanged].tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, line, strict=True)) for line in lines]


def _importances(run: Run) -> dict[str, float]:
    latest = slice(-IMPORTANCE_EVALUATIONS, None)
    params = {name: values[latest] for name, values in run.search.group("params").items()}
    return importances(run.search["round"][latest], run.search["loss"][latest], params)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nan(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
