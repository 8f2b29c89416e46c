"""Drawing an audit's sample: from every row whose label nobody has given, less the skipped and failed ones."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Audit, Questions, Run

_BLOCK_ROWS = 1 << 16
_STREAM = 0xA0D17  # keeps the sample independent of every other draw from the run's seed


def start_audit(
    run: Run, pool: Pool, blocks: Iterable[Any], size: int, per_class: bool, per_group: bool = False
) -> None:
    """Make a sample of the stored predictions, `blocks`, the pending batch, unless the same audit is waiting."""
    if per_class and per_group:
        raise InputError("--per-class does not go with --per-group")
    split = "class" if per_class else "group" if per_group else None
    if size < 1:
        raise InputError("--size must be at least 1")
    if "audit" in run.waiting.source:
        last = run.audits[-1]
        asked = per_class, per_group, min(size, sum(last.population.values()))
        if asked == (last.per_class, bool(last.groups), len(last.rows)):
            return
    if run.numeric:
        if split:
            raise InputError(f"--per-{split} does not go with --task number")
        estimates = np.concatenate([np.column_stack([block.value, block.low, block.high]) for block in blocks])
        predicted = -np.isnan(estimates[:, 0]).astype(np.int32)  # as if of one class
    else:
        predicted = np.concatenate([block.classes for block in blocks])
    if predicted.max() < 0:
        raise InputError("there is nothing to audit yet: no label is known")
    predicted[run.excluded] = predicted[run.labels.row[run.labels.source != "self"]] = -1
    titles, strata = _groups(pool) if per_group else (run.classes or [""], predicted)
    strata = np.where(predicted < 0, -1, strata)
    counts = np.bincount(strata + 1, minlength=len(titles) + 1)[1:]
    if not counts.any():
        raise InputError("there is nothing to audit: every row has been labelled or skipped")

    random = np.random.default_rng([run.settings.seed, _STREAM, len(run.audits)])
    if split:
        members = np.split(np.argsort(strata, kind="stable"), len(strata) - counts.sum() + np.cumsum(counts) - counts)[
            1:
        ]
        parts = [pair for pair in zip(members, _even_shares(size, counts, split), strict=True) if pair[1]]
    else:
        parts = [(np.flatnonzero(strata >= 0), min(size, counts.sum()))]
    drawn = [random.choice(among, share, replace=False) for among, share in parts]
    rows = random.permutation(np.concatenate(drawn))  # in class order, the list would give the guesses away

    assert run.predicted is not None
    population = {name: int(count) for name, count in zip(titles, counts, strict=True) if count}
    names = run.names(estimates[rows, 0] if run.numeric else predicted[rows]).tolist()
    run.ask(Questions.in_pool(pool, rows, round=run.predicted.round, source="audit"))
    run.audits.append(Audit(run.predicted.round, len(run.history), per_class, population, rows.tolist(), names))
    run.audits[-1].intervals = estimates[rows, 1:].tolist() if run.numeric else []
    run.audits[-1].groups = [titles[at] for at in strata[rows]] if per_group else []
    score_audits(run)


def _groups(pool: Pool) -> tuple[list[str], np.ndarray]:
    """The groups' names, and each row's position among them."""
    if (column := pool.schema.group) is None:
        raise InputError("--per-group needs a run that was started with --group NAME")
    codes: dict[str, int] = {}
    blocks = (np.arange(start, min(start + _BLOCK_ROWS, pool.rows)) for start in range(0, pool.rows, _BLOCK_ROWS))
    found = (codes.setdefault(name, len(codes)) for rows in blocks for name in pool.kept(rows)[column])
    positions = np.fromiter(found, np.int32, pool.rows)
    return list(codes), positions


def _even_shares(size: int, counts: np.ndarray, noun: str) -> np.ndarray:
    """Split `size` evenly over the classes or groups. What a small one cannot use goes to the others."""
    present = np.flatnonzero(counts)
    if size < len(present):
        raise InputError(f"--per-{noun} needs a --size of at least {len(present)}, one row for each {noun}")
    shares = np.zeros_like(counts)
    for done, index in enumerate(present[np.argsort(counts[present], kind="stable")]):
        shares[index] = min(counts[index], (size - shares.sum()) // (len(present) - done))
    return shares
