"""Run the AutoDAL paper's experiments, then draw its figures and judge its claims. Finished runs are kept."""

import argparse
import dataclasses
import json
import math
import os
import sys

from benchmarks.process import CORES
from benchmarks.reproduce.figures import draw_all
from benchmarks.reproduce.inputs import prepare
from benchmarks.reproduce.measured import Measured
from benchmarks.reproduce.methods import AUTOML_PYTHONS
from benchmarks.reproduce.page import page
from benchmarks.reproduce.protocol import DELAYS, METHODS, QUICK, Protocol, schedule
from benchmarks.reproduce.running import run_here, submit
from benchmarks.results import absolute, add_results_option, publish, stored

REDUCTIONS = {
    "automl_seconds": "the AutoML rivals' time limit (default: 60; auto-sklearn takes at least 30)",
    "paper_evaluations": "the search budget of --method paper (default: its own)",
    "heartbeat_evaluations": "the same, on the heartbeats and their variants alone",
    "heartbeat_rows": "use a random sample of the heartbeats",
}


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
    add = parser.add_argument
    add("data", type=absolute, help="the folder that `make data` fills")
    add("--parts", nargs="+", choices=DELAYS, default=list(DELAYS), metavar="PART", help=", ".join(DELAYS))
    add("--methods", nargs="+", choices=METHODS, default=METHODS, metavar="METHOD", help=", ".join(METHODS))
    add("--runs", type=int, help="of each cell (default: 10)")
    add("--slow-runs", type=int, default=3, help="of the AutoML rivals, and on the heartbeats (default: 3)")
    add("--minutes", type=float, default=math.inf, help="start no run after this long")
    add("--jobs", type=int, default=CORES, help="runs at a time; they share out the cores")
    add("--quick", action="store_true", help="tiny samples and budgets: a check of the pipeline, not of the claims")
    for name, text in REDUCTIONS.items():
        add(f"--{name.replace('_', '-')}", type=int, metavar="N", help=text)
    add("--slurm", type=int, metavar="N", help="submit an array of N jobs, and a last job for the report")
    add("--report-only", action="store_true", help="draw and judge what has been measured")
    add("--array-element", action="store_true", help=argparse.SUPPRESS)
    add_results_option(parser)
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    reductions = {name: getattr(options, name) for name in REDUCTIONS if getattr(options, name)}
    protocol = dataclasses.replace(QUICK if options.quick else Protocol(), **reductions)
    folder = options.results / ("reproduce-quick" if options.quick else "reproduce")
    fields = json.loads(json.dumps(dataclasses.asdict(protocol)))
    if stored(folder / "protocol.json", lambda: fields) != fields:
        sys.exit(f"{folder}/protocol.json has other settings: repeat them, or name other --results")
    failures = 0
    if not options.report_only:
        runs = options.runs or (1 if options.quick else 10)
        tasks = schedule(protocol, options.parts, options.methods, runs, options.slow_runs)
        for method, python in AUTOML_PYTHONS.items():
            if method in options.methods and not python.exists():
                print(f"Leaving out {method}: run `make {python.parent.parent.name}` first", file=sys.stderr)
                tasks = [task for task in tasks if task.method != method]
        try:
            for name in {task.data for task in tasks}:
                prepare(name, options.data, folder, protocol)
        except FileNotFoundError as error:
            sys.exit(f"{error}\n`make data` builds the data")
        if options.array_element:
            index, count = (int(os.environ[f"SLURM_ARRAY_TASK_{name}"]) for name in ("ID", "COUNT"))
            sys.exit(bool(run_here(tasks[index::count], protocol, folder, options.jobs, options.minutes)))
        if options.slurm:
            return submit(arguments, folder, options.slurm)
        failures = run_here(tasks, protocol, folder, options.jobs, options.minutes)
    measured = Measured(folder, protocol)
    draw_all(folder, measured)
    publish(folder / "claims.md", page(measured))
    if failures:
        sys.exit(f"{failures} runs failed; the lines above say why")


if __name__ == "__main__":
    main(sys.argv[1:])
