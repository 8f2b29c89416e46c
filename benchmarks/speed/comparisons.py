"""The rows of the speed benchmark: which jobs each one runs, and the targets that their figures are held to."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from benchmarks.results import markdown_table
from benchmarks.speed.jobs import RANK_COUNTS, SHARED_COMMANDS, Figures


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
    return [faster(ours, forest, "the forest", 3), lower_error(ours, forest, "the forest")]


def to_peers_error(ours: Figures, forest: Figures) -> list[Target]:
    return [faster(ours, forest, "the forest", 6), lower_error(ours, forest, "the forest")]


def predict(ours: Figures, forest: Figures) -> list[Target]:
    return [Target("microseconds per row, against the forest", ours["microseconds"], most=forest["microseconds"])]


def shared(*runs: Figures) -> list[Target]:
    pairs = zip(SHARED_COMMANDS, runs[::2], runs[1::2], strict=True)
    return [faster(two, one, f"`{name}` on one rank", 1.7) for name, one, two in pairs]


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
        Target("GiB, all ranks together", ours["total_mib"] / 1024, most=2),
        Target("macro precision-recall area, against the forest", ours["macro_area"], forest["macro_area"]),
    ]


def ranks(*runs: Figures) -> list[Target]:
    gain = runs[0]["critical"] / runs[-1]["critical"]
    return [
        faster(runs[1], runs[0], "one rank", 1.8),
        Target(f"the same on {RANK_COUNTS[-1]}, by critical path", gain, 12),
    ]


def critical_paths(*runs: Figures) -> str:
    rows = [
        [count, f"{run['seconds']:.1f}", f"{run['critical']:.1f}", f"{runs[0]['critical'] / run['critical']:.1f}"]
        for count, run in zip(RANK_COUNTS, runs, strict=True)
    ]
    return markdown_table(["Ranks", "Seconds here", "Critical path", "Times as fast as one"], rows)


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
    "peers-error": Comparison(("autodal-to-peers-error", "forest"), to_peers_error),
    "predict": Comparison(("autodal-predict", "forest-predict"), predict),
    "tuned": Comparison(("autodal-tuned", "tuned"), tuned),
    "answer": Comparison(("autodal-answer", "forest-round"), answer),
    "start-up": Comparison(("autodal-help", "autodal-inspect"), start_up),
    "one-fit": Comparison(("autodal-one-fit", "label-spreading", "faiss-graphlearning"), one_fit),
    "first-run": Comparison(("autodal-first-run", "autodal-campaign", "pynndescent-first-call"), first_run, 1),
    "noisy": Comparison(("autodal-noisy", "forest-noisy", "autodal-campaign"), noisy, 1),
    "ranks": Comparison(tuple(f"autodal-noisy-on-{count}" for count in RANK_COUNTS), ranks, 1, critical_paths),
    "shared": Comparison(tuple(f"autodal-{name}-on-{n}" for name in SHARED_COMMANDS for n in (1, 2)), shared, 1),
    "ten-million": Comparison(("autodal-1-million", "autodal-10-million"), ten_million, 1),
}
