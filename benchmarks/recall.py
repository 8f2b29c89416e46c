"""How often `--recall 0.95` stops too early: `python -m benchmarks.recall [RUNS]`.

The rule is the product's own. A stand-in for the learner finds the other positives at once, and never the hidden ones.
"""

import sys

import numpy as np

from autodal_mpi.campaign.sampling import draw_rows, has_run_dry
from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.settings import Settings
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import DataSource, Rows, Run

ROWS, BATCH, RECALL = 3000, 50, 0.95
CASES = ((40, 0), (40, 3), (40, 8), (400, 0), (400, 21), (400, 40))  # positives, and how many of them are hidden


def search(rows: int, positives: int, hidden: int, recall: float, seed: int) -> tuple[float, int]:
    """The recall reached, and the rows asked about."""
    run, plan = Run(Settings(seed=seed, find="yes"), DataSource("", rows, 1)), Plan(recall=recall)
    ranking = np.roll(np.arange(rows), -hidden)
    while not reason_to_stop(plan, run):
        count = min(BATCH, plan.room(run))
        asked = (
            draw_rows(run, count) if has_run_dry(run, recall) else ranking[~np.isin(ranking, run.history.row)][:count]
        )
        batch = Rows.of(asked, id=asked.astype(str), features=np.zeros((count, 1)), source="oracle")
        run.record(batch, np.where(asked < positives, "yes", "no"), "simulation", "hidden label")
    return np.count_nonzero(run.labels.row < positives) / positives, run.spent


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| Positives | Hidden | Stopped early | Pool asked about |\n| --- | --- | --- | --- |")
    for positives, hidden in CASES:
        reached, asked = np.array([search(ROWS, positives, hidden, RECALL, seed) for seed in range(runs)]).T
        print(f"| {positives} | {hidden} | {np.mean(reached < RECALL):.1%} | {asked.mean() / ROWS:.0%} |", flush=True)


if __name__ == "__main__":
    main()
