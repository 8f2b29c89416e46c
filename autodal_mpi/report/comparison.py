"""The page of `autodal compare`: each combination's mean learning curve over the seeds, with 95% intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.report import wording
from autodal_mpi.report.charts import Chart, colour, ticks
from autodal_mpi.report.markup import Markup, document, tag
from autodal_mpi.report.widgets import card, legend, name, table
from autodal_mpi.settings import Settings

TITLES = {"found": "Rows found", "best_value": "Best value", "error": "Error", "balanced_accuracy": "Balanced accuracy"}


@dataclass(frozen=True)
class Curves:
    """One figure of one combination."""

    name: str
    colour: str
    labels: np.ndarray
    by_seed: np.ndarray  # seeds x rounds


def mean_and_margin(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the first axis: the mean, and half the width of its 95% interval by Student's t. One sample has none."""
    from scipy.special import stdtrit

    mean, count = samples.mean(axis=0), len(samples)
    if count < 2:
        return mean, np.full_like(mean, np.nan)
    return mean, stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count)


def comparison_page(title: str, rounds: Mapping[str, np.ndarray], varied: Sequence[str], settings: Settings) -> str:
    """`rounds` is the tidy table, in the order of combination, seed and round."""
    seeds, cards = len(np.unique(rounds["seed"])), []
    names = np.array(
        [", ".join(f"{key}={rounds[key][at]}" for key in varied) or "as given" for at in range(len(rounds["seed"]))]
    )
    for key, heading in TITLES.items():
        if key not in rounds:
            continue
        curves = []
        for index, text in enumerate(dict.fromkeys(names.tolist())):
            labels, values = (rounds[column][names == text].reshape(seeds, -1) for column in ("labels", key))
            measured = (labels[0] > 0) & np.isfinite(values).all(axis=0)
            if measured.any():
                curves.append(Curves(text, colour(index), labels[0, measured], values[:, measured].astype(float)))
        is_share = key == "balanced_accuracy" or (key == "error" and settings.task == "classes")
        if curves:
            cards += [_chart(heading, curves, is_share), _endings(heading, curves, is_share)]
    spread = "Bands and ± are 95% intervals of the mean." if seeds > 1 else "One seed gives no interval."
    header = tag(
        "header", tag("h1", title), tag("p", f"Means over {wording.count(seeds, 'seed')}. {spread}", class_="soft")
    )
    return document(f"{title} · autodal comparison", "report.css", header, tag("main", *cards))


def _chart(heading: str, curves: list[Curves], is_share: bool) -> Markup:
    bands = [mean_and_margin(each.by_seed) for each in curves]
    means = np.concatenate([mean for mean, _ in bands])
    y_ticks = ticks(0 if is_share and heading == "Error" else means.min(), means.max(), whole=heading == "Rows found")
    x_ticks = ticks(0, max(each.labels.max() for each in curves), whole=True)
    chart = Chart(x_ticks, y_ticks, "labels", heading.lower(), shares="y" * is_share)
    for each, (mean, margin) in zip(curves, bands, strict=True):
        chart.band(each.labels, mean - margin, mean + margin, each.colour)
    for each, (mean, _) in zip(curves, bands, strict=True):
        chart.line(each.labels, mean, each.colour)
    return card(heading, "After each round.", chart.svg(), legend(name(each.name, each.colour) for each in curves))


def _endings(heading: str, curves: list[Curves], is_share: bool) -> Markup:
    shown: Callable[[float], str] = "{:.2%}".format if is_share else wording.value

    def spread(samples: np.ndarray) -> str:
        mean, margin = map(float, mean_and_margin(samples))
        return (shown(mean) if is_share else wording.resolved(mean, margin)) + (
            f" ± {shown(margin)}" if np.isfinite(margin) else ""
        )

    first = curves[0].by_seed[:, -1]
    lines = [
        (name(each.name, each.colour), spread(each.by_seed[:, -1]), spread(each.by_seed[:, -1] - first) if at else "")
        for at, each in enumerate(curves)
    ]
    note = "The difference is taken seed by seed. Where its interval includes 0, it may be chance."
    return card(f"{heading} at the end", note, table(["Settings", heading, "Less the first"], lines))
