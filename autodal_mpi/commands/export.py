"""A run's results as tables. Nothing here changes the run file, so it is safe while a job is running."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.job import Job
from autodal_mpi.campaign.model import Model
from autodal_mpi.commands.parsing import FilePath
from autodal_mpi.commands.source import data_files, find_pool
from autodal_mpi.errors import InputError
from autodal_mpi.labels.files import check_output, writing
from autodal_mpi.labels.queries_file import answer_sheet
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.report.summary import doubted
from autodal_mpi.storage import runfile
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.csv_writing import Cells, write_csv
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Predictions, Run
from autodal_mpi.storage.schema import Schema

Columns = list[tuple[str, Cells]]
NamedColumns = dict[str, np.ndarray]

_TEXT_ROWS = 1 << 16  # turned into text at a time


def export(job: Job, what: str, output: FilePath | None, moved: list[Any]) -> NamedColumns:
    with runfile.Reader(job.files.run) as stored:
        run = stored.load()
        check_result(job, run, output, moved)
        if what == "labels":
            return _deliver(job, _labels(job, run, stored, moved), output)
    if what == "doubts":
        return _deliver(job, [_doubts(run, find_pool(job, run, moved))], output)
    if what == "search":
        return _deliver(job, [_search(run)], output)
    if what != "optuna" or output is None:
        raise InputError("export writes labels, doubts or search as a table, and optuna to a file")
    _write_study(job, run, Path(output))
    return {}


def predict(
    job: Job, sources: list[Any], reading: DataOptions, output: FilePath | None, moved: list[Any]
) -> NamedColumns:
    from autodal_mpi.ingest.new_rows import encode_rows

    run = runfile.load(job.files.run)
    check_result(job, run, output, [*sources, *moved])
    _need_labels(job, run)
    blocks = encode_rows(sources, Schema.from_json(run.data.schema), reading)
    first = next(blocks)  # a file that does not fit is refused before any fitting
    model = Model(job, run, find_pool(job, run, moved))
    model.restore(everywhere=False)  # new rows are joined to the first shard alone

    def tables() -> Iterator[Columns]:
        for new in chain([first], blocks):
            job.say(*new.notes)
            result = model.learner.predict(new.inputs.dense)
            yield _columns(run, new.ids, result, np.full(len(new.ids), "predicted", object), new.kept)

    return _deliver(job, tables(), output)


def check_result(job: Job, run: Run, output: FilePath | None, inputs: Iterable[Any] = ()) -> None:
    if output is not None:
        check_output(Path(output), [job.files.run, *data_files(job.files, run), *inputs], run)


def _labels(job: Job, run: Run, stored: runfile.Reader, moved: list[Any]) -> Iterator[Columns]:
    _need_labels(job, run)
    schema = Schema.from_json(run.data.schema)
    # Without ids or kept columns, the run file has all that is needed.
    pool = find_pool(job, run, moved) if schema.id or schema.kept or not run.predicted else None
    if run.predicted:
        blocks = stored.predictions()
        if newer := len(run.history) - run.predicted.events:
            job.say(f"the predictions have not learnt from the last {newer:,} answers: {job.files.command('resume')}")
    else:
        assert pool is not None
        model = Model(job, run, pool)
        model.restore(everywhere=True)
        blocks = model.learner.predictions()
    labels, start = run.labels[np.argsort(run.labels.row)], 0
    for block in _in_pieces(blocks):
        rows = np.arange(start, start + len(block.classes))
        known = labels[slice(*np.searchsorted(labels.row, [start, start + len(rows)]))]
        at, sources = known.row - start, np.full(len(rows), "predicted", object)
        block.classes[at], block.unreached[at], sources[at] = known.class_, False, known.source
        block.probability[at] = np.eye(len(run.classes))[known.class_]
        ids = pool.ids(rows) if pool else list(map(str, rows.tolist()))
        yield _columns(run, ids, block, sources, pool.kept(rows) if pool else {})
        start += len(rows)


def _in_pieces(blocks: Iterable[Predictions]) -> Iterator[Predictions]:
    for block in blocks:
        for start in range(0, len(block.classes), _TEXT_ROWS):
            arrays = (block.classes, block.probability, block.unreached)
            yield Predictions(*(array[start : start + _TEXT_ROWS].copy() for array in arrays))


def _columns(run: Run, ids: list[str], block: Predictions, sources: np.ndarray, kept: Mapping[str, Cells]) -> Columns:
    confidence = block.probability[np.arange(len(ids)), block.classes]
    return [
        ("id", ids),
        ("label", run.names(block.classes)),
        ("confidence", np.where(block.classes < 0, np.float32("nan"), confidence)),
        ("source", sources),
        *((f"p_{name}", block.probability[:, index]) for index, name in enumerate(run.classes)),
        ("unreached", block.unreached.astype(np.int8)),
        *kept.items(),
    ]


def _doubts(run: Run, pool: Pool) -> Columns:
    """Labels that the model thinks more likely wrong than right, the likeliest first, as a file for `answer`."""
    doubts = doubted(run)
    rows = run.labels[run.labels.find([each["row"] for each in doubts])]
    hints: dict[str, Cells] = {
        "recorded": run.names(rows.class_),
        "suggested": [each["suggested"] for each in doubts],
        "doubt": np.array([each["doubt"] for each in doubts]),
    }
    return answer_sheet(run, pool, rows, hints)


def _search(run: Run) -> Columns:
    first = [(name, run.search[name]) for name in ("round", "loss")]
    return [*first, *_terms(run).items(), *((f"params/{name}", v) for name, v in run.search.group("params").items())]


def _terms(run: Run) -> NamedColumns:
    columns = sorted(run.search.columns.items())
    return {name: values for name, values in columns if name not in ("round", "loss") and "params/" not in name}


def _write_study(job: Job, run: Run, output: Path) -> None:
    from autodal_mpi.search.study import write_study

    search = run.search
    with replacing(output) as temporary:
        write_study(temporary, job.files.run.stem, search["round"], search["loss"], search.group("params"), _terms(run))
    job.say(f"wrote {len(search):,} trials to {output}. See them with: optuna-dashboard sqlite:///{output}")


def _need_labels(job: Job, run: Run) -> None:
    if not len(run.labels):
        raise InputError(f"{job.files.run} has no labels yet, so there is nothing to predict from")


def _deliver(job: Job, tables: Iterable[Columns], output: FilePath | None) -> NamedColumns:
    """Stream the blocks of one table to a CSV file, or else return it whole."""
    tables = iter(tables)
    first = next(tables)
    header, count = [name for name, _ in first], 0

    def blocks() -> Iterator[list[Cells]]:
        nonlocal count
        for table in chain([first], tables):
            check_stop()
            count += len(table[0][1])
            yield [cells for _, cells in table]

    if output is None:
        whole: NamedColumns = {}
        for name, parts in zip(header, zip(*blocks(), strict=True), strict=True):
            arrays = [part if isinstance(part, np.ndarray) else np.array(part, object) for part in parts]
            whole[f"{name}_data" if name in whole else name] = np.concatenate(arrays)
        return whole
    with writing(Path(output)) as stream:
        write_csv(stream, header, blocks())
    job.say(f"wrote {count:,} rows to {output}")
    return {}
