"""Every command, the Python API and the estimators on inputs of many shapes, each at full size and at a tenth of it."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.process import CORES, autodal, measure
from benchmarks.results import markdown_table
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.jobs import Figures, fill_in
from benchmarks.speed.synthetic import GIGABYTE, LATENT, Mixture, Pictures, Signals, Texts

READ_DATA = """
import sys, h5py, pandas
path, run, task, *counts = sys.argv[1:]
budget, batch, initial = map(int, counts)
if path.endswith(".csv"):
    X = pandas.read_csv(path, engine="pyarrow")
    y = X.pop("label").to_numpy(str)
else:
    with h5py.File(path) as file:
        X, y = file["X"][:], file["y"][:].astype(str)
y = y.astype(float) if task == "number" else y
"""
API_CALL = """
from autodal_mpi import api
data = X.assign(label=y) if path.endswith(".csv") else {"X": X, "y": y}
api.simulate(data, run, budget=budget, batch=batch, initial=initial, task=task)
"""
ESTIMATOR_CALL = """
from autodal_mpi.estimator import AutoDALClassifier, AutoDALRegressor
X, y = (X if path.endswith(".csv") else X.reshape(len(X), -1)), y.astype(float if task == "number" else object)
y[budget + initial :] = None
(AutoDALRegressor if task == "number" else AutoDALClassifier)().fit(X, y).query(batch)
"""


@dataclass(frozen=True)
class Case:
    mixture: Mixture
    batch: int = 50
    rounds: int = 4
    labelled: float = 0.0  # the share of rows given at the start
    suffix: str = ".h5"

    def shrunk(self, factor: float) -> "Case":
        """A long campaign has fewer rounds, and any other fewer rows."""
        if self.rounds > 100:
            return replace(self, rounds=round(self.rounds * factor))
        rows = max(2 * self.rounds + 22, round(self.mixture.rows * factor))
        batch = min(self.batch, rows // (2 * self.rounds + 4))  # room for the further rounds, and for an audit
        return replace(self, mixture=replace(self.mixture, rows=rows), batch=batch)


CASES = {
    "300-rows": Case(Mixture(300, 10, classes=3), batch=10),
    "784-columns": Case(Mixture(70_000, 784)),
    "million-rows": Case(Mixture(1_000_000, 8), batch=100, rounds=10),
    "million-numbers": Case(Mixture(1_000_000, 8, classes=0), batch=100, rounds=10),
    "long-signals": Case(Signals(20_000, 8000)),
    "colour-images": Case(Pictures(60_000, 32 * 32 * 3)),
    "million-texts": Case(Texts(1_000_000, LATENT), suffix=".csv"),
    "1000-classes": Case(Mixture(100_000, 32, classes=1000), batch=750),
    "20-percent": Case(Mixture(200_000, 32), labelled=0.2),
    "2000-rounds": Case(Mixture(10_000, 32), batch=1, rounds=2000),
    "batch-5000": Case(Mixture(500_000, 32), batch=5000, rounds=2),
    "duplicates": Case(Mixture(200_000, 32, copies=1000)),
    "1-gb-csv": Case(GIGABYTE, suffix=".csv"),
}


def time_commands(case: Case, inputs: Inputs, folder: Path) -> dict[str, Figures]:
    data, figures = inputs.mixture(case.mixture, case.suffix), {}
    pool, simulated, model, run = (folder / f"{name}.h5" for name in ("pool", "simulated", "model", "run"))
    budget, initial = case.rounds * case.batch, round(case.labelled * case.mixture.rows)
    labels = np.concatenate([labels for _, labels in case.mixture.blocks()])
    case.mixture.write(hidden := folder / f"hidden{case.suffix}", initial)
    task = ["--task", "classes" if case.mixture.classes else "number"]

    def timed(command: str, *arguments: object, ranks: int | None = None) -> None:
        figures[command] = measure(autodal(*command.split(), *arguments, ranks=ranks), folder / "log.txt")

    timed("import", data, "-o", pool, *task)
    sizes = ["--budget", budget, "--batch", case.batch, "--initial", initial]
    timed("simulate", pool, "-o", simulated, *sizes, *task, ranks=CORES)
    timed("resume", simulated, "--budget", budget + case.batch, ranks=CORES)
    timed("inspect", simulated)
    timed("report", simulated, "-o", folder / "report.html")
    timed("export", simulated, "-o", folder / "export.csv")
    timed("export --model", simulated, "-o", model)
    timed("predict", model, data, "-o", folder / "predicted.csv")
    timed("score", model, data)
    timed("run", hidden, "-o", run, "--budget", case.batch, "--batch", case.batch, *task)
    timed("answer", run, fill_in(run, labels))
    timed("audit", run, "--size", case.batch)
    calls = {"api.simulate": API_CALL} | ({} if isinstance(case.mixture, Texts) else {"estimator": ESTIMATOR_CALL})
    for name, call in calls.items():
        arguments = data, folder / "api.h5", task[1], budget, case.batch, initial
        figures[name] = measure([sys.executable, "-c", READ_DATA + call, *arguments], folder / "log.txt")
    return figures


def growth_table(tenth: dict[str, Figures], whole: dict[str, Figures]) -> str:
    header = ["Command", "Seconds at a tenth", "At full size", "Growth", "MiB at a tenth", "At full size"]
    rows = []
    for command, large in whole.items():
        small = tenth[command]
        seconds = [small["seconds"], large["seconds"], large["seconds"] / small["seconds"]]
        rows.append([command, *(f"{x:.1f}" for x in seconds), round(small["total_mib"]), round(large["total_mib"])])
    return markdown_table(header, rows)
