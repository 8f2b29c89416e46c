"""Each claim of the paper as a test of the measurements."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.reproduce.measured import SHOWN, Measured
from benchmarks.reproduce.protocol import ABNORMAL, AUTOML, FREED, RIVALS, TUNED, Task

ECG_GAINS = {"h": 1.8, "sigma": 0.7, "mu": 0.5}
ECG_RANGES = {"h": (10, 30), "sigma": (20, 50), "mu": (0.7, 0.8)}


class Finding(NamedTuple):
    text: str
    holds: bool
    complete: bool  # every method that it needs has at least one run in every cell

    def verdict(self) -> str:
        return ("holds" if self.holds else "fails") + ("" if self.complete else " on a partial run")


Test = Callable[[Measured, str], Finding | None]  # None: nothing to go by yet


def present(values: list[float]) -> np.ndarray:
    return np.array([value for value in values if not np.isnan(value)])


def tally(leads: list[float], share: float, unit: str, complete: bool) -> Finding | None:
    """A tie for first place counts as best."""
    if not len(found := present(leads)):
        return None
    best, ties = np.sum(found >= 0), np.sum(found == 0)
    text = f"{best} of {len(found)} {unit}" + (f", {ties} of them tied" if ties else "")
    return Finding(text, bool(best / len(found) >= share), complete)


def best_in_cells(measured: Measured, method: str) -> Finding | None:
    cells = measured.settings("cells")
    leads = [measured.lead(cell, method, RIVALS) for cell in cells]
    return tally(leads, 23 / 25, "cells", measured.complete(cells, (method, *RIVALS)))


def within_interval_of_best(measured: Measured, method: str) -> Finding | None:
    cells, others = measured.settings("cells"), tuple(name for name in SHOWN if name != method)
    leads = [
        measured.lead(cell, method, others) + 100 * measured.interval(cell, measured.best(cell, others))
        for cell in cells
    ]
    return tally(leads, 23 / 25, "cells", measured.complete(cells, SHOWN))


def best_after_search(measured: Measured, method: str) -> Finding | None:
    ends = [cell for cell in measured.settings("iterations") if cell.evaluations == max(measured.protocol.iterations)]
    leads = [measured.lead(cell, method, AUTOML) for cell in ends]
    return tally(leads, 4 / 5, "sets", measured.complete(ends, (method, *AUTOML)))


def best_area(part: str, measured: Measured, method: str) -> Finding | None:
    cell = measured.curve_setting(part)
    rivals = tuple(name for name in RIVALS if cell._replace(method=name) in measured.protocol.cells(part))
    leads = [measured.lead(cell, method, rivals, f"area_{name}") for name in ABNORMAL]
    return tally(leads, 1, "classes", measured.complete([cell], (method, *rivals)))


def ahead(
    part: str, others: tuple[str, ...], points: float, measured: Measured, method: str, below: float = 1
) -> Finding | None:
    """On average over the part's cells, by at least `points`."""
    cells = [cell for cell in measured.settings(part) if cell.share < below]
    if not len(leads := present([measured.lead(cell, method, others) for cell in cells])):
        return None
    text = f"{leads.mean():+.1f} points on average, from {leads.min():+.1f} to {leads.max():+.1f}"
    return Finding(text, bool(leads.mean() >= points), measured.complete(cells, (method, *others)))


def rises_with_shards(measured: Measured, method: str) -> Finding | None:
    cells = measured.settings("shards")
    done = [cell for cell in cells if measured.runs(cell, method)]
    many = [measured.mean(cell, method) for cell in done if cell.shards >= 25]
    if not many or cells[0] not in done:
        return None
    text = ", ".join(f"{measured.mean(cell, method):.1%} on {cell.shards}" for cell in done)
    return Finding(text, min(many) > measured.mean(cells[0], method), done == cells)


def gains(measured: Measured, cell: Task) -> dict[str, float]:
    """Points over DAL from tuning one hyperparameter, and from tuning all."""
    variants = {**{name: f"tune-{name}" for name in TUNED}, "all": "paper-knn"}
    return {name: measured.lead(cell, variant, ("dal",)) for name, variant in variants.items()}


def width_matters_most(measured: Measured, _method: str) -> Finding | None:
    cells = measured.settings("ablation")[:-1]
    found = [gains(measured, cell) for cell in cells if measured.complete([cell], tuple(FREED))]
    leads = [gain["sigma"] - max(gain["mu"], gain["h"], 0) - 1e-6 for gain in found]  # a tie, or no gain, is not most
    return tally(leads, 3 / 5, "sets", len(found) == len(cells))


def gain_of(data: str, name: str, points: float, measured: Measured, _method: str) -> Finding | None:
    found = present([gains(measured, cell)[name] for cell in measured.settings("ablation") if cell.data == data])
    return Finding(f"{found[0]:+.1f} points", bool(found[0] >= points), True) if len(found) else None


def chosen_within(name: str, measured: Measured, _method: str) -> Finding | None:
    if not (values := measured.values(measured.settings("ablation")[-1], "paper-knn", name)):
        return None
    low, high = ECG_RANGES[name]
    return Finding(
        f"the search's median choice is {np.median(values):.3g}", bool(low <= np.median(values) <= high), True
    )


COMPARISONS: dict[str, Test] = {
    "Best in 23 of 25 cells": best_in_cells,
    "5 points over supervised AutoML below 1% labelled": partial(ahead, "cells", AUTOML, 5, below=0.01),
    "2 points over DAL": partial(ahead, "cells", ("dal",), 2),
    "Best on four of five sets at the end of the search": best_after_search,
    "Best area on S, V, F and Q: the heartbeats": partial(best_area, "heartbeats"),
    "Best area on S, V, F and Q: their noisy variants": partial(best_area, "noisy"),
    "3 points ahead on the heartbeats": partial(ahead, "heartbeats", RIVALS, 3),
    "Accuracy rises with the number of machines, up to 25": rises_with_shards,
    "Our own aim: best, or within the best's interval, in 23 of 25 cells": within_interval_of_best,
}
ABLATIONS: dict[str, Test] = {
    "Tuning sigma gains most on three of five sets": width_matters_most,
    "Breast cancer: tuning sigma gains 3 points": partial(gain_of, "breast_cancer", "sigma", 3),
    "Breast cancer: tuning all gains 4.6 points": partial(gain_of, "breast_cancer", "all", 4.6),
    "Diabetes: tuning h gains 2 points": partial(gain_of, "diabetes", "h", 2),
    "Diabetes: tuning all gains 2.4 points": partial(gain_of, "diabetes", "all", 2.4),
    **{f"Heartbeats: tuning {n} gains {x} points": partial(gain_of, "heartbeats", n, x) for n, x in ECG_GAINS.items()},
    **{f"Heartbeats: the best {n} is {a} to {b}": partial(chosen_within, n) for n, (a, b) in ECG_RANGES.items()},
}


def claim_rows(measured: Measured, claims: dict[str, Test], methods: tuple[str, ...]) -> Iterator[list[str]]:
    for claim, test in claims.items():
        row = [claim]
        for finding in (test(measured, method) for method in methods):
            row += [finding.text, finding.verdict()] if finding else ["", "not measured"]
        yield row
