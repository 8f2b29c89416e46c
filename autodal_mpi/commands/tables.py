"""The table of predictions that `export` and `predict` share, and the delivery of any table to a file or to Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.commands.overwriting import writing_result
from autodal_mpi.progress import Progress
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.run import Estimates, Predictions
from autodal_mpi.storage.table_writing import NamedColumns, joined, row_count, table_writer

Prepare = Callable[[NamedColumns], Any]  # can be pickled, so that a block is prepared on the rank that makes it
TableSource = Callable[[Prepare], Iterator[Any]]  # gives the prepared blocks of a table, in order

WRITTEN_CELLS = 1 << 19  # at a time: as text they take many times the memory of the numbers
WRITTEN_ROWS = 4096  # enough for the model to work at full speed


def named(columns: Iterable[tuple[str, Cells]]) -> NamedColumns:
    """The columns as arrays. One whose name is taken, such as a kept column called `source`, gets a suffix."""
    table: NamedColumns = {}
    for name, cells in columns:
        while name in table:
            name += "_data"
        is_numbers = isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"
        table[name] = np.asarray(cells, None if is_numbers else object)
    return table


def prediction_table(
    classes: Sequence[str],
    ids: list[str],
    block: Predictions | Estimates,
    sources: np.ndarray,
    *more: Mapping[str, Cells],
) -> NamedColumns:
    columns: dict[str, Cells | None]
    if isinstance(block, Estimates):
        columns = {"label": block.value, "low": block.low, "high": block.high, "deviation": block.deviation}
        columns |= {"source": sources, "above": block.above}
    else:
        confidence = block.probability[np.arange(len(ids)), block.classes]
        columns = {
            "label": np.array([*classes, ""], object)[block.classes],
            "confidence": np.where(block.classes < 0, np.float32("nan"), confidence),
            "source": sources,
            **{f"p_{name}": block.probability[:, index] for index, name in enumerate(classes)},
            "unreached": block.unreached.astype(np.int8),
        }
    parts: tuple[Mapping[str, Cells | None], ...] = ({"id": ids}, columns, {"failing": block.failing}, *more)
    return named((name, cells) for part in parts for name, cells in part.items() if cells is not None)


def block_rows(width: int) -> int:
    return min(max(WRITTEN_CELLS // width, 1), WRITTEN_ROWS)


def spans(rows: int, width: int) -> Iterator[slice]:
    """Cut rows of `width` cells into blocks, at least one, in the same way on any number of ranks."""
    step = block_rows(width)
    return (slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step))


def deliver(progress: Progress, table: TableSource, output: Path | None, count_rows: Callable[[], int]) -> NamedColumns:
    """Stream a table to a file, or else return it whole. A format with a row limit counts first."""
    if output is None:
        return joined(list(table(dict)))
    writer, written = table_writer(output, count_rows), 0

    def blocks() -> Iterator[Any]:
        nonlocal written
        for rows, block in table(partial(_counted, writer.prepare)):
            written += rows
            yield block

    with writing_result(output) as temporary:
        writer.write(temporary, blocks())
    progress.line(f"wrote {written:,} rows to {output}")
    return {}


def deliver_whole(progress: Progress, table: NamedColumns, output: Path | None) -> NamedColumns:
    rows = row_count(table)
    blocks = ({name: cells[span] for name, cells in table.items()} for span in spans(rows, len(table)))
    return deliver(progress, lambda prepare: map(prepare, blocks), output, lambda: rows)


def _counted(prepare: Prepare, block: NamedColumns) -> tuple[int, Any]:
    return row_count(block), prepare(block)
