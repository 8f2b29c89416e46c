"""What the costs in a run file on few ranks imply for many. It is a model, and no measurement."""

import math

from autodal_mpi.learner.shards import Sharding
from autodal_mpi.settings import Settings
from benchmarks.results import markdown_table
from benchmarks.speed.jobs import Figures

RANKS = (32, 256, 1024, 4096)
LARGER_POOLS = (10**8, 10**9)
BYTES_PER_SECOND = 1e9


def rounds_seconds(run: Figures, rows: int, ranks: int) -> float:
    """Only the work on shards is divided further. Each rank exchanges as much as in `run`, over rank 0's one link."""
    shards_each = [
        math.ceil(Sharding.of(count, Settings()).count / team)
        for count, team in ((rows, ranks), (run["data"]["rows"], run["ranks"]))
    ]
    spread = run["phases"]["spread"]
    exchanging = run["bytes"] / (run["ranks"] - 1) * (ranks - run["ranks"]) / BYTES_PER_SECOND
    return run["seconds"] - spread + spread * shards_each[0] / shards_each[1] + exchanging


def rank_tables(one: Figures, two: Figures, _idle: Figures) -> str:
    runs = [job["rounds"] | {"ranks": len(job["rank_mib"]), "outside": job["seconds"]} for job in (one, two)]
    costs = [
        ["Outside the rounds: starting, importing, writing", *(run["outside"] - run["seconds"] for run in runs)],
        ["The rounds", *(run["seconds"] for run in runs)],
        *([f"Of which `{name}`", *(run["phases"][name] for run in runs)] for name in runs[0]["phases"]),
        ["Of which rank 0 worked alone", *(run["alone"] for run in runs)],
        ["MB exchanged", *(run["bytes"] / 1e6 for run in runs)],
    ]
    measured = [[name, *(f"{value:.2f}" for value in values)] for name, *values in costs]
    modelled = [
        [f"{rows:,}", *(f"{rounds_seconds(runs[1], rows, ranks):,.0f}" for ranks in RANKS)]
        for rows in (runs[1]["data"]["rows"], *LARGER_POOLS)
    ]
    return (
        f"{markdown_table(['Seconds', 'One rank', 'Two ranks'], measured)}\n"
        f"{markdown_table(['Modelled seconds of the rounds, by rows', *(f'{n:,} ranks' for n in RANKS)], modelled)}"
    )
