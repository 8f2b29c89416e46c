"""The report's cards on the labels: their classes, where they lie, which are doubted, and the audits."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from autodal_mpi.report import wording
from autodal_mpi.report.charts import HEIGHT, WIDTH, dots, spread
from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.summary import SOURCES, Summary
from autodal_mpi.report.thumbnails import thumbnails
from autodal_mpi.report.widgets import bar, card, legend, name, nothing, table
from autodal_mpi.storage.run import Run

MOST_DOUBTED = 100


def classes(summary: Summary, colours: Mapping[str, str]) -> Markup:
    note = "Labels so far, and the rows predicted in the whole pool."
    if not summary["classes"]:
        return card("Classes", note, nothing("No class is known yet."))
    titles = {"labels": "Labelled", "self": "Of those, the model's own", "predicted": "Predicted"}
    largest = {key: max(each[key] or 0 for each in summary["classes"]) for key in titles}
    shown = [key for key in titles if largest[key] or key == "labels"]
    lines = (
        [name(each["name"], colours[each["name"]])]
        + [bar(each[key] / (largest[key] or 1), f"{each[key]:,}", colours[each["name"]]) for key in shown]
        for each in summary["classes"]
    )
    return card("Classes", note, table(["Class", *(titles[key] for key in shown)], lines))


def overview(run: Run, colours: Mapping[str, str]) -> Markup:
    note = "A sample of the pool, by predicted class. Point at a name to single it out."
    points = run.overview
    if not len(points):
        return card("Map", note, nothing("The map is drawn when a command finishes."))
    x, y = spread(points.position[:, 0], WIDTH), HEIGHT - spread(points.position[:, 1], HEIGHT)
    slots = run.labels.find(points.row)
    source = np.append(run.labels.source, "")[slots]
    class_ = np.where(slots >= 0, np.append(run.labels.class_, -1)[slots], points.class_)
    asked = (source == "oracle") | (source == "audit")
    size = float(np.clip(100 / np.sqrt(asked.sum() + 1), 3.5, 7).round(1))
    index = {text: position for position, text in enumerate(run.classes)}

    cloud, marks, entries, rules = [], [], [], []
    for text, stroke in {"": "var(--soft)", **colours}.items():
        number = index.get(text, -1)
        members = class_ == number
        if not members.any():
            continue
        others, ringed, group = members & ~asked, members & asked, f"class{number}"
        cloud.append(dots(x[others], y[others], stroke=stroke, class_=f"cloud {group}"))
        marks.append(dots(x[ringed], y[ringed], stroke="var(--ink)", stroke_width=size + 1.8, class_=group))
        marks.append(dots(x[ringed], y[ringed], stroke=stroke, stroke_width=size, class_=group))
        entries.append(tag("div", name(text or "no prediction", stroke), class_=group))
        rules.append(f"#map:has(div.{group}:hover) path:not(.{group}){{opacity:.04}}")
    if asked.any():
        entries.insert(0, tag("div", tag("i", class_="asked"), "asked"))
    picture = tag("svg", *cloud, *marks, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label="Map of the pool")
    return card("Map", note, tag("style", *map(Markup, rules)), picture, legend(entries))


def doubted(run: Run, summary: Summary, colours: Mapping[str, str]) -> Markup:
    labels = summary["doubted"]
    note = "Judged with each label held out. The doubt is the chance that the label is wrong."
    if not labels:
        return card("Doubted labels", note, nothing("None so far."))
    if len(labels) > MOST_DOUBTED:
        note += f" These are the first {MOST_DOUBTED} of {len(labels):,}; export --doubts lists all."
    shown = labels[:MOST_DOUBTED]
    features = run.labels[run.labels.find([each["row"] for each in shown])].features
    pictures = thumbnails(run.data, features)
    lines = (
        (
            tag("div", name(each["id"]), picture),
            name(each["label"], colours.get(each["label"])),
            SOURCES[each["source"]],
            name(wording.suggestion(summary, each), colours.get(each["suggested"])),
            f"{each['doubt']:.0%}",
        )
        for each, picture in zip(shown, pictures, strict=True)
    )
    return card("Doubted labels", note, table(["Id", "Label", "Source", "Looks like", "Doubt"], lines))


def people(summary: Summary) -> Markup | None:
    if not (lines := wording.people(summary)):
        return None
    note = "Reliability is judged from the rows that people share, and decides whose answer stands."
    return card("Agreement", note, table(["Who", "Answers"], ((name(who), text) for who, text in lines)))


def audits(summary: Summary, colours: Mapping[str, str]) -> Markup | None:
    note = "The accuracy of the predictions made before each audit, on a random sample."
    if not summary["audits"]:
        return None if summary["truth"] else card("Audits", note, nothing("None yet: autodal audit draws a sample."))
    lines = (line for audit in reversed(summary["audits"]) for line in _audit_lines(audit, colours))
    return card("Audits", note, table(["Predictions", "Answered", "Accuracy", "95% interval"], lines))


def _audit_lines(audit: dict[str, Any], colours: Mapping[str, str]) -> Iterator[tuple[str, ...]]:
    parts = [(name(text, colours.get(text)), result) for text, result in audit.get("classes", {}).items()]
    parts += [(name(f"Group {text}"), result) for text, result in audit.get("groups", {}).items()]
    for title, result in [(tag("b", f"Round {audit['round']}"), audit), *parts]:
        known = result["accuracy"] is not None
        figures = (wording.percent(result["accuracy"]), wording.interval(result)) if known else ("", "")
        yield title, f"{result['answered']:,} of {result['size']:,}", *figures
