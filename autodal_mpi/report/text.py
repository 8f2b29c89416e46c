"""A run's summary for the terminal."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from autodal_mpi.report import wording
from autodal_mpi.report.summary import Summary
from autodal_mpi.report.wording import count, percent
from autodal_mpi.storage.text import listed

MOST_CLASSES = 20
MOST_DOUBTED = 10
NAME_WIDTH = 40
LINE_WIDTH = 88


def summary_text(summary: Summary) -> str:
    if summary["state"] == "model":
        return _model_text(summary)
    sections = {
        "State": [f"{summary['state']}: {wording.state(summary)}"],
        "Warning": summary["warnings"],
        "Data": [wording.data(summary)],
        "Method": [wording.method(summary)],
        "Labels": _labels(summary),
        "Classes": _classes(summary),
        "Found": wording.finding(summary) + wording.best(summary),
        "Forecast": wording.outlook(summary),
        "Moving": _moving(summary),
        "Truth": [f"{figure} {meaning}" for _, figure, meaning in wording.true_figures(summary)],
        "Weakest": [wording.weakest(summary["weakest"])] if summary["weakest"] else [],
        "Groups": wording.new_groups(summary),
        "Test": wording.tested(summary),
        "Audits": (line for audit in summary["audits"] for line in audit_lines(audit)),
        "People": [": ".join(line) for line in wording.people(summary)[:MOST_CLASSES]] + wording.disputes(summary),
        "Doubted": _doubted(summary),
        "Features": wording.features(summary["best"]),
        "Chosen": _chosen(summary),
        "Mattered": _listed([f"{name} {share:.0%}" for name, share in summary["importances"].items() if share >= 0.01]),
        "Replay": _replay(summary),
        "Time": _time(summary),
    }
    return sections_text(sections)


def _model_text(summary: Summary) -> str:
    return sections_text(
        {
            "State": [f"model: {wording.state(summary)}"],
            "Warning": summary["warnings"],
            "Columns": [listed(summary["columns"], MOST_CLASSES)] if summary["columns"] else [],
            "Method": [wording.method(summary)],
            "Classes": _classes(summary),
            "Features": wording.features(summary["best"]),
            "Chosen": _chosen(summary),
        }
    )


def _chosen(summary: Summary) -> list[str]:
    return _listed([f"{name}={wording.value(value)}" for name, value in summary["best"].items()])


def sections_text(sections: Mapping[str, Iterable[str]]) -> str:
    """Each section's lines, beside its title."""
    return "\n".join(
        f"{'' if index else title:<10}{_printable(line)}"
        for title, lines in sections.items()
        for index, line in enumerate(lines)
    )


def _printable(line: str) -> str:
    """A line break or a terminal's escape code in a name is shown, not obeyed."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)


def _listed(items: list[str]) -> list[str]:
    lines = items[:1]
    for item in items[1:]:
        lines[-1:] = [f"{lines[-1]}, {item}"] if len(lines[-1] + item) < LINE_WIDTH else [f"{lines[-1]},", item]
    return lines


def _labels(summary: Summary) -> Iterator[str]:
    yield f"{summary['labels']:,} ({wording.sources(summary)})" if summary["labels"] else "none yet"
    if set_aside := wording.set_aside(summary):
        yield set_aside
    if summary["budget"] is not None:
        yield f"{summary['spent']:,} of a budget of {summary['budget']:,} spent"
    if summary["unreached"] and summary["labels"]:
        yield f"{count(summary['unreached'], 'row')} with no path to a label in the graph"


def _classes(summary: Summary) -> Iterator[str]:
    classes = summary["classes"]
    width = min(NAME_WIDTH, max((len(each["name"]) for each in classes[:MOST_CLASSES]), default=0))
    for each in classes[:MOST_CLASSES]:
        predicted = "" if each.get("predicted") is None else f"  {each['predicted']:>10,} predicted"
        own = f"  ({each['self']:,} of the labels are the model's own)" if each.get("self") else ""
        yield f"{each['name']:<{width}}  {each['labels']:>7,} labelled{predicted}{own}"
    if len(classes) > MOST_CLASSES:
        yield f"and {len(classes) - MOST_CLASSES:,} more, which --json lists"


def _moving(summary: Summary) -> Iterator[str]:
    if moved := summary["moved"]:
        before = f" (before it: {', '.join(map(percent, moved[-2::-1]))})" if len(moved) > 1 else ""
        yield f"{percent(moved[-1])} {wording.movement(summary)} in the last round{before}"


def audit_lines(audit: dict[str, Any]) -> Iterator[str]:
    yield f"round {audit['round']}: {wording.audited(audit)}"
    for name, result in audit.get("classes", {}).items():
        yield f"  predicted {name}: {wording.audited(result)}"
    for name, result in audit.get("groups", {}).items():
        yield f"  group {name}: {wording.audited(result)}"


def _doubted(summary: Summary) -> Iterator[str]:
    if doubted := summary["doubted"]:
        yield f"{count(len(doubted), 'label')} that the model doubts"
    for each in doubted[:MOST_DOUBTED]:
        own = " by the model itself" if each["source"] == "self" else ""
        suggested = wording.suggestion(summary, each)
        yield f"id {each['id']}: labelled {each['label']}{own}, looks like {suggested} ({each['doubt']:.0%})"
    if len(doubted) > MOST_DOUBTED:
        yield f"and {len(doubted) - MOST_DOUBTED:,} more, which `autodal export --doubts` lists"


def _replay(summary: Summary) -> Iterator[str]:
    if summary["settings"]["search_seconds"] and summary["searches"]:
        yield f"in place of --search-seconds, give --evaluations {','.join(map(str, summary['searches']))}"


def _time(summary: Summary) -> Iterator[str]:
    if summary["rounds"]:
        work = f"{count(summary['rounds'], 'round')} and {count(summary['evaluations'], 'evaluation')}"
        exchanged = f"; ranks exchanged {summary['bytes']:,} bytes" if summary["bytes"] else ""
        yield f"{wording.duration(summary['seconds'])} for {work}{exchanged}"
    phases = sorted(summary["phases"].items(), key=lambda phase: -phase[1])
    yield from _listed([f"{name} {wording.duration(seconds)}" for name, seconds in phases])
