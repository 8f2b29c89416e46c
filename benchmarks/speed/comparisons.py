"""The rows of the speed benchmark: which jobs each one runs, and the targets that their figures are held to."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from benchmarks.speed.jobs import Figures
from benchmarks.speed.rank_model import rank_tables


class Target(NamedTuple):
    figure: str
    value: float
    least: float = -inf
    most: float = inf

    def cells(self) -> list[str]:
        bound = f"at least {self.least:.4g}" if self.most == inf else f"at most {self.most:.4g}"
        return [self.figure, f"{self.value:.4g}", bound, "met" if self.least <= self.value <= self.most else "missed"]


@dataclass(frozen=True)
class Comparison:
    jobs: tuple[str, ...]
    targets: Callable[..., list[Target]]  # given the jobs' figures, in that order
    repeats: int = 3
    more: Callable[..., str] | None = None  # further tables, from the same figures


def faster(ours: Figures, theirs: Figures, name: str, least: float) -> Target:
    return Target(f"times as fast as {name}", theirs["seconds"] / ours["seconds"], least)


def lower_error(ours: Figures, theirs: Figures, name: str) -> Target:
    return Target(f"error in %, against {name}", 100 * ours["error"], most=100 * theirs["error"])


def campaign(ours: Figures, forest: Figures, _graph: Figures) -> list[Target]:
    return [faster(ours, forest, "the forest", 2), lower_error(ours, forest, "the forest")]


def tuned(ours: Figures, peer: Figures) -> list[Target]:
    return [faster(ours, peer, "the tuned peer", 10), lower_error(ours, peer, "the tuned peer")]


def one_fit(ours: Figures, spreading: Figures, graph: Figures) -> list[Target]:
    return [faster(ours, spreading, "LabelSpreading", 25), faster(ours, graph, "faiss + GraphLearning", 2)]


def answer(ours: Figures, forest: Figures) -> list[Target]:
    return [faster(ours, forest, "one round of the forest", 1)]


def start_up(usage: Figures, inspect: Figures) -> list[Target]:
    return [
        Target(f"of Numba, scikit-learn and MPI, imported by `{name}`", figures["heavy_imports"], most=0)
        for name, figures in (("--help", usage), ("inspect", inspect))
    ]


def first_run(cold: Figures, warm: Figures, peer: Figures) -> list[Target]:
    share = (cold["seconds"] - warm["seconds"]) / peer["seconds"]
    return [Target("time added by compiling, as a share of pynndescent's first call", share, most=0.25)]


def noisy(ours: Figures, forest: Figures, clean: Figures) -> list[Target]:
    return [
        Target("times as long as the run without variants", ours["seconds"] / clean["seconds"], most=20),
        Target("GiB, all ranks together", ours["total_mib"] / 1024, most=3),
        Target("macro precision-recall area, against the forest", ours["macro_area"], forest["macro_area"]),
    ]


def two_ranks(one: Figures, two: Figures, idle: Figures) -> list[Target]:
    alone, busiest = (max(figures["rank_mib"]) - min(idle["rank_mib"]) for figures in (one, two))
    memory = Target("MiB of the busiest rank, less an idle rank's", busiest, most=max(0.6 * alone, 512))
    return [faster(two, one, "one rank", 1.8), memory]


def ten_million(tenth: Figures, whole: Figures) -> list[Target]:
    return [
        Target("MiB of the busiest rank", max(whole["rank_mib"]), most=1024),
        Target("times as long as a tenth of the rows", whole["seconds"] / tenth["seconds"], most=10),
        Target(
            "the same for rank 0's own work in the rounds", whole["rounds"]["alone"] / tenth["rounds"]["alone"], most=2
        ),
    ]


COMPARISONS = {
    "campaign": Comparison(("autodal-campaign", "forest", "graph"), campaign),
    "tuned": Comparison(("autodal-tuned", "tuned"), tuned),
    "answer": Comparison(("autodal-answer", "forest-round"), answer),
    "start-up": Comparison(("autodal-help", "autodal-inspect"), start_up),
    "one-fit": Comparison(("autodal-one-fit", "label-spreading", "faiss-graphlearning"), one_fit),
    "first-run": Comparison(("autodal-first-run", "autodal-campaign", "pynndescent-first-call"), first_run, 1),
    "noisy": Comparison(("autodal-noisy", "forest-noisy", "autodal-campaign"), noisy, 1),
    "two-ranks": Comparison(
        ("autodal-noisy-1-rank", "autodal-noisy-2-ranks", "autodal-idle"), two_ranks, 1, rank_tables
    ),
    "ten-million": Comparison(("autodal-1-million", "autodal-10-million"), ten_million, 1),
}
