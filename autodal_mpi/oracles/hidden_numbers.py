"""The hidden outcomes of a simulation whose task is "number"."""

from collections.abc import Iterable, Iterator

import numpy as np

from autodal_mpi.oracles.noise import noisy_row
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Estimates, Run
from autodal_mpi.storage.text import as_text

SAMPLE_ROWS = 2000  # kept for the report's plot of predicted against true


def hidden_answers(run: Run, pool: Pool, rows: np.ndarray, noise: float) -> list[str]:
    """A wrong answer is another row's outcome, as when results are mixed up."""
    return as_text(pool.outcomes_at([noisy_row(run.settings.seed, row, pool.rows, noise) for row in rows.tolist()]))


def number_figures(run: Run, pool: Pool, squared_error: float) -> dict[str, float]:
    """Score a fit from its squared error, summed over the unlabelled rows."""
    answered = float(np.sum((run.labels.value - pool.outcomes_at(run.labels.row)) ** 2))
    unlabelled = pool.rows - len(run.labels)
    return {
        "error": float(np.sqrt((squared_error + answered) / pool.rows)),
        "rmse": float(np.sqrt(squared_error / unlabelled)) if unlabelled else np.nan,
    }


def compared(run: Run, pool: Pool, blocks: Iterable[Estimates]) -> Iterator[Estimates]:
    """Pass the estimates on, and after the last block leave their comparison with the truth in the run."""
    sampled, level = pool.rows_in(0, SAMPLE_ROWS), run.settings.level  # the first slots are a random sample
    start, covered, wrong_side, samples = 0, 0, 0, []
    for block in blocks:
        rows = np.arange(start, start + len(block))
        truth, unlabelled = pool.outcomes_at(rows), run.labels.find(rows) < 0
        covered += int(np.sum((block.low <= truth) & (truth <= block.high) & unlabelled))
        if level is not None and block.above is not None:
            wrong_side += int(np.sum((block.above > 0.5) != (truth > level)))
        samples.append(np.stack([truth, block.value, block.low, block.high])[:, np.isin(rows, sampled) & unlabelled])
        start += len(block)
        yield block
    run.truth = dict(zip(("true", "value", "low", "high"), np.concatenate(samples, axis=1), strict=True))
    run.truth["coverage"] = np.array(covered / max(pool.rows - len(run.labels), 1))
    if level is not None:
        run.truth["wrong_side"] = np.array(wrong_side / pool.rows)
