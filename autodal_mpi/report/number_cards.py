"""The report's cards for a run whose outcomes are numbers."""

import numpy as np

from autodal_mpi.report import wording
from autodal_mpi.report.charts import HEIGHT, WIDTH, Chart, colour, dots, spread, ticks
from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.summary import Summary, moved
from autodal_mpi.report.widgets import card, legend, name, nothing, table
from autodal_mpi.storage.run import Run

SHADES = ("#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#d0c81c")  # from low to high


def learning_curve(run: Run) -> Markup:
    labels, columns = run.rounds["labels"], run.rounds.columns
    curves = {
        title: columns[key]
        for key, title in {"error": "True error on all rows", "test_rmse": "Error on the test rows"}.items()
        if key in columns
    }
    note, axis = "The root mean square error after each round, in the outcome's units.", "error"
    if not curves:
        curves = {"Change of the estimates in the round": moved(run)}
        note, axis = "As a share of their spread. Only an audit tells the error.", "change"
    curves = {title: np.where(labels > 0, values, np.nan) for title, values in curves.items()}
    if not np.isfinite([*curves.values()]).any():
        return card("Learning curve", note, nothing("The curve starts once two rounds have had labels."))
    y_ticks = ticks(0, np.nanmax([*curves.values()]))
    chart = Chart(ticks(0, labels.max(), whole=True), y_ticks, "labels", axis, shares="y" * (axis == "change"))
    for index, values in enumerate(curves.values()):
        chart.line(labels, values, colour(index))
    return card("Learning curve", note, chart.svg(), legend(name(title, colour(at)) for at, title in enumerate(curves)))


def best_so_far(run: Run) -> Markup | None:
    if "best_value" not in run.rounds:
        return None
    labels, best = run.rounds["labels"], run.rounds["best_value"]
    chart = Chart(ticks(0, labels.max(), whole=True), ticks(np.nanmin(best), np.nanmax(best)), "labels", "best value")
    chart.line(labels, best, colour(0))
    return card("Best so far", "The best answer after each round.", chart.svg())


def predicted_against_true(run: Run) -> Markup | None:
    if run.predicted and len(run.truth.get("true", ())):
        note, true, predicted = "A sample of the unlabelled rows.", run.truth["true"], run.truth["value"]
    else:
        held_out = run.doubts[run.doubts.suggested != ""]
        note = "The answers, each predicted with itself held out. They are harder than most rows."
        true, predicted = held_out.label.astype(float), held_out.suggested.astype(float)
    if not np.isfinite(predicted).any():
        return None
    scale = ticks(np.nanmin([true, predicted]), np.nanmax([true, predicted]))
    chart = Chart(scale, scale, "true", "predicted")
    chart.line(scale[[0, -1]], scale[[0, -1]], "var(--soft)")
    chart.dots(true, predicted, colour(0))
    return card("Predicted against true", note, chart.svg())


def maps(run: Run) -> list[Markup]:
    points = run.overview[np.isfinite(run.overview.value)]
    if not len(points):
        return []
    x, y = spread(points.position[:, 0], WIDTH), HEIGHT - spread(points.position[:, 1], HEIGHT)
    asked, cards = run.labels.find(points.row) >= 0, []
    for title, meaning, values in (
        ("value", "estimate", points.value),
        ("doubt", "standard deviation", points.deviation),
    ):
        if np.isnan(values).any():
            continue
        edges = np.unique(np.quantile(values, np.linspace(0, 1, len(SHADES) + 1)))
        shade = np.searchsorted(edges[1:-1], values)
        used = np.unique(shade).tolist()
        cloud = [dots(x[shade == at], y[shade == at], stroke=SHADES[at], class_="cloud") for at in used]
        rings = dots(x[asked], y[asked], stroke="var(--ink)", stroke_width=3)
        picture = tag("svg", *cloud, rings, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=f"Map of {title}")
        entries = [
            name(f"up to {wording.resolved(values[shade == at].max(), np.ptp(values))}", SHADES[at]) for at in used
        ]
        note = f"A sample of the pool, by each row's {meaning}."
        cards.append(card(f"Map of {title}", note, picture, legend([name("answered", "var(--ink)"), *entries])))
    return cards


def audits(summary: Summary) -> Markup | None:
    lines = [(f"Round {each['round']}", wording.audited(each)) for each in reversed(summary["audits"])]
    note = "The error of the estimates made before each audit, on a random sample."
    return card("Audits", note, table(["Estimates", "Result"], lines)) if lines else None
