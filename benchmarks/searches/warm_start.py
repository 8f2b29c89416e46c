"""Build the table of warm starts from folders of pools, and judge it with each pool left out."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.learner.auto import FIRST_EVALUATIONS
from autodal_mpi.search.catalogue import search_named
from autodal_mpi.search.run import minimise
from autodal_mpi.search.warm_start import SAMPLE_ROWS, Entry, meta_features, similar_settings
from benchmarks.results import absolute, add_results_option, markdown_table, publish, stored
from benchmarks.searches.problem import SPACE, STARTS, Problem, add_problem_options, imported

TABLE_LABELS, TABLE_EVALUATIONS = 200, 60


def entry(path: Path) -> Entry:
    with imported(path) as pool:
        meta = meta_features(pool.features(0, min(SAMPLE_ROWS, pool.rows)), pool.rows)
        losses = Problem(pool, TABLE_LABELS).losses
        trials = minimise(search_named("ga-gss"), SPACE, losses, seed=0, evaluations=TABLE_EVALUATIONS, starts=STARTS)
    return {"name": path.stem, "meta": _rounded(meta), "best": _rounded(min(trials, key=lambda t: t.loss).params)}


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: float(f"{value:.3g}") if isinstance(value, float) else value for name, value in values.items()}


def judge(path: Path, table: list[Entry], options: argparse.Namespace) -> list[list[float]]:
    """The mean loss and error after a run's first search: without warm starts, and with the other pools' ones."""
    meta = next(each["meta"] for each in table if each["name"] == path.stem)
    warm = similar_settings(meta, [each for each in table if each["name"] != path.stem])
    means = []
    with imported(path) as pool:
        problem = Problem(pool, options.labels)
        for starts in (STARTS, [STARTS[0], *warm, *STARTS[1:]]):
            search = partial(
                minimise, search_named("ga-gss"), SPACE, problem.losses, evaluations=FIRST_EVALUATIONS, starts=starts
            )
            winners = [min(search(seed=seed), key=lambda trial: trial.loss) for seed in range(options.seeds)]
            means.append(np.mean([(loss, problem.error(params)) for params, loss in winners], axis=0).tolist())
    return means


def summary(names: list[str], means: np.ndarray) -> str:
    rows = [
        [name, f"{cold[0]:.4f}", f"{warm[0]:.4f}", f"{cold[1]:.2%}", f"{warm[1]:.2%}"]
        for name, (cold, warm) in zip(names, means, strict=True)
    ]
    text = markdown_table(["Pool", "Loss", "With warm starts", "Error", "With warm starts"], rows) + "\n"
    for what, (cold, warm) in zip(("Loss", "Error"), means.T, strict=True):
        change = warm - cold
        error = change.std(ddof=1) / len(names) ** 0.5
        text += (
            f"{what}: {cold.mean():.4f} becomes {warm.mean():.4f}, a change of {change.mean():+.4f} with standard error"
            f" {error:.4f}; lower on {sum(change < 0)} pools, higher on {sum(change > 0)}.\n"
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.searches.warm_start", description=__doc__)
    add_problem_options(parser)
    parser.add_argument("--more", type=absolute, nargs="+", default=[], metavar="FOLDER", help="further pools")
    parser.add_argument("--table", type=Path, metavar="JSON", help="write it here: autodal_mpi/search/warm_start.json")
    add_results_option(parser)
    options = parser.parse_args()
    paths = [path for folder in [options.pools, *options.more] for path in sorted(folder.glob("*.h5"))]
    if len({path.stem for path in paths}) < max(len(paths), 2):
        parser.error("leaving one out needs at least two pools, all with different names")
    folder = options.results / "warm-start"
    table = [stored(folder / f"{path.stem}.json", partial(entry, path)) for path in paths]
    if options.table:
        options.table.write_text("[\n" + ",\n".join(map(json.dumps, table)) + "\n]\n")
    folder /= f"{len(paths)}-pools-{options.labels}-labels-{options.seeds}-seeds"
    means = [stored(folder / f"{path.stem}.json", partial(judge, path, table, options)) for path in paths]
    publish(folder / "left-out.md", summary([path.stem for path in paths], np.array(means)))


if __name__ == "__main__":
    main()
