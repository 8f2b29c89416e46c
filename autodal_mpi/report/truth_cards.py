"""The report's cards that need the true labels: the confusion matrix and the precision-recall curves."""

from collections.abc import Mapping

import numpy as np

from autodal_mpi.report.charts import WIDTH, Chart, ticks
from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.report.widgets import card, legend, name
from autodal_mpi.report.wording import count, percent

MOST_CLASSES = 100
HALF_WIDTH_CLASSES = 26
MOST_CURVES = 10
NAME_LENGTH = 18


def confusion(truth: Mapping[str, np.ndarray]) -> Markup:
    note = "Unlabelled rows: true class down, predicted class across, shaded by their share of the true class."
    index = {text: position for position, text in enumerate(truth["classes"].tolist())}
    if len(index) > MOST_CLASSES:
        note += f" Only the {MOST_CLASSES} largest of {len(index):,} classes are shown."
    totals = truth["confusion"].sum(axis=1)
    names = in_reading_order(sorted(index, key=lambda text: -totals[index[text]])[:MOST_CLASSES])
    order = [index[text] for text in names]
    matrix, wide = truth["confusion"][np.ix_(order, order)], len(names) > HALF_WIDTH_CLASSES

    width, longest = WIDTH * (1 + wide), min(NAME_LENGTH, max(map(len, names)))
    left = 10 + 7 * longest
    across = min(110, (width - left) // len(names))
    down = min(across, max(13, min(56, 280 // len(names))))
    upright = 7 * longest < across
    top, font = 20 if upright else left, min(11, down - 1)
    parts = []
    for position, text in enumerate(names):
        label = (_shortened(text), tag("title", text))
        x, y = left + (position + 0.5) * across, top + (position + 0.5) * down
        parts.append(tag("text", *label, x=left - 6, y=y, dy=".35em", text_anchor="end"))
        turned = {"text_anchor": "middle"} if upright else {"transform": f"rotate(-90 {x} {top - 6})", "dy": ".35em"}
        parts.append(tag("text", *label, x=x, y=top - 6, **turned))
    parts.append(tag("rect", x=left, y=top, width=across * len(names), height=down * len(names), class_="grid"))
    numbered = 7 * len(f"{matrix.max():,}") < across and down >= 13
    for true, predicted in np.argwhere(matrix).tolist():
        rows = int(matrix[true, predicted])
        share, x, y = rows / totals[order[true]], left + predicted * across, top + true * down
        hint = f"{_shortened(names[true])} as {_shortened(names[predicted])}: {count(rows, 'row')}, {percent(share)}"
        shade = {"class_": "right" if true == predicted else "wrong", "opacity": round(0.1 + 0.9 * share**0.5, 2)}
        parts.append(tag("rect", tag("title", hint), x=x, y=y, width=across - 1, height=down - 1, **shade))
        if numbered:
            ink = "cell dark" if share > 0.4 else "cell"
            parts.append(tag("text", f"{rows:,}", x=x + across / 2, y=y + down / 2, dy=".35em", class_=ink))
    box = f"{(left + across * len(names) - width) / 2} 0 {width} {top + down * len(names) + 1}"
    picture = tag("svg", *parts, viewBox=box, style=f"font-size:{font}px", role="img", aria_label="Confusion matrix")
    return card("Confusion matrix", note, picture, wide=wide)


def _shortened(text: str) -> str:
    """Long names often differ only at their end."""
    half = NAME_LENGTH // 2
    return text if len(text) <= NAME_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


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
