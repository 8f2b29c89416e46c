"""Drawing an audit's sample: from every row whose label nobody has given, less the skipped and failed ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Audit, Questions, Run

_STREAM = 0xA0D17  # keeps the sample independent of every other draw from the run's seed


def start_audit(run: Run, pool: Pool, blocks: Iterable[Any], size: int, per_class: bool) -> None:
    """Make a sample of the stored predictions, `blocks`, the pending batch, unless the same audit is waiting."""
    if size < 1:
        raise InputError("--size must be at least 1")
    if "audit" in run.waiting.source:
        last = run.audits[-1]
        if (per_class, min(size, sum(last.population.values()))) == (last.per_class, len(last.rows)):
            return
    if run.numeric:
        if per_class:
            raise InputError("--per-class does not go with --task number")
        estimates = np.concatenate([np.column_stack([block.value, block.low, block.high]) for block in blocks])
        predicted = -np.isnan(estimates[:, 0]).astype(np.int32)  # as if of one class
    else:
        predicted = np.concatenate([block.classes for block in blocks])
    if predicted.max() < 0:
        raise InputError("there is nothing to audit yet: no label is known")
    predicted[run.excluded] = predicted[run.labels.row[run.labels.source != "self"]] = -1
    counts = np.bincount(predicted + 1, minlength=max(len(run.classes), 1) + 1)[1:]
    if not counts.any():
        raise InputError("there is nothing to audit: every row has been labelled or skipped")

    random = np.random.default_rng([run.settings.seed, _STREAM, len(run.audits)])
    if per_class:
        strata = [(predicted == index, share) for index, share in enumerate(_even_shares(size, counts)) if share]
    else:
        strata = [(predicted >= 0, min(size, counts.sum()))]
    drawn = [random.choice(np.flatnonzero(members), share, replace=False) for members, share in strata]
    rows = random.permutation(np.concatenate(drawn))  # in class order, the list would give the guesses away

    assert run.predicted is not None
    population = {name: int(count) for name, count in zip(run.classes or [""], counts, strict=True) if count}
    names = run.names(estimates[rows, 0] if run.numeric else predicted[rows]).tolist()
    run.ask(Questions.in_pool(pool, rows, round=run.predicted.round, source="audit"))
    run.audits.append(Audit(run.predicted.round, len(run.history), per_class, population, rows.tolist(), names))
    run.audits[-1].intervals = estimates[rows, 1:].tolist() if run.numeric else []
    score_audits(run)


def _even_shares(size: int, counts: np.ndarray) -> np.ndarray:
    """Split `size` evenly over the classes. What a small class cannot use goes to the others."""
    present = np.flatnonzero(counts)
    if size < len(present):
        raise InputError(f"--per-class needs a --size of at least {len(present)}, one row for each predicted class")
    shares = np.zeros_like(counts)
    for done, index in enumerate(present[np.argsort(counts[present], kind="stable")]):
        shares[index] = min(counts[index], (size - shares.sum()) // (len(present) - done))
    return shares
