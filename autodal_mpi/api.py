"""The commands as functions. docs/python.md has examples, and docs/commands.md explains each keyword.

Under `mpirun`, every rank makes the same calls. Rank 0 reads and writes, and all ranks get its result or its error.
Bad input raises `InputError`, a stop that `resume` continues raises `Stopped`, and both are an `AutodalError`.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack

from autodal_mpi.campaign.job import Job
from autodal_mpi.campaign.keywords import (
    Answers,
    Data,
    FilePath,
    Predicting,
    Queries,
    Reading,
    Starting,
    Steering,
    Working,
    checked,
    data_options,
    sources_of,
)
from autodal_mpi.commands import advancing
from autodal_mpi.commands import export as exporting
from autodal_mpi.commands.advancing import Standing
from autodal_mpi.commands.export import NamedColumns
from autodal_mpi.errors import AutodalError, InputError, Stopped
from autodal_mpi.labels.files import check_output, write_text
from autodal_mpi.parallel.team import lead
from autodal_mpi.storage import runfile

__all__ = [
    "AutodalError",
    "InputError",
    "Queries",
    "Standing",
    "Stopped",
    "answer",
    "audit",
    "export",
    "import_data",
    "inspect",
    "predict",
    "report",
    "resume",
    "run",
    "simulate",
]

T = TypeVar("T")


def simulate(
    data: Data, run: FilePath, *, budget: int, initial: int | str = 0, noise: float = 0.0, **options: Unpack[Starting]
) -> Standing:
    """Hide the labels of `data`, and replay a campaign that asks for `budget` of them."""
    keywords = checked(options, Starting, budget=budget, initial=initial, noise=noise)
    return _work(run, keywords, lambda job: advancing.begin(job, sources_of(data), True, keywords))


def run(
    data: Data, run: FilePath, *, budget: int | None = None, labels: FilePath | None = None, **options: Unpack[Starting]
) -> Standing:
    """Start or continue labelling `data`. With no `oracle` it writes one batch for a person, and returns."""
    keywords = checked(options, Starting, budget=budget, labels=labels)
    return _work(run, keywords, lambda job: advancing.begin(job, sources_of(data), False, keywords))


def answer(
    run: FilePath,
    answers: Answers | None = None,
    *,
    record_only: bool = False,
    budget: int | None = None,
    data: Data = None,
    **options: Unpack[Steering],
) -> Standing:
    """Record answers from a file, a data frame, {id: label}, or else the queries file. Then do the next round."""
    keywords = checked(options, Steering, record_only=record_only, budget=budget, data=data)
    return _work(run, keywords, lambda job: advancing.answer(job, answers, keywords))


def resume(run: FilePath, *, budget: int | None = None, data: Data = None, **options: Unpack[Steering]) -> Standing:
    """Continue a run. `data` is where its data is now, if it has moved."""
    keywords = checked(options, Steering, budget=budget, data=data)
    return _work(run, keywords, lambda job: advancing.resume(job, keywords))


def audit(
    run: FilePath, size: int, *, per_class: bool = False, data: Data = None, **options: Unpack[Steering]
) -> Standing:
    """Ask about a random sample with the guesses hidden, to measure the accuracy of the present predictions."""
    keywords = checked(options, Steering, data=data)
    return _work(run, keywords, lambda job: advancing.audit(job, size, per_class, keywords))


def export(
    run: FilePath,
    output: FilePath | None = None,
    *,
    what: Literal["labels", "doubts", "search", "optuna"] = "labels",
    data: Data = None,
    **options: Unpack[Working],
) -> NamedColumns:
    """Write a table to `output`, or with no `output` return its columns by name."""
    keywords = checked(options, Working, data=data)
    return _work(run, keywords, lambda job: exporting.export(job, what, output, keywords))


def predict(
    run: FilePath, new: Data, output: FilePath | None = None, *, data: Data = None, **options: Unpack[Predicting]
) -> NamedColumns:
    """Label rows that were not in the pool. The table is written or returned as by `export`."""
    keywords = checked(options, Predicting, data=data)
    return _work(run, keywords, lambda job: exporting.predict(job, sources_of(new), output, keywords))


def inspect(run: FilePath) -> dict[str, Any]:
    """The run's status and results, as plain JSON."""
    from autodal_mpi.report.summary import summarise

    return lead(lambda _: summarise(Path(run)))


def report(run: FilePath, output: FilePath, *, quiet: bool = False) -> None:
    """Write one self-contained HTML page about the run."""
    from autodal_mpi.report.page import report_page

    def write(job: Job) -> None:
        exporting.check_result(job, runfile.load(job.files.run), output)
        write_text(Path(output), report_page(job.files.run))
        job.say(f"wrote {output}")

    _work(run, {"quiet": quiet}, write)


def import_data(data: Data, output: FilePath, *, quiet: bool = False, **options: Unpack[Reading]) -> None:
    """Turn `data` into a pool file, which any number of runs can share."""
    keywords = checked(options, Reading, quiet=quiet)

    def write(job: Job) -> None:
        from autodal_mpi.ingest.importing import import_pool

        check_output(Path(output), sources_of(data))
        pool = import_pool(sources_of(data), Path(output), data_options(keywords), job.progress)
        job.say(*pool.summary(), f"wrote {output}")

    _work(output, keywords, write)


def _work(run: FilePath, keywords: Mapping[str, Any], command: Callable[[Job], T]) -> T:
    return lead(lambda team: command(Job.of(team, run, keywords)))
