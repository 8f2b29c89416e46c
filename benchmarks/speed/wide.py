"""Every command and the Python API on inputs of many shapes, each at its full size and at a tenth of it."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.process import CORES, autodal, measure
from benchmarks.results import markdown_table
from benchmarks.speed.inputs import Inputs, Mixture
from benchmarks.speed.jobs import Figures, fill_in, hide_labels

API_CALL = """
import sys, h5py
from autodal_mpi import api
with h5py.File(sys.argv[1]) as file:
    data = {"X": file["X"][:], "y": file["y"][:].astype(str)}
api.simulate(data, sys.argv[2], budget=int(sys.argv[3]), batch=int(sys.argv[4]), initial=int(sys.argv[5]))
"""


@dataclass(frozen=True)
class Case:
    mixture: Mixture
    batch: int = 50
    rounds: int = 4
    labelled: float = 0.0  # the share of rows given at the start
    suffix: str = ".h5"

    def shrunk(self, factor: float) -> "Case":
        rows = max(2 * self.rounds + 22, round(self.mixture.rows * factor))
        batch = min(self.batch, rows // (2 * self.rounds + 4))  # room for the further rounds, and for an audit
        return replace(self, mixture=replace(self.mixture, rows=rows), batch=batch)


CASES = {
    "300-rows": Case(Mixture(300, 10, classes=3), batch=10),
    "784-columns": Case(Mixture(70_000, 784)),
    "million-rows": Case(Mixture(1_000_000, 8)),
    "100-classes": Case(Mixture(100_000, 32, classes=100), batch=250),
    "20-percent": Case(Mixture(200_000, 32), labelled=0.2),
    "batch-1": Case(Mixture(100_000, 32), batch=1, rounds=100),
    "batch-5000": Case(Mixture(500_000, 32), batch=5000, rounds=2),
    "duplicates": Case(Mixture(200_000, 32, copies=1000)),
    "1-gb-csv": Case(Mixture(900_000, 100), suffix=".csv"),
}


def time_commands(case: Case, inputs: Inputs, folder: Path) -> dict[str, Figures]:
    data, arrays = inputs.mixture(case.mixture, case.suffix), inputs.mixture(case.mixture)
    pool, simulated, hidden, run = (folder / f"{name}.h5" for name in ("pool", "simulated", "hidden", "run"))
    budget, initial = case.rounds * case.batch, round(case.labelled * case.mixture.rows)
    labels: np.ndarray = hide_labels(arrays, initial, hidden)
    figures = {}

    def timed(command: str, *arguments: object, ranks: int | None = None) -> None:
        figures[command] = measure(autodal(command, *arguments, ranks=ranks), folder / "log.txt")

    timed("import", data, "-o", pool)
    timed(
        "simulate", pool, "-o", simulated, "--budget", budget, "--batch", case.batch, "--initial", initial, ranks=CORES
    )
    timed("resume", simulated, "--budget", budget + case.batch, ranks=CORES)
    timed("inspect", simulated)
    timed("report", simulated, "-o", folder / "report.html")
    timed("export", simulated, "-o", folder / "export.csv")
    timed("predict", simulated, data, "-o", folder / "predicted.csv")
    timed("run", hidden, "-o", run, "--budget", case.batch, "--batch", case.batch)
    timed("answer", run, fill_in(run, labels))
    timed("audit", run, "--size", case.batch)
    call = [sys.executable, "-c", API_CALL, arrays, folder / "api.h5", budget, case.batch, initial]
    return {**figures, "api.simulate": measure(call, folder / "log.txt")}


def growth_table(tenth: dict[str, Figures], whole: dict[str, Figures]) -> str:
    header = ["Command", "Seconds at a tenth", "At full size", "Growth", "MiB at a tenth", "At full size"]
    rows = []
    for command, large in whole.items():
        small = tenth[command]
        seconds = [small["seconds"], large["seconds"], large["seconds"] / small["seconds"]]
        rows.append([command, *(f"{x:.1f}" for x in seconds), round(small["total_mib"]), round(large["total_mib"])])
    return markdown_table(header, rows)
