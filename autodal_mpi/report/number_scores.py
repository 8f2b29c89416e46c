"""How estimates compare with known outcomes, summed block by block: what `autodal score` prints for numbers."""

from collections import defaultdict

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.report.scores import NO_LABELS, ScoreSheet, table_lines
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.report.text import sections_text
from autodal_mpi.report.wording import count, percent, resolved, value
from autodal_mpi.storage.run import Estimates


class NumberScorer:
    def __init__(self, level: float | None) -> None:
        self._level, self._unlabelled = level, 0
        self._origin: float | None = None  # subtracted from the outcomes, whose squares would lose their spread
        self._sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(8))

    def add(self, truth: np.ndarray, block: Estimates, groups: list[str]) -> None:
        known = ~np.isnan(truth)
        self._unlabelled += int(np.sum(~known))
        if not known.any():
            return
        if self._origin is None:
            self._origin = float(truth[known][0])
        error, centred = block.value - truth, truth - self._origin
        covered = (block.low <= truth) & (truth <= block.high)
        wrong_side = ~known if block.above is None else (block.above > 0.5) != (truth > self._level)
        terms = np.column_stack([known, error, abs(error), error**2, centred, centred**2, covered, wrong_side])[known]
        names, codes = np.unique(np.array(groups, object)[known], return_inverse=True)
        sums = np.zeros((len(names), terms.shape[1]))
        np.add.at(sums, codes, terms)
        for name, each in zip(names, sums, strict=True):
            self._sums[name] += each

    def result(self, by: str | None) -> ScoreSheet:
        if not self._sums:
            raise InputError(NO_LABELS)
        groups = [{"name": name, **self._figures(self._sums[name])} for name in in_reading_order(self._sums) if by]
        whole = self._figures(np.sum(list(self._sums.values()), axis=0))
        return whole | {"unlabelled": self._unlabelled, "by": by, "groups": groups}

    def _figures(self, sums: np.ndarray) -> ScoreSheet:
        _, bias, mae, squared, mean, second, covered, wrong_side = (sums / sums[0]).tolist()
        variance = max(second - mean**2, 0)
        return {
            "rows": int(sums[0]),
            "rmse": squared**0.5,
            "mae": mae,
            "bias": bias,
            "r2": 1 - squared / variance if variance else None,
            "covered": covered,
            "wrong_side": None if self._level is None else wrong_side,
            "baseline": {"value": mean + self._origin, "rmse": variance**0.5},
        }


def number_score_text(score: ScoreSheet) -> str:
    baseline, side = score["baseline"], score["wrong_side"]
    left_out = f"; {score['unlabelled']:,} without a label are left out" if score["unlabelled"] else ""
    formats = {"rmse": value, "mae": value, "bias": value, "covered": percent}
    return sections_text(
        {
            "Warning": score["warnings"],
            "Scored": [count(score["rows"], "row") + left_out],
            "Error": [
                f"{value(score['rmse'])} root mean square, {value(score['mae'])} mean absolute",
                f"{value(score['bias'])} bias, the mean of estimate less outcome",
                f"{value(baseline['rmse'])} from naming the mean, {resolved(baseline['value'], baseline['rmse'])}",
            ],
            "Trust": [f"{percent(score['covered'])} of the rows lie within their 90% intervals"],
            "Level": [] if side is None else [f"{percent(side)} of the rows are on the wrong side"],
            "Groups": table_lines(score["by"], score["groups"], formats) if score["groups"] else [],
        }
    )
