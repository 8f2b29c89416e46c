"""What a run's summary comes to, in sentences: how good the result is, where it is weakest, and what to do."""

import shlex
from collections.abc import Iterator

from autodal_mpi.report import wording
from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.summary import Summary
from autodal_mpi.report.wording import count, percent


def findings(summary: Summary) -> Markup | None:
    if not summary["labels"]:
        return None
    points = [tag("li", *parts) for parts in _points(summary)]
    return tag("section", tag("h2", "In short"), tag("ul", *points), id="in-short", class_="card")


def _points(summary: Summary) -> Iterator[list[str]]:
    yield from _sentences(wording.finding(summary) + wording.best(summary))
    yield _quality(summary)
    yield from _sentences(wording.tested(summary) + wording.new_groups(summary) + wording.outlook(summary))
    if summary["weakest"]:
        yield [f"The weakest class is {wording.weakest(summary['weakest'])}."]
    yield from ([f"Rows are compared by {text}."] for text in wording.features(summary["best"]))
    yield from ([text[0].upper() + text[1:]] for text in wording.disputes(summary))
    if doubted := summary["doubted"]:
        opening = f"The model doubts {count(len(doubted), 'label')}, listed below."
        yield (
            [opening]
            if summary["options"].get("simulated")
            else [
                f"{opening} To correct one, run ",
                tag("code", shlex.join(["autodal", "export", summary["file"], "--doubts", "-o", "doubts.csv"])),
                ", type the right answer in its label column, and run ",
                _command(summary, "answer", "doubts.csv"),
                ".",
            ]
        )


def _sentences(lines: list[str]) -> Iterator[list[str]]:
    return ([f"{line[0].upper()}{line[1:]}."] for line in lines)


def _quality(summary: Summary) -> list[str]:
    if wording.is_numeric(summary) and summary["truth"]:
        figures = (f"{figure} {meaning}" for _, figure, meaning in wording.true_figures(summary))
        return [f"Against the true values: {'; '.join(figures)}."]
    if wording.is_numeric(summary) and (audit := wording.latest_audit(summary)):
        return [f"An audit in round {audit['round']} found a {wording.audited(audit)}."]
    if truth := summary["truth"]:
        text = f"The error is {percent(truth['error'])}: that share of all rows ends up with a wrong label."
        if truth["balanced_accuracy"] is not None:
            text += (
                f" The balanced accuracy is {percent(truth['balanced_accuracy'])}: that share of a class's unlabelled "
                "rows is recognised, on average over the classes."
            )
        return [text]
    if audit := wording.latest_audit(summary):
        return [
            f"An audit in round {audit['round']} found an error of {percent(1 - audit['accuracy'])} among the "
            f"predicted rows. With 95% confidence, their accuracy was {wording.interval(audit)}."
        ]
    return ["The error is not known yet. To measure it, run ", _command(summary, "audit", "--size", "100"), "."]


def _command(summary: Summary, name: str, *arguments: str) -> Markup:
    return tag("code", wording.command(summary, name, *arguments))
