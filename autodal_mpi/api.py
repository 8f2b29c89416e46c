"""The commands as functions. docs/python.md has examples.

Under `mpirun`, every rank makes the same calls. Rank 0 reads and writes, and all ranks get its result or its error.
Bad input raises `InputError`, a stop that `resume` continues raises `Stopped`, and both are an `AutodalError`.
Messages go to the logger `autodal`.
"""

from __future__ import annotations  # so that help() shows the short names of types

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from autodal_mpi.commands import advancing, source
from autodal_mpi.commands import compare as comparing
from autodal_mpi.commands import export as exporting
from autodal_mpi.commands import predict as predicting
from autodal_mpi.commands import score as scoring
from autodal_mpi.commands.advancing import Standing
from autodal_mpi.commands.option_help import DATA, documented
from autodal_mpi.commands.parsing import Arguments, Data, FilePath, Members, NameList, names_of, sources_of
from autodal_mpi.commands.results import load_run
from autodal_mpi.errors import AutodalError, InputError, Stopped
from autodal_mpi.job import Job, OracleFunction, Queries
from autodal_mpi.labels.lines import Answers
from autodal_mpi.parallel.team import Team, lead
from autodal_mpi.parallel.threads import threads_open
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage.table_writing import NamedColumns

if TYPE_CHECKING:
    from autodal_mpi.query.protocol import Strategy
    from autodal_mpi.search.protocol import SearchMaker

__all__ = [
    "AutodalError",
    "InputError",
    "Model",
    "Queries",
    "Standing",
    "Stopped",
    "answer",
    "audit",
    "compare",
    "export",
    "import_data",
    "inspect",
    "label",
    "load",
    "predict",
    "report",
    "resume",
    "run",
    "score",
    "simulate",
]

T = TypeVar("T")


