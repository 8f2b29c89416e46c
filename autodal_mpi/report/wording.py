"""Phrases and number formats that `inspect` and the report share."""

import math
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autodal_mpi.report.summary import SOURCES, Summary

_UNNAMED = "(unnamed)"
_BLANK = "MODULE:NAME"
_FEATURES = {
    "raw": "the columns as they are",
    "edges": "the slopes and bends of a signal, or the directions of an image's edges",
    "patterns": "short shapes learnt from the pool",
    "spectrum": "the strength of frequency bands",
    "words": "words and their pieces (or the columns of a wide sparse matrix), reduced to 256 directions",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    """Nothing but 0 and 1 reads as 0% and 100%."""
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def value(setting: object) -> str:
    return f"{setting:.4g}" if isinstance(setting, float) else str(setting)


def resolved(number: float, step: float) -> str:
    """With enough digits to tell it from a number that is `step` away."""
    extra = math.log10(abs(number) / step) if number and step > 0 else 0
    return f"{number:.{min(4 + max(int(extra), 0), 17)}g}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def state(summary: Summary) -> str:
    """What follows the state's name."""
    match summary["state"]:
        case "waiting":
            return f"{count(summary['waiting'], 'row')} to label, then: {command(summary, 'answer')}"
        case "ready":
            return f"to go on: {command(summary, 'resume')}"
        case "model":
            words = ["autodal", "predict", summary["file"], "NEW", "-o", "labels.csv"]
            return f"to label new rows: {shlex.join(words + member_options(summary['settings']))}"
    return str(summary["job"] or summary["finished"])


def command(summary: Summary, name: str, *arguments: str) -> str:
    """A command that advances the run, with a blank for each of the user's own plug-ins."""
    settings = summary["settings"]
    own = [option for option in ("query", "search") if re.search(r":\D", settings[option] or "")]
    again = member_options(settings) + [word for option in own for word in (f"--{option}", _BLANK)]
    return shlex.join(["autodal", name, summary["file"], *arguments, *again])


def member_options(settings: dict[str, Any]) -> list[str]:
    """A path from a file is never offered for pasting: only the user knows which module to trust."""
    return [word for member in settings["members"] for word in ("--member", f"MODULE:{member['name']}")]


def features(best: dict[str, Any]) -> list[str]:
    """What the winning features are, if there was a choice."""
    kind = best.get("features")
    if kind not in _FEATURES:
        return []
    parts = [_FEATURES[kind]]
    if kind != "raw" and best.get("scale", 1) > 1:
        parts.append(f"after averaging every {best['scale']} samples or pixels into one")
    if kind != "raw" and "cells" in best:
        cells = best["cells"]
        parts.append(
            "anywhere in the row" if cells == 1 else f"in {cells} overlapping stretches (per side of an image)"
        )
    return [", ".join(parts + ["less what is usual in the row's own group"] * (best.get("relative") == "yes"))]


def data(summary: Summary) -> str:
    source = summary["data"]
    names = [Path(path).name for path in source["paths"]]
    files = names[:2] + [f"{len(names) - 2:,} more"] * (len(names) > 2)
    return f"{count(source['rows'], 'row')}, {count(source['columns'], 'feature')}, from {', '.join(files) or 'memory'}"


def method(summary: Summary) -> str:
    settings = summary["settings"]
    chosen = [f"{name} {settings[name]}" for name in ("method", "query", "search", "metric", "seed")]
    chosen += [f"{name} {settings[name]}" for name in ("level", "goal", "find") if settings[name] is not None]
    fixed = [f"--set {name}={setting}" for name, setting in settings["overrides"].items()]
    fixed += [f"member {member['name']} ({member['type']})" for member in settings["members"]]
    return ", ".join(["task number"] * is_numeric(summary) + [each for each in chosen if each != "query None"] + fixed)


def sources(summary: Summary) -> str:
    return ", ".join(f"{number:,} {SOURCES[name]}" for name, number in summary["sources"].items() if number)


def set_aside(summary: Summary) -> str:
    numbers = {"skipped": summary["skipped"], "failed": summary["failed"], "corrected": summary["corrections"]}
    return ", ".join(f"{number:,} {name}" for name, number in numbers.items() if number)


def interval(result: dict[str, Any]) -> str:
    """Rounded outward, so that the interval as printed still covers."""
    low, high = math.floor(round(result["low"] * 1000, 6)), math.ceil(round(result["high"] * 1000, 6))
    return f"{low / 10:.1f}% to {high / 10:.1f}%"


def is_numeric(summary: Summary) -> bool:
    return summary["settings"]["task"] == "number"


def latest_audit(summary: Summary) -> dict[str, Any] | None:
    figure = "rmse" if is_numeric(summary) else "accuracy"
    return next((each for each in reversed(summary["audits"]) if each[figure] is not None), None)


def audited(result: dict[str, Any]) -> str:
    answered = f"{result['answered']:,} of {result['size']:,} answered"
    if result.get("accuracy") is not None:
        return f"{percent(result['accuracy'])} correct, 95% interval {interval(result)}, {answered}"
    if result.get("rmse") is None:
        return answered
    ends = "" if result["low"] is None else f", 95% interval {value(result['low'])} to {value(result['high'])}"
    covered = f"{percent(result['covered'])} within their 90% intervals"
    return f"root mean square error {value(result['rmse'])}{ends}, {covered}, {answered}"


def true_figures(summary: Summary) -> list[tuple[str, str, str]]:
    """What a simulation measured: a title, the figure, and its meaning."""
    meanings = _NUMBER_TRUTH if is_numeric(summary) else _CLASS_TRUTH
    truth = summary["truth"] or {}
    return [
        (title, shown(truth[key]), text) for key, (title, shown, text) in meanings.items() if truth.get(key) is not None
    ]


_CLASS_TRUTH: dict[str, tuple[str, Callable[[float], str], str]] = {
    "error": ("Error", percent, "error on all rows"),
    "accuracy": ("Accuracy", percent, "accuracy on the unlabelled rows"),
    "balanced_accuracy": ("Balanced accuracy", percent, "balanced accuracy, with every class weighing alike"),
}
_NUMBER_TRUTH: dict[str, tuple[str, Callable[[float], str], str]] = {
    "error": ("Error", value, "root mean square error on all rows"),
    "coverage": ("Coverage", percent, "of the unlabelled rows lie within their 90% intervals"),
    "wrong_side": ("Wrong side", percent, "of all rows are on the wrong side of the level"),
}


def best(summary: Summary) -> list[str]:
    found = summary["best_answer"]
    return [f"the best answer so far is {found['value']:.8g}, at id {found['id']}"] if found else []


def movement(summary: Summary) -> str:
    """What `moved` is a share of."""
    return "change in the estimates (against their spread)" if is_numeric(summary) else "of predictions changed"


def weakest(found: dict[str, Any]) -> str:
    rows = "unlabelled rows" if found["evidence"] == "truth" else "labels, each held out in turn"
    return (
        f"{found['name']!r}: the model gets {found['right']:,} right of its {found['rows']:,} {rows}, "
        f"and most often takes it for {found['taken_for']!r}"
    )


def finding(summary: Summary) -> list[str]:
    if not (found := summary["finding"]):
        return []
    text = f"{count(found['found'], 'row')} of {found['class']!r} found, with {summary['spent']:,} asked about"
    if found["most_unfound"] and not found["drawn"]:
        drawer = "the run" if summary["options"].get("recall") else "--recall 0.95"
        return [text, f"only random draws can tell how many remain; {drawer} makes them once the finds dry up"]
    recall = f"{math.floor(1000 * found['least_recall']) / 10:g}%"
    return [text, f"with 95% confidence at most {found['most_unfound']:,} remain, a recall of at least {recall}"]


def outlook(summary: Summary) -> list[str]:
    """Whether more labels would help."""
    if not (ahead := summary["forecast"]):
        return []
    gain, low, high = (f"{100 * ahead[key]:.2g}" for key in ("gain", "low", "high"))
    return [
        f"doubling the labels to {ahead['labels']:,} should lower the error by about {gain} points ({low} to {high})"
    ]


def tested(summary: Summary) -> list[str]:
    figures = (summary["test"] or {}).items()
    parts = [
        f"an error of {value(each)}" if name == "rmse" else f"{percent(each)} {name.replace('_', ' ')}"
        for name, each in figures
    ]
    return [f"{' and '.join(parts)} on the test rows"] if parts else []


def suggestion(summary: Summary, doubt: dict[str, Any]) -> str:
    if not is_numeric(summary):
        return doubt["suggested"]
    return resolved(float(doubt["suggested"]), abs(float(doubt["suggested"]) - float(doubt["label"])))


def people(summary: Summary) -> list[tuple[str, str]]:
    """Each person, then each pair, with what is known of them."""
    found = summary["agreement"] or {"people": [], "pairs": []}
    lines = []
    for each in found["people"]:
        reliable = "" if each["reliability"] is None else f", reliability {each['reliability']:.2f}"
        lines.append((each["name"] or _UNNAMED, count(each["answers"], "answer") + reliable))
    for pair in found["pairs"]:
        if "difference" in pair:
            result = f"differ by {value(pair['difference'])} (root mean square)"
        else:
            result = f"agree on {percent(pair['agreement'])}" + f" (kappa {pair['kappa'] or 0:.2f})" * (
                pair["kappa"] is not None
            )
        names = " and ".join(name or _UNNAMED for name in pair["names"])
        lines.append((names, f"share {count(pair['rows'], 'row')}, and {result}"))
    return lines


def disputes(summary: Summary) -> list[str]:
    if not (found := summary["agreement"]) or not found["disputed"]:
        return []
    listing = shlex.join(["autodal", "export", summary["file"], "--disputes", "-o", "disputes.csv"])
    return [f"people differ on {count(found['disputed'], 'row')}; to settle them, start with: {listing}"]


def new_groups(summary: Summary) -> list[str]:
    if (accuracy := summary["new_groups_accuracy"]) is None:
        return []
    return [
        f"on new groups, expect an accuracy of about {accuracy:.0%}, or less if many of the pool's own rows are "
        "mislabelled; `autodal score` measures it on labelled ones"
    ]
