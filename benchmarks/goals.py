"""`--minimise` against Optuna's samplers on standard functions, and `--level` on a grid of the Branin function."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from autodal_mpi import api
from benchmarks.functions import FUNCTIONS, MOST_CALLS, branin, pool
from benchmarks.process import CORES, ONE_THREAD, PEER_PYTHON, measure
from benchmarks.results import add_again_option, add_results_option, markdown_table, publish, stored

SAMPLERS = ("GP", "TPE", "CmaEs")
STEP = 10  # calls between looks at whether the goal is reached
GRID, LEVELS, LEVEL_CALLS = (100, 80), (10, 50, 100), 30


def calls_needed(name: str, seed: int) -> int:
    rows, values, goal = pool(name, seed)
    answers: list[float] = []

    def oracle(batch: api.Queries) -> np.ndarray:
        answers.extend(values[batch.rows])
        return values[batch.rows]

    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run.h5")
        api.run(rows, run, budget=STEP, batch=1, minimise=True, oracle=oracle, seed=seed, quiet=True)
        while min(answers) > goal and len(answers) < MOST_CALLS:
            api.resume(run, budget=len(answers) + STEP, oracle=oracle, quiet=True)
    return 1 + int(np.append(np.array(answers) <= goal, True).argmax())


def peers_calls(name: str, sampler: str, seed: int) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log.txt")
        measure([PEER_PYTHON, "-m", "benchmarks.peers.optimisers", name, sampler, seed], log, ONE_THREAD)
        return int(log.read_text().split()[-1])


def measured(options: argparse.Namespace, name: str, method: str, seed: int) -> int:
    ours = method == "autodal"
    compute = partial(calls_needed, name, seed) if ours else partial(peers_calls, name, method, seed)
    return stored(options.results / "goals" / f"{name}-{method}-{seed}.json", compute, options.again and ours)


def wrong_side(level: float, seed: int) -> float:
    rows = np.stack(np.meshgrid(*(np.linspace(0, 1, side) for side in GRID)), axis=-1).reshape(-1, 2)
    values = branin(rows)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run.h5")
        api.simulate({"X": rows, "y": values}, run, budget=LEVEL_CALLS, level=level, seed=seed, quiet=True)
        return float(np.mean((api.export(run)["above"] > 0.5) != (values > level)))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.goals", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FUNCTIONS, default=[*FUNCTIONS], metavar="FUNCTION")
    parser.add_argument("--samplers", nargs="*", choices=SAMPLERS, default=SAMPLERS)
    parser.add_argument("--seeds", type=int, default=5)
    add_again_option(parser)
    add_results_option(parser)
    options = parser.parse_args(arguments)
    methods, seeds = ["autodal", *options.samplers], range(options.seeds)
    with ProcessPoolExecutor(CORES) as workers:
        found = workers.map(partial(measured, options), *zip(*product(options.only, methods, seeds), strict=True))
        calls = np.median(np.reshape([*found], (len(options.only), len(methods), -1)), axis=2)
        sides = np.reshape([*workers.map(wrong_side, *zip(*product(LEVELS, seeds), strict=True))], (len(LEVELS), -1))
    lines = zip([*options.only, "Median"], [*calls, np.median(calls, axis=0)], strict=True)
    rows = [[name, *(f"{n:g}" if n <= MOST_CALLS else f"over {MOST_CALLS}" for n in line)] for name, line in lines]
    levels = [[level, f"{line.mean():.2%}", f"{line.max():.2%}"] for level, line in zip(LEVELS, sides, strict=True)]
    text = markdown_table(["Calls to the best 0.1%", *methods], rows) + "\n"
    text += markdown_table(["Level", f"On the wrong side after {LEVEL_CALLS} calls", "Worst seed"], levels)
    publish(options.results / "goals" / "goals.md", text)


if __name__ == "__main__":
    main(sys.argv[1:])