@documented(data=DATA, oracle='"self" takes the model\'s own guesses as the answers.')
def simulate(
    data: Data,
    run: FilePath,
    *,
    budget: int,
    initial: int | str = 0,
    noise: float = 0.0,
    test: Data = None,
    batch: int | str | tuple[int, int] | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    oracle: Literal["self"] | None = None,
    task: Literal["classes", "number"] | None = None,
    level: float | None = None,
    minimise: bool = False,
    maximise: bool = False,
    find: object = None,
    group: str | None = None,
    seed: int = Settings.seed,
    method: str = Settings.method,
    metric: str = Settings.metric,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker = Settings.search,
    evaluations: int | str | Sequence[int] | None = None,
    search_seconds: float | None = None,
    warm_start: FilePath | Sequence[FilePath] = (),
    overrides: Mapping[str, object] | None = None,
    shard_rows: int | None = None,
    shards: int | None = None,
    sampler: Any = None,
    label: str | None = None,
    features: NameList | None = None,
    show: str | None = None,
    text: NameList | None = None,
    unknown: NameList | None = None,
    id: str | None = None,
    keep: NameList | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    force: bool = False,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Hide the labels of `data`, and replay a campaign that asks for `budget` of them.

    The same call continues a run that was stopped.

    Returns:
        Where the run stands, with its true `error`.
    """
    given = Arguments(locals())
    return _work(run, given, lambda job: advancing.begin(job, given.start(simulated=True), given.steering()))


@documented(data=DATA, output="The page to write.", batch="Rows per round (default a twentieth of the budget).")
def compare(
    data: Data,
    output: FilePath,
    *,
    budget: int,
    vary: Mapping[str, NameList] | None = None,
    seeds: int = 5,
    batch: int | None = None,
    initial: int | str = 0,
    noise: float = 0.0,
    task: Literal["classes", "number"] | None = None,
    level: float | None = None,
    minimise: bool = False,
    maximise: bool = False,
    find: object = None,
    group: str | None = None,
    method: str = Settings.method,
    metric: str = Settings.metric,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker = Settings.search,
    evaluations: int | str | Sequence[int] | None = None,
    search_seconds: float | None = None,
    warm_start: FilePath | Sequence[FilePath] = (),
    overrides: Mapping[str, object] | None = None,
    shard_rows: int | None = None,
    shards: int | None = None,
    label: str | None = None,
    features: NameList | None = None,
    text: NameList | None = None,
    unknown: NameList | None = None,
    id: str | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> NamedColumns:
    """Simulate every combination of the varied settings with several seeds. Write a page of curves, and a CSV.

    Ranks share out the simulations. The same call continues a comparison that was stopped.

    Returns:
        The CSV's columns by name, with a line for each round of each simulation.
    """
    given = Arguments(locals())
    return _work(output, given, lambda job: comparing.compare(job, given, Path(output)))


@documented(data=DATA)
def run(
    data: Data,
    run: FilePath,
    *,
    budget: int | None = None,
    labels: FilePath | None = None,
    batch: int | str | tuple[int, int] | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    oracle: str | OracleFunction | None = None,
    oracle_jobs: int | None = None,
    oracle_timeout: float | None = None,
    refill: bool | None = None,
    task: Literal["classes", "number"] | None = None,
    level: float | None = None,
    minimise: bool = False,
    maximise: bool = False,
    find: object = None,
    group: str | None = None,
    seed: int = Settings.seed,
    method: str = Settings.method,
    metric: str = Settings.metric,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker = Settings.search,
    evaluations: int | str | Sequence[int] | None = None,
    search_seconds: float | None = None,
    warm_start: FilePath | Sequence[FilePath] = (),
    overrides: Mapping[str, object] | None = None,
    shard_rows: int | None = None,
    shards: int | None = None,
    sampler: Any = None,
    label: str | None = None,
    features: NameList | None = None,
    show: str | None = None,
    text: NameList | None = None,
    unknown: NameList | None = None,
    id: str | None = None,
    keep: NameList | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    force: bool = False,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Start or continue labelling `data`. With no `oracle` it writes one batch for a person, and returns.

    Returns:
        Where the run stands, with the ids that are `waiting` for labels.
    """
    given = Arguments(locals())
    return _work(run, given, lambda job: advancing.begin(job, given.start(simulated=False), given.steering()))


@documented(
    answers="A file, a data frame, a Series or {id: label}. By default, the queries file and the page's saves.",
    by="The person who gave them, where several label the run.",
)
def answer(
    run: FilePath,
    answers: Answers | None = None,
    *,
    record_only: bool = False,
    prefer: Literal["file", "run"] | None = None,
    by: str | None = None,
    budget: int | None = None,
    batch: int | str | tuple[int, int] | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    oracle: str | OracleFunction | None = None,
    oracle_jobs: int | None = None,
    oracle_timeout: float | None = None,
    refill: bool | None = None,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker | None = None,
    sampler: Any = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Record answers, then do the next round. A label may be a class, "skip", or blank to be asked again.

    Returns:
        Where the run stands, with the ids that are `waiting` for labels.
    """
    given = Arguments(locals())
    return _work(
        run, given, lambda job: advancing.answer(job, answers, record_only, prefer, by, given.steering(), given.data())
    )


@documented(by="The people who answer; each gets a link. A list, or text with commas.")
def label(
    run: FilePath,
    *,
    port: int | None = None,
    host: str | None = None,
    by: NameList | None = None,
    overlap: float | None = None,
    budget: int | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker | None = None,
    sampler: Any = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Serve the labelling page and print its link. It refits as answers come, until Ctrl-C, TERM or USR1.

    Returns:
        Where the run stands.
    """
    given = Arguments(locals())
    from autodal_mpi.commands import label as labelling

    serving = labelling.Serving(() if by is None else names_of(by), overlap, host, port)
    return _work(run, given, lambda job: labelling.label(job, serving, given.steering(), given.data()))


@documented()
def resume(
    run: FilePath,
    *,
    budget: int | None = None,
    batch: int | str | tuple[int, int] | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    oracle: str | OracleFunction | None = None,
    oracle_jobs: int | None = None,
    oracle_timeout: float | None = None,
    refill: bool | None = None,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker | None = None,
    sampler: Any = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Continue a run that was stopped, has new answers, or gets a larger budget.

    Returns:
        Where the run stands.
    """
    given = Arguments(locals())
    return _work(run, given, lambda job: advancing.resume(job, given.steering(), given.data()))


@documented()
def audit(
    run: FilePath,
    size: int,
    *,
    per_class: bool = False,
    per_group: bool = False,
    batch: int | str | tuple[int, int] | None = None,
    settle: float | None = None,
    recall: float | None = None,
    classes: NameList | None = None,
    oracle: str | OracleFunction | None = None,
    oracle_jobs: int | None = None,
    oracle_timeout: float | None = None,
    refill: bool | None = None,
    members: Members = None,
    query: str | Strategy | None = None,
    search: str | SearchMaker | None = None,
    sampler: Any = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> Standing:
    """Ask about a random sample with the guesses hidden, to measure the accuracy of the present predictions.

    Returns:
        Where the run stands. Its `audit` has the accuracy and a 95% interval, once the sample is answered.
    """
    given = Arguments(locals())
    return _work(
        run, given, lambda job: advancing.audit(job, size, per_class, per_group, given.steering(), given.data())
    )


_MODEL = "A run file, or a model file."
_OUTPUT = "The file to write: .parquet, .h5 or .xlsx by its ending, or else CSV. By default, the table is returned."


@documented(
    output=_OUTPUT,
    what="Every row's label, in order or best first; the model file; doubted or disputed labels; the search history.",
)
def export(
    run: FilePath,
    output: FilePath | None = None,
    *,
    what: Literal["labels", "ranked", "model", "doubts", "disputes", "search", "optuna"] = "labels",
    members: Members = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> NamedColumns:
    """Give id, label, confidence, source and class probabilities for every row, in input order.

    Returns:
        With no `output`, the columns by name.
    """
    given = Arguments(locals())
    return _work(run, given, lambda job: exporting.export(job, what, given.output(), given.data()))


@documented(run=_MODEL, new=DATA, output=_OUTPUT)
def predict(
    run: FilePath,
    new: Data,
    output: FilePath | None = None,
    *,
    id: str | None = None,
    keep: NameList | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    members: Members = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> NamedColumns:
    """Label rows that were not in the pool. Columns are matched by name.

    Returns:
        With no `output`, the columns by name, as from `export`.
    """
    given = Arguments(locals())
    return _work(
        run, given, lambda job: predicting.predict(job, sources_of(new), given.reading(), given.output(), given.data())
    )


class Model:
    """A fitted model in memory, from `load`. Its `classes` are the names of those that it knows."""

    def __init__(self, model: predicting.OpenModel) -> None:
        self._model, self.classes = model, list(model.saved.classes)

    @documented(new=DATA, output=_OUTPUT)
    def predict(
        self,
        new: Data,
        output: FilePath | None = None,
        *,
        id: str | None = None,
        keep: NameList | None = None,
        missing: NameList | None = None,
        no_header: bool = False,
        decimal: str | None = None,
        dates: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        quiet: bool = False,
    ) -> NamedColumns:
        """Label new rows, as the function `predict` does.

        Returns:
            With no `output`, the columns by name.
        """
        given = Arguments(locals())
        with threads_open():
            return self._model.write(Team(), Progress(quiet), sources_of(new), given.reading(), given.output())


@documented(model=_MODEL)
def load(model: FilePath, *, members: Members = None, data: Data = None, quiet: bool = False) -> Model:
    """Read a model once, to predict many times. It works in this process alone, and leaves MPI and signals untouched.

    Returns:
        An object with `classes` and `predict`.
    """
    given = Arguments(locals())
    with threads_open():
        return Model(predicting.open_model(given.job(Team(), model), given.data()))


@documented(run=_MODEL, labelled=DATA)
def score(
    run: FilePath,
    labelled: Data,
    *,
    by: str | None = None,
    label: str | None = None,
    unknown: NameList | None = None,
    id: str | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    members: Members = None,
    data: Data = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Measure the predictions against labelled rows that the run has not seen. Rows without a label are left out.

    Returns:
        The plain JSON that `autodal score --json` prints: `accuracy`, `balanced_accuracy`, the `baseline`, the
        precision and recall of the `classes`, the `calibration`, and with `by` the `groups`.
    """
    given = Arguments(locals())
    return _work(run, given, lambda job: scoring.score(job, sources_of(labelled), given.reading(), by, given.data()))


@documented(run=_MODEL)
def inspect(run: FilePath) -> dict[str, Any]:
    """Tell whether a run is waiting, ready, running or done, and what it has learnt. It needs only the run file.

    Returns:
        The plain JSON that `autodal inspect --json` prints.
    """
    from autodal_mpi.report.summary import summarise

    return lead(lambda _: summarise(Path(run), load_run))


@documented(output="The page to write.")
def report(run: FilePath, output: FilePath, *, quiet: bool = False) -> None:
    """Write one self-contained HTML page about the run."""
    _work(run, Arguments({"quiet": quiet}), lambda job: exporting.report(job, Path(output)))


@documented(data=DATA, output="The pool file to write.", classes="Labels that are classes, whatever they look like.")
def import_data(
    data: Data,
    output: FilePath,
    *,
    task: Literal["classes", "number"] | None = None,
    group: str | None = None,
    classes: NameList | None = None,
    label: str | None = None,
    features: NameList | None = None,
    show: str | None = None,
    text: NameList | None = None,
    unknown: NameList | None = None,
    id: str | None = None,
    keep: NameList | None = None,
    missing: NameList | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    quiet: bool = False,
) -> None:
    """Turn `data` into a pool file, which any number of runs can share."""
    given = Arguments(locals())
    _work(output, given, lambda job: source.import_data(job, given.data(), given.reading(), Path(output)))


def _work(run: FilePath, given: Arguments, command: Callable[[Job], T]) -> T:
    return lead(lambda team: command(given.job(team, run)))
