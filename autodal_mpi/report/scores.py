"""How predictions compare with known labels, counted block by block: what `autodal score` prints."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.report.text import sections_text
from autodal_mpi.report.wording import count, percent
from autodal_mpi.storage.class_names import KnownClasses, LabelOrigin, read_labels
from autodal_mpi.storage.run import Predictions
from autodal_mpi.storage.text import listed

ScoreSheet = dict[str, Any]
Confusion = Counter[tuple[str, str]]  # rows by true and predicted class

CONFIDENCE_BINS = 10
MOST_LINES = 100
NO_LABELS = "no row has a label to score against. If they are in another column, name it with --label"


class ClassScorer:
    """Labels are counted as they are spelt, since what a spelling means can depend on all the others."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = np.array(classes, object)
        self.spellings: Counter[str] = Counter()
        self._rows: Counter[tuple[str, str, str, int]] = Counter()  # by group, spelling, prediction and confidence bin
        self._confidence: dict[tuple[str, int], float] = defaultdict(float)  # summed, by spelling and bin

    def add(self, labels: list[str], block: Predictions, groups: list[str]) -> None:
        predicted, confidence = self._classes[block.classes], block.probability[np.arange(len(block)), block.classes]
        bins = np.searchsorted(np.linspace(0, 1, CONFIDENCE_BINS + 1)[1:-1], confidence).tolist()
        self.spellings.update(labels)
        self._rows.update(zip(groups, labels, predicted, bins, strict=True))
        for label, at, sure in zip(labels, bins, confidence.tolist(), strict=True):
            self._confidence[label, at] += sure

    def result(self, meanings: Mapping[str, str], by: str | None) -> ScoreSheet:
        """`meanings` has each spelling's class, or "" to leave its rows out."""
        whole: Confusion = Counter()
        groups: dict[str, Confusion] = defaultdict(Counter)
        sizes, confidence, right = np.zeros((3, CONFIDENCE_BINS))
        for (group, label, guess, at), rows in self._rows.items():
            if true := meanings[label]:
                whole[true, guess] += rows
                groups[group][true, guess] += rows
                sizes[at] += rows
                right[at] += rows * (true == guess)
        for (label, at), total in self._confidence.items():
            confidence[at] += total * bool(meanings[label])
        return _figures(whole) | {
            "unlabelled": self.spellings.total() - whole.total(),
            "calibration": _calibration(sizes, confidence, right),
            "by": by,
            "groups": [{"name": name, **_figures(groups[name])} for name in in_reading_order(groups) if by],
        }


def label_meanings(spellings: Counter[str], classes: Sequence[str], unknown: Sequence[str] | None) -> dict[str, str]:
    """The class that each spelling means, by the rules for the pool's labels. Refuses labels that cannot be scored."""
    known = KnownClasses(dict.fromkeys(classes, 1), declared=True, unknown=unknown)
    meanings = read_labels(spellings, known, LabelOrigin(spellings.total()), lambda _: "the labels")
    found = sorted(set(meanings.values()) - {""})
    if not found:
        raise InputError(NO_LABELS)
    if set(found).isdisjoint(classes):
        raise InputError(f"none of the labels, {listed(found)}, is among the model's classes, {listed(classes)}")
    return meanings


def _calibration(sizes: np.ndarray, confidence: np.ndarray, right: np.ndarray) -> ScoreSheet:
    """From each bin's rows, the sum of their confidences, and how many of them are right."""
    bins = [
        {"up_to": (at + 1) / CONFIDENCE_BINS, "rows": int(rows), "confidence": sure / rows, "accuracy": hits / rows}
        for at, (rows, sure, hits) in enumerate(np.c_[sizes, confidence, right].tolist())
        if rows
    ]
    error, mean = (float(each.sum() / sizes.sum()) for each in (abs(confidence - right), confidence))
    return {"error": error, "confidence": mean, "bins": bins}


def _figures(confusion: Confusion) -> ScoreSheet:
    true: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for (actual, guess), rows in confusion.items():
        true[actual] += rows
        predicted[guess] += rows
    classes = [
        {
            "name": name,
            "rows": true[name],
            "predicted": predicted[name],
            "precision": confusion[name, name] / predicted[name] if predicted[name] else None,
            "recall": confusion[name, name] / true[name] if true[name] else None,
        }
        for name in in_reading_order(true | predicted)
    ]
    commonest = max(in_reading_order(true), key=true.__getitem__)
    return {
        "rows": true.total(),
        "accuracy": sum(confusion[name, name] for name in true) / true.total(),
        "balanced_accuracy": sum(confusion[name, name] / true[name] for name in sorted(true)) / len(true),
        "baseline": {"class": commonest, "accuracy": true[commonest] / true.total()},
        "classes": classes,
    }


def score_text(score: ScoreSheet) -> str:
    baseline, calibration = score["baseline"], score["calibration"]
    left_out = f"; {score['unlabelled']:,} without a label are left out" if score["unlabelled"] else ""
    bins = [each | {"name": f"up to {each['up_to']:.0%}"} for each in calibration["bins"]]
    groups = [each | {"baseline": each["baseline"]["accuracy"]} for each in score["groups"]]
    return sections_text(
        {
            "Warning": score["warnings"],
            "Scored": [count(score["rows"], "row") + left_out],
            "Accuracy": [
                percent(score["accuracy"]),
                f"{percent(score['balanced_accuracy'])} balanced accuracy, the mean of the classes' recalls",
                f"{percent(baseline['accuracy'])} from always naming the commonest class, {baseline['class']!r}",
            ],
            "Classes": table_lines("", score["classes"], dict.fromkeys(("precision", "recall"), percent)),
            "Trust": [
                f"{percent(calibration['confidence'])} mean confidence",
                f"{percent(calibration['error'])} calibration error, the mean gap between confidence and accuracy:",
                *table_lines("", bins, dict.fromkeys(("confidence", "accuracy"), percent)),
            ],
            "Groups": table_lines(
                score["by"], groups, dict.fromkeys(("accuracy", "balanced_accuracy", "baseline"), percent)
            )
            if groups
            else [],
        }
    )


def table_lines(title: str, entries: list[ScoreSheet], shown: Mapping[str, Callable[[float], str]]) -> Iterator[str]:
    lines = [[title, "rows", *(key.replace("_", " ") for key in shown)]] + [
        [each["name"], f"{each['rows']:,}", *("-" if each[key] is None else shown[key](each[key]) for key in shown)]
        for each in entries[:MOST_LINES]
    ]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *figures in lines:
        yield "  ".join([name.ljust(first), *map(str.rjust, figures, widths)])
    if len(entries) > MOST_LINES:
        yield f"and {len(entries) - MOST_LINES:,} more, which --json lists"
