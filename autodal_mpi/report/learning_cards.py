"""The report's cards on how the run went: the learning curve, the search, the settings and the time."""

import numpy as np

from autodal_mpi.report import wording
from autodal_mpi.report.charts import Chart, colour, ticks
from autodal_mpi.report.markup import Markup
from autodal_mpi.report.summary import Summary, moved
from autodal_mpi.report.widgets import bar, card, legend, name, nothing, table
from autodal_mpi.storage.run import Run

CURVES = {
    "error": ("True error on all rows", colour(0)),
    "test": ("Error on the test rows", colour(4)),
    "moved": ("Predictions changed by the round", colour(1)),
}


def learning_curve(run: Run, summary: Summary) -> Markup:
    note = "A small batch changes few predictions, even where more labels would help. Only an audit tells accuracy."
    if summary["truth"]:
        note = "Measured against the hidden true labels after each round."
    labels = run.rounds["labels"]
    # With no label every prediction is wrong, which would flatten the rest of the curve.
    curves = {
        "error": np.where(labels > 0, run.rounds.columns.get("error", np.nan), np.nan),
        "test": 1 - run.rounds.columns.get("test_accuracy", np.full(len(labels), np.nan)),
        "moved": moved(run),
    }
    curves = {key: shares for key, shares in curves.items() if np.isfinite(shares).any()}
    audits = [audit for audit in summary["audits"] if audit["accuracy"] is not None]
    if not curves and not audits:
        return card("Learning curve", note, nothing("The curve starts once two rounds have had labels."))
    highest = max([np.nanmax(shares) for shares in curves.values()] + [1 - audit["low"] for audit in audits])
    chart = Chart(ticks(0, labels.max(), whole=True), ticks(0, highest), "labels", "share of rows", shares="y")
    for key, shares in reversed(curves.items()):
        chart.line(labels, shares, CURVES[key][1])
    for audit in audits:
        chart.interval(labels[audit["round"]], 1 - audit["accuracy"], 1 - audit["high"], 1 - audit["low"], colour(2))
    entries = [CURVES[key] for key in curves] + [("Audited error, 95% interval", colour(2))] * bool(audits)
    return card("Learning curve", note, chart.svg(), legend(name(*entry) for entry in entries))


def found_so_far(run: Run) -> Markup | None:
    if "found" not in run.rounds or not run.rounds["asked"].any():
        return None
    asked, found = run.rounds["asked"], run.rounds["found"]
    chart = Chart(ticks(0, asked.max(), whole=True), ticks(0, found.max(), whole=True), "rows asked about", "found")
    chart.line(asked, found, colour(0))
    note = "A flat end shows that the model has run out of likely rows, not that none remains."
    return card("Found", note, chart.svg(), legend([name(str(run.settings.find), colour(0))]))


def search_history(run: Run) -> Markup:
    note = "The loss only compares settings within a round. It is not the error on the pool."
    scored = np.flatnonzero(np.isfinite(run.search["loss"]))
    if not len(scored):
        return card("Search history", note, nothing("No search has run yet."))
    loss, rounds = run.search["loss"][scored], run.search["round"][scored]
    searches = np.split(np.arange(len(loss)), np.flatnonzero(np.diff(rounds)) + 1)
    winners = [search[loss[search].argmin()] for search in searches]
    lower, upper = np.quantile(loss, [0.25, 0.75])
    y_ticks = ticks(loss.min(), min(loss.max(), max(upper + 3 * (upper - lower), loss[winners].max())))
    chart = Chart(ticks(0, len(run.search), whole=True), y_ticks, "evaluation", "loss")
    chart.dots(scored + 1, loss, "var(--soft)")
    if len(searches) == 1:
        chart.line(scored + 1, np.minimum.accumulate(loss), colour(0))
    else:
        chart.line(scored[winners] + 1, loss[winners], colour(0))
    tried = "Setting tried" + " (worse ones sit on the top edge)" * bool(loss.max() > y_ticks[-1])
    entries = [
        name(tried, "var(--soft)"),
        name("Best so far" if len(searches) == 1 else "Best of its round", colour(0)),
    ]
    return card("Search history", note, chart.svg(), legend(entries))


def settings(summary: Summary) -> Markup:
    best, shares = summary["best"], summary["importances"]
    note = "Those of the last round, and each one's share of the explained differences in loss."
    if not best:
        return card("Chosen settings", note, nothing("Nothing has been chosen yet."))
    if not shares:
        lines = ((name(key), name(wording.value(value))) for key, value in best.items())
        note = "Those of the last round. The search history does not show yet which of them mattered."
        return card("Chosen settings", note, table(["Setting", "Value"], lines))
    weighed = (
        (
            name(key),
            name(wording.value(best.get(key, "unused"))),
            bar(shares[key], f"{shares[key]:.0%}") if key in shares else "",
        )
        for key in shares | best
    )
    return card("Chosen settings", note, table(["Setting", "Value", "How much it mattered"], weighed))


def time_taken(summary: Summary) -> Markup | None:
    if not summary["phases"]:
        return None
    phases = sorted(summary["phases"].items(), key=lambda phase: -phase[1])
    lines = ((name(phase), bar(seconds / (phases[0][1] or 1), wording.duration(seconds))) for phase, seconds in phases)
    note = f"{wording.duration(summary['seconds'])} of computing over all rounds."
    return card("Time", note, table(["Phase", "Time"], lines))
