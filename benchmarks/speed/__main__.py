"""Time autodal and its peers as whole processes, one after the other. Leave the machine idle meanwhile."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.process import CORES
from benchmarks.results import absolute, add_results_option, markdown_table, publish, stored
from benchmarks.speed.comparisons import COMPARISONS
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.jobs import Figures, Job, Jobs
from benchmarks.speed.wide import CASES, growth_table, time_commands

ROWS = (*COMPARISONS, *CASES)
SCORES = {"error": "Error", "balanced_accuracy": "Balanced accuracy", "macro_area": "Macro precision-recall area"}


def job_cells(name: str, runs: list[Figures], median: Figures) -> list[object]:
    return [
        name,
        f"{median['seconds']:.2f}",
        ", ".join(f"{run['seconds']:.2f}" for run in runs),
        f"{median['cpu_seconds']:.1f}",
        ", ".join(f"{mib:.0f}" for mib in median["rank_mib"]),
        f"{median['total_mib']:.0f}",
        *(f"{median[key]:.2%}" if key in median else "" for key in SCORES),
    ]


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.folder = options.results / ("speed" if options.scale == 1 else f"speed-scale-{options.scale:g}")
        self.inputs = Inputs(options.data, self.folder / "inputs", options.scale)
        self.jobs = Jobs(self.inputs).by_name
        self.fresh: set[str] = set()

    def measured(self, name: str, job: Job) -> Figures:
        def run() -> Figures:
            print(f"running {name}", flush=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                return job(Path(scratch))

        again = self.options.again == "all" or (self.options.again == "autodal" and name.startswith("autodal"))
        figures = stored(self.folder / f"{name}.json", run, again and name not in self.fresh)
        self.fresh.add(name)
        return figures

    def comparison(self, row: str) -> str:
        comparison = COMPARISONS[row]
        runs: dict[str, list[Figures]] = {name: [] for name in comparison.jobs}
        for repeat in range(self.options.repeats or comparison.repeats):  # in turns, so that drift hits all alike
            for name, figures in runs.items():
                figures.append(self.measured(f"{name}.{repeat}", self.jobs[name]))
        medians = [sorted(each, key=lambda run: run["seconds"])[len(each) // 2] for each in runs.values()]
        header = ["Job", "Seconds", "Each run", "CPU seconds", "MiB per rank", "MiB in all", *SCORES.values()]
        targets = [target.cells() for target in comparison.targets(*medians)]
        jobs = markdown_table(header, map(job_cells, runs, runs.values(), medians))
        more = f"\n{comparison.more(*medians)}" if comparison.more else ""
        return f"{jobs}\n{markdown_table(['Figure', 'Measured', 'Target', ''], targets)}{more}"

    def wide(self, row: str) -> str:
        tenth, whole = (
            self.measured(f"autodal-{row}.{size:g}", partial(time_commands, CASES[row].shrunk(factor), self.inputs))
            for size in (0.1, 1)
            for factor in [size * self.options.scale]
        )
        return growth_table(tenth, whole)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("data", type=absolute, help="the folder that holds heartbeats.h5")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--repeats", type=int, help="runs of each job, of which the median counts (default: 3, or 1)")
    parser.add_argument("--again", choices=("autodal", "all"), help="measure these anew, though results are stored")
    parser.add_argument("--scale", type=float, default=1, help="shrink the inputs, to check the benchmark itself")
    add_results_option(parser)
    options = parser.parse_args(arguments)
    if not (options.data / "heartbeats.h5").exists():
        parser.error(f"{options.data} holds no heartbeats.h5; `make data` builds it")
    bench = Bench(options)
    for row in options.only:
        tables = bench.comparison(row) if row in COMPARISONS else bench.wide(row)
        publish(bench.folder / f"{row}.md", f"## {row}, on {CORES} cores\n\n{tables}")


if __name__ == "__main__":
    main()
