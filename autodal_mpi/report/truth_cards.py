"""The report's cards that need the true labels: the confusion matrix and the precision-recall curves."""

from collections.abc import Mapping

import numpy as np

from autodal_mpi.report.charts import Chart, ticks
from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.report.widgets import card, legend, name, nothing, table
from autodal_mpi.report.wording import percent

MOST_CLASSES = 100
HALF_WIDTH_CLASSES = 12  # a larger matrix gets the page's whole width, and a list of its largest cells
MOST_MISTAKES = 10
MOST_CURVES = 10
HEADING_LENGTH = 20  # longer names are numbered, and head their columns by number


def cards(truth: Mapping[str, np.ndarray], colours: Mapping[str, str]) -> list[Markup]:
    if len(truth["classes"]) <= HALF_WIDTH_CLASSES:
        return [confusion(truth), precision_recall(truth, colours)]
    return [mistakes(truth, colours), precision_recall(truth, colours), confusion(truth)]


def confusion(truth: Mapping[str, np.ndarray]) -> Markup:
    """A table that scrolls under its headings, so that its text keeps its size however many classes there are."""
    note = "Unlabelled rows: true class down, predicted class across, shaded by their share of the true class."
    index = {text: position for position, text in enumerate(truth["classes"].tolist())}
    if len(index) > MOST_CLASSES:
        note += f" Only the {MOST_CLASSES} largest of {len(index):,} classes are shown."
    totals = truth["confusion"].sum(axis=1)
    names = in_reading_order(sorted(index, key=lambda text: -totals[index[text]])[:MOST_CLASSES])
    order = [index[text] for text in names]
    across, down = names, names
    if max(map(len, names)) > HEADING_LENGTH:
        across = [f"({number})" for number in range(1, len(names) + 1)]
        down = [f"{number} {text}" for number, text in zip(across, names, strict=True)]
    turned = "turned" if len(across) * max(map(len, across)) > 30 else ""
    head = tag("tr", tag("th"), *(tag("th", tag("bdi", text, class_=turned)) for text in across))
    lines = [
        tag("tr", tag("th", tag("bdi", text)), *(_cell(truth["confusion"][true], true, guess) for guess in order))
        for text, true in zip(down, order, strict=True)
    ]
    matrix = tag("div", tag("table", tag("thead", head), tag("tbody", *lines)), class_="matrix", tabindex=0)
    return card("Confusion matrix", note, matrix, wide=len(names) > HALF_WIDTH_CLASSES)


def _cell(counts: np.ndarray, true: int, predicted: int) -> Markup:
    if not counts[predicted]:
        return tag("td")
    share = counts[predicted] / counts.sum()
    kind = f"cell {'right' if true == predicted else 'wrong'}{' dark' * int(share > 0.5)}"
    return tag(
        "td", f"{counts[predicted]:,}", class_=kind, style=f"--a:{0.1 + 0.9 * share**0.5:.2f}", title=percent(share)
    )


def mistakes(truth: Mapping[str, np.ndarray], colours: Mapping[str, str]) -> Markup:
    note = "The pairs of classes that are confused most often, on unlabelled rows."
    names, matrix = truth["classes"].tolist(), truth["confusion"]
    pairs = np.argwhere((matrix > 0) & ~np.eye(len(names), dtype=bool))
    if not len(pairs):
        return card("Commonest mistakes", note, nothing("None."))
    largest = pairs[np.argsort(-matrix[tuple(pairs.T)], kind="stable")[:MOST_MISTAKES]]
    lines = ([*(name(names[at], colours[names[at]]) for at in pair), f"{matrix[tuple(pair)]:,}"] for pair in largest)
    return card("Commonest mistakes", note, table(["True class", "Taken for", "Rows"], lines))


def precision_recall(truth: Mapping[str, np.ndarray], colours: Mapping[str, str]) -> Markup:
    names, areas = truth["classes"].tolist(), truth["average_precision"]
    present = np.flatnonzero(~np.isnan(areas))
    note = f"Each class against the rest, on unlabelled rows. The mean area is {areas[present].mean():.3f}."
    if len(present) > MOST_CURVES:
        note += f" These are the {MOST_CURVES} hardest of {len(present):,} classes."
    chart, entries = Chart(ticks(0, 1), ticks(0, 1), "recall", "precision", shares="xy"), []
    hardest = present[np.argsort(areas[present], kind="stable")[:MOST_CURVES]]
    for index in hardest[::-1]:  # the hardest is drawn last, on top
        chart.line(truth["recall"], truth["precision"][index], colours[names[index]])
        area = tag("span", f"({areas[index]:.3f})", class_="soft")
        entries.append(tag("div", name(names[index], colours[names[index]]), area))
    return card("Precision and recall", note, chart.svg(), legend(entries[::-1]))
