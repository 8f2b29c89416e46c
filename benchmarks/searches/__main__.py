"""Every search on every pool of a folder, from the same starts, at 15, 50 and 150 evaluations."""

import argparse
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna

from autodal_mpi import api
from autodal_mpi.search.catalogue import search_named
from autodal_mpi.search.optuna_search import distribution
from autodal_mpi.search.run import minimise
from autodal_mpi.search.space import Params
from benchmarks.results import add_results_option, markdown_table, publish, stored
from benchmarks.searches.problem import SPACE, STARTS, Problem, add_problem_options, imported

SEARCHES = ("ga-gss", "tpe", "gp-ei", "gp-pi", "gp-lcb", "forest", "random", "grid")
BUDGETS = (15, 50, 150)
REFERENCE, REFERENCE_BUDGET = "optuna", 50
Runs = dict[str, list[dict[str, Any]]]  # by search: one run per pool and seed


def search_run(problem: Problem, name: str, seed: list[int]) -> dict[str, Any]:
    """One long run serves every budget, since a shorter one is its beginning."""
    minimise(
        search_named(name), SPACE, lambda generation: [0.0] * len(generation), seed=0, evaluations=5, starts=STARTS
    )  # imports
    began = time.process_time() - problem.evaluating_seconds
    own_seconds: list[float] = []

    def evaluate(generation: list[Params]) -> list[float]:
        own_seconds.extend([time.process_time() - problem.evaluating_seconds - began] * len(generation))
        return problem.losses(generation)

    trials = minimise(search_named(name), SPACE, evaluate, seed=seed, evaluations=BUDGETS[-1], starts=STARTS)
    winners = [min(trials[:budget], key=lambda trial: trial.loss).params for budget in BUDGETS]
    return {
        "losses": [trial.loss for trial in trials],
        "errors": [problem.error(params) for params in winners],
        "seconds": [own_seconds[budget - 1] for budget in BUDGETS],
    }


def reference_run(problem: Problem, seed: list[int]) -> dict[str, Any]:
    """Optuna's TPE as its users run it: default options, and each loss known before the next trial is chosen."""
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=int(np.random.default_rng(seed).integers(2**31)))
    )
    distributions = {variable.name: distribution(variable) for variable in SPACE.free}
    for params in SPACE.complete(STARTS):
        study.enqueue_trial(params)
    for _ in range(REFERENCE_BUDGET):
        trial = study.ask(distributions)
        study.tell(trial, problem.losses(SPACE.complete([trial.params]))[0])
    return {"losses": [trial.value for trial in study.trials]}


def pool_runs(path: Path, number: int, seed: int, options: argparse.Namespace) -> dict[str, dict[str, Any]]:
    with imported(path) as pool:
        problem = cache(partial(Problem, pool, options.labels))

        def compute(name: str) -> dict[str, Any]:
            key = [seed, number]
            return reference_run(problem(), key) if name == REFERENCE else search_run(problem(), name, key)

        folder = options.results / "searches" / f"{options.pools.name}-{options.labels}"
        names = [REFERENCE, *options.searches]
        return {name: stored(folder / f"{path.stem}-{name}-{seed}.json", partial(compute, name)) for name in names}


def overhead(path: Path, labels: int) -> float:
    """The share of a default campaign's rounds in which the search itself works."""
    with tempfile.TemporaryDirectory() as scratch:
        api.simulate(path, run := Path(scratch) / "run.h5", budget=labels, batch=10, quiet=True)
        costs = api.inspect(run)
    return costs["phases"]["propose"] / costs["seconds"]


def summary(runs: Runs, pools: int) -> str:
    curves = {  # seeds × pools × evaluations
        name: np.minimum.accumulate([run["losses"] for run in each], axis=1).reshape(len(each) // pools, pools, -1)
        for name, each in runs.items()
    }
    target = np.median(curves.pop(REFERENCE)[..., -1], axis=0)
    medians = np.array([np.median(curve, axis=0) for curve in curves.values()])
    at = np.array(BUDGETS) - 1
    lowest = medians[..., at] <= medians[..., at].min(axis=0)
    wins = (lowest & (lowest.sum(axis=0) == 1)).sum(axis=1)  # a tie is no win
    rows = []
    for name, median, won in zip(curves, medians, wins, strict=True):
        reached = median <= target[:, None]
        needed = np.where(reached.any(axis=1), reached.argmax(axis=1) + 1, np.inf)
        errors, seconds = (np.mean([run[key] for run in runs[name]], axis=0)[1] for key in ("errors", "seconds"))
        cells = [f"{loss:.3f}" for loss in np.mean(median[:, at] / target[:, None], axis=0)]
        cells += [won[1], f"{100 * errors:.1f}", f"{1000 * seconds:.0f}"]
        middle = f"{np.median(needed):g}".replace("inf", f"over {BUDGETS[-1]}")
        rows.append([name, *cells, middle, f"{np.sum(needed <= REFERENCE_BUDGET / 2)} of {pools}"])
    header = ["Search", *(f"Loss at {count}" for count in BUDGETS), "Pools won", "Error, %", "Own CPU, ms"]
    header += ["Evaluations to match TPE", "Within 25"]
    return (
        f"{markdown_table(header, rows)}\nOther columns are at {BUDGETS[1]} evaluations. Loss is a pool's"
        f" median over seeds, divided by that of Optuna's TPE after {REFERENCE_BUDGET}, and averaged over the pools.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.searches", description=__doc__)
    add_problem_options(parser)
    parser.add_argument("--searches", nargs="+", default=SEARCHES, metavar="NAME")
    add_results_option(parser)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    paths = sorted(options.pools.glob("*.h5"))
    runs: Runs = {}
    for seed in range(options.seeds):
        for number, path in enumerate(paths):
            for name, run in pool_runs(path, number, seed, options).items():
                runs.setdefault(name, []).append(run)
            print(f"{path.stem}: seed {seed} is done", flush=True)
    shares = [overhead(path, 3 * options.labels) for path in paths]
    own = f"In a whole campaign, `ga-gss` itself takes {np.median(shares):.2%} of the rounds' time on the median pool"
    text = f"{summary(runs, len(paths))}\n{own}, and at most {max(shares):.2%}.\n"
    publish(options.results / "searches" / "comparison.md", text)


if __name__ == "__main__":
    main()
