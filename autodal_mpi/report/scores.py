"""How predictions compare with known labels, counted block by block: what `autodal score` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.report.text import sections_text
from autodal_mpi.report.wording import count, percent

Score = dict[str, Any]
Confusion = Counter[tuple[str, str]]  # rows by true and predicted class

CONFIDENCE_BINS = 10
MOST_LINES = 100


class Scorer:
    def __init__(self) -> None:
        self._groups: dict[str, Confusion] = defaultdict(Counter)
        self._bins = np.zeros((3, CONFIDENCE_BINS))  # rows, their confidences' sum, and how many are right
        self.rows = self.unlabelled = 0

    def add(self, truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray, groups: Sequence[str]) -> None:
        """Classes are given by name. A row whose truth is "" is left out."""
        known = truth != ""
        self.rows += int(known.sum())
        self.unlabelled += int((~known).sum())
        for (group, true, guess), rows in Counter(zip(groups, truth, predicted, strict=True)).items():
            if true:
                self._groups[group][true, guess] += rows
        sure = confidence[known].astype(float)
        bins = np.searchsorted(np.linspace(0, 1, CONFIDENCE_BINS + 1)[1:-1], sure)
        self._bins += [np.bincount(bins, each, CONFIDENCE_BINS) for each in (None, sure, (truth == predicted)[known])]

    def result(self, by: str | None) -> Score:
        whole: Confusion = Counter()
        for confusion in self._groups.values():
            whole.update(confusion)
        groups = [{"name": name, **_figures(self._groups[name])} for name in in_reading_order(self._groups) if by]
        return _figures(whole) | {
            "unlabelled": self.unlabelled,
            "calibration": self._calibration(),
            "by": by,
            "groups": groups,
        }

    def _calibration(self) -> Score:
        _, confidence, right = self._bins
        bins = [
            {"up_to": (at + 1) / CONFIDENCE_BINS, "rows": int(rows), "confidence": sure / rows, "accuracy": hits / rows}
            for at, (rows, sure, hits) in enumerate(self._bins.T.tolist())
            if rows
        ]
        error = float(np.abs(confidence - right).sum() / self.rows)
        return {"error": error, "confidence": float(confidence.sum() / self.rows), "bins": bins}


def _figures(confusion: Confusion) -> Score:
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


def score_text(score: Score) -> str:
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
            "Classes": _table("", score["classes"], ("precision", "recall")),
            "Trust": [
                f"{percent(calibration['confidence'])} mean confidence",
                f"{percent(calibration['error'])} calibration error, the mean gap between confidence and accuracy:",
                *_table("", bins, ("confidence", "accuracy")),
            ],
            "Groups": _table(score["by"], groups, ("accuracy", "balanced_accuracy", "baseline")) if groups else [],
        }
    )


def _table(title: str, entries: list[Score], shares: Sequence[str]) -> Iterator[str]:
    lines = [[title, "rows", *(key.replace("_", " ") for key in shares)]] + [
        [each["name"], f"{each['rows']:,}", *("-" if each[key] is None else percent(each[key]) for key in shares)]
        for each in entries[:MOST_LINES]
    ]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *figures in lines:
        yield "  ".join([name.ljust(first), *map(str.rjust, figures, widths)])
    if len(entries) > MOST_LINES:
        yield f"and {len(entries) - MOST_LINES:,} more, which --json lists"
