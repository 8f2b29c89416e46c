"""The commands that change a run. Each holds the run file's lease from before it reads until after it last saves."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from autodal_mpi.campaign.loop import Campaign
from autodal_mpi.commands import source, starting
from autodal_mpi.commands.options import Start, Steering
from autodal_mpi.commands.parsing import sampler_name
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels import queries_file
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.lines import Answers
from autodal_mpi.report import wording
from autodal_mpi.report.summary import best_answer, warnings_about
from autodal_mpi.report.text import audit_lines
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease, holder
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run


@dataclass(frozen=True)
class Standing:
    """Where a call has left the run. `inspect` tells much more."""

    state: str  # waiting, ready or done
    labels: int
    rounds: int
    waiting: list[str]  # ids
    queries: Path | None  # the file to fill in
    error: float | None  # of a simulation: the share of all rows whose exported label is wrong, or the RMS error
    audit: dict[str, Any] | None  # the latest: size, answered, correct, accuracy, low, high


def begin(job: Job, asked: Start, steering: Steering) -> Standing:
    with Lease(job.files.run) as lease:
        with source.before_first_save(job.files):
            run, pool = starting.start(job, lease, asked, steering)
        _settle_in(job, run, pool)
        runfile.save(lease, run)
        Campaign(job, lease, run, pool).advance()
    return _standing(job, run)


def resume(job: Job, steering: Steering, moved: Sequence[Any]) -> Standing:
    with reopened(job, steering, moved) as campaign:
        campaign.advance()
    return _standing(job, campaign.run)


@contextmanager
def reopened(job: Job, steering: Steering, moved: Sequence[Any]) -> Iterator[Campaign]:
    with _lease(job) as lease:
        yield _reopen(job, lease, _load(job, steering), moved)


def answer(
    job: Job,
    answers: Answers | None,
    record_only: bool,
    prefer: str | None,
    by: str | None,
    steering: Steering,
    moved: Sequence[Any],
) -> Standing:
    def take(run: Run, journalled: bool) -> list[str]:
        if Plan.of(run).simulated:
            raise InputError(f"{job.files.run} is a simulation, which answers from its own labels")
        pool = partial(source.find_pool, job, run, moved)
        return queries_file.take_answers(job.files, run, answers, pool, prefer, by, journalled)

    # Only the owner of the run file can store a changed option.
    if record_only and job.files.run.is_file() and holder(job.files.run) and steering.changes_nothing:
        run = runfile.load(job.files.run)
        job.say(*take(run, journalled=True), "a job is running, and learns from them at its next fit")
        return standing_of(job, run)
    with _lease(job) as lease:
        run = _load(job, steering)
        audited = _audit_result(run)
        lines = take(run, journalled=False)
        runfile.save(lease, run)
        job.say(*lines)
        if _audit_result(run) != audited:
            _report_audit(job, run)
        if not record_only:
            _reopen(job, lease, run, moved).advance()
    return _standing(job, run)


def audit(job: Job, size: int, per_class: bool, per_group: bool, steering: Steering, moved: Sequence[Any]) -> Standing:
    with _lease(job) as lease:
        run = _load(job, steering)
        queries_file.refuse_unrecorded(job.files, run)
        _reopen(job, lease, run, moved).audit(size, per_class, per_group)
    if not len(run.waiting):
        _report_audit(job, run)
    return _standing(job, run)


def unrecorded_answers(job: Job, run: Run) -> list[str]:
    path = queries_file.forgotten(job.files, run)
    command = job.files.command("answer", path)
    return [f"{path} holds answers that are not recorded yet. Record them with: {command}"] if path else []


def _lease(job: Job) -> Lease:
    if not job.files.run.is_file():
        raise InputError(f"there is no run file {job.files.run}")
    return Lease(job.files.run)


def _load(job: Job, steering: Steering) -> Run:
    run = runfile.load(job.files.run)
    starting.steer(job, run, steering)
    if run.journalled:
        score_audits(run)
    return run


def _reopen(job: Job, lease: Lease, run: Run, moved: Sequence[Any]) -> Campaign:
    if (sampler := Plan.of(run).sampler) != sampler_name(job.plugins.sampler):
        needed = f"sampler={sampler}(...) through the Python API" if sampler else "no sampler"
        raise InputError(f"{job.files.run} was started with {needed}, and has to be continued in the same way")
    for option in ("query", "search"):
        given, fixed = getattr(job.plugins, option), getattr(run.settings, option) or "the default"
        if given not in (None, fixed) and ":" not in fixed:
            raise InputError(f"the {option} of {job.files.run} is {fixed}, and is fixed for the life of a run")
    job.plugins.check_members(run.settings)  # before an oracle is paid for answers that cannot be fitted
    starting.check_own_labels(run)
    pool = source.find_pool(job, run, moved)
    _settle_in(job, run, pool)
    return Campaign(job, lease, run, pool)


def _settle_in(job: Job, run: Run, pool: Pool) -> None:
    dataclasses.replace(Plan.of(run), folder=os.path.abspath(job.files.run.parent)).store(run)
    source.discard_other_imports(job.files, pool)


def _audit_result(run: Run) -> dict[str, Any] | None:
    return run.audits[-1].result if run.audits else None


def _report_audit(job: Job, run: Run) -> None:
    first, *classes = audit_lines({"round": run.audits[-1].round, **run.audits[-1].result})
    job.say(f"audit of {first}", *classes)


def _standing(job: Job, run: Run) -> Standing:
    """Say what the user can do next."""
    files, status, waiting = job.files, run.status, run.waiting.id.tolist()
    job.say(*warnings_about(run), *wording.best({"best_answer": best_answer(run)}))
    if reminder := unrecorded_answers(job, run):
        job.say(*reminder)
    elif status == "done":
        job.say(
            f"done: {run.finished}. Write out every row's label with: {files.command('export', '-o', 'labels.csv')}"
        )
    elif status == "ready":
        job.say(f"ready for the next round: {files.command('resume')}")
    else:
        job.say(
            f"waiting for {len(waiting):,} labels. Give them live with `{files.command('label')}`, or open "
            f"{files.page} in a browser, or fill in the label column of "
            f"{files.queries} and run: {files.command('answer')}"
        )
    return standing_of(job, run)


def standing_of(job: Job, run: Run) -> Standing:
    files, status, waiting = job.files, run.status, run.waiting.id.tolist()
    error = float(run.rounds["error"][-1]) if "error" in run.rounds else None
    queries = files.queries if status == "waiting" else None
    return Standing(status, len(run.labels), len(run.rounds), waiting, queries, error, _audit_result(run))
