"""What a run records of each fit under /rounds, and the line that it prints."""

from typing import Any

import numpy as np

from autodal_mpi.campaign.drift import drift_figures
from autodal_mpi.learner.records import Fit
from autodal_mpi.report.recall import found_rows
from autodal_mpi.report.summary import best_answer
from autodal_mpi.storage.run import Run


def fit_figures(run: Run, fit: Fit) -> dict[str, Any]:
    """Those that need no hidden label."""
    figures = {"seconds": 0.0} | {f"phase/{name}": seconds for name, seconds in fit.seconds.items()}
    figures |= {"batch": 0, "evaluations": len(fit.evaluations), "classes": int(np.count_nonzero(run.class_counts))}
    if len(run.rounds) and not run.rounds["labels"][-1]:
        figures["moved"] = np.nan  # there were no predictions before
    if run.settings.find is not None:
        figures |= {"found": len(found_rows(run)), "asked": run.spent}
    if best := best_answer(run):
        figures["best_value"] = best["value"]
    return figures | drift_figures(run, fit.sample_classes)


def round_line(run: Run) -> str:
    entry = run.rounds.entry(-1)
    parts = [f"{entry['labels']:,} labels"]
    if own := np.count_nonzero(run.labels.source == "self"):
        parts[0] += f" ({own:,} the model's own)"
    if entry.get("classes") == 1:
        parts.append("only one class so far")
    phrases = {
        "error": "error {:.4g}" if run.numeric else "error {:.2%}",
        "test_accuracy": "test accuracy {:.2%}",
        "test_rmse": "test error {:.4g}",
        "found": "{:,} found",
        "best_value": "best {:.8g}",
        "moved": "estimates moved by {:.1%} of their spread" if run.numeric else "{:.1%} of predictions moved",
    }
    parts += [phrase.format(entry[name]) for name, phrase in phrases.items() if name in entry and len(run.labels)]
    parts.append(f"{entry['seconds']:.2f} s")
    if entry["batch"]:
        parts.append(f"asking about {entry['batch']:,}")
    return f"round {len(run.rounds) - 1}: {', '.join(parts)}"
