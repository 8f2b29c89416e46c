"""The table of predictions that `export` and `predict` share, and the delivery of any table to a file or to Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from autodal_mpi.commands.overwriting import writing_result
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.progress import Progress
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.run import Predictions
from autodal_mpi.storage.table_writing import NamedColumns, table_writer

WRITTEN_CELLS = 1 << 19  # at a time: as text they take many times the memory of the numbers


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
    classes: Sequence[str], ids: list[str], block: Predictions, sources: np.ndarray, kept: Mapping[str, Cells]
) -> NamedColumns:
    confidence = block.probability[np.arange(len(ids)), block.classes]
    return named(
        [
            ("id", ids),
            ("label", np.array([*classes, ""], object)[block.classes]),
            ("confidence", np.where(block.classes < 0, np.float32("nan"), confidence)),
            ("source", sources),
            *((f"p_{name}", block.probability[:, index]) for index, name in enumerate(classes)),
            ("unreached", block.unreached.astype(np.int8)),
            *kept.items(),
        ]
    )


def deliver(
    progress: Progress, blocks: Iterable[NamedColumns], output: Path | None, count_rows: Callable[[], int]
) -> NamedColumns:
    """Stream the blocks of one table to a file, or else return it whole. A format with a row limit counts first."""
    written = 0

    def pieces() -> Iterator[NamedColumns]:
        nonlocal written
        for block in blocks:
            rows, step = len(next(iter(block.values()))), max(WRITTEN_CELLS // len(block), 1)
            for start in range(0, max(rows, 1), step):
                check_stop()
                yield {name: cells[start : start + step] for name, cells in block.items()}
            written += rows

    if output is None:
        parts = list(pieces())
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    write = table_writer(output, count_rows)
    with writing_result(output) as temporary:
        write(temporary, pieces())
    progress.line(f"wrote {written:,} rows to {output}")
    return {}
