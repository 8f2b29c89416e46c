"""Encoding rows that were not in the pool, in the way that the pool's rows were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import Block, DataReader, Purpose
from autodal_mpi.ingest.sources import Source
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import sparse_from
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.text import Text, as_text


@dataclass(frozen=True)
class NewRows:
    ids: list[str]
    inputs: Inputs
    kept: dict[str, list[str]]  # the same names in every block
    notes: list[str]  # what the user should know about these rows, said once
    labels: list[str]  # as written, and "" if blank, unknown or not asked for
    outcomes: np.ndarray | None  # in place of labels, if the task is "number"


def encode_rows(
    sources: Sequence[Source], schema: Schema, options: DataOptions, labelled: bool = False
) -> Iterator[NewRows]:
    """Columns are matched by name. `options` tell how these files differ from the pool's."""
    reader = open_reader(sources, options, schema, Purpose.SCORE if labelled else Purpose.PREDICT)
    ranges, told = Ranges(len(reader.inputs)), 0
    unknown = {*(options.unknown or ()), *(schema.options.unknown or ())}
    for block in reader.blocks():
        check_stop()
        ids = block.ids.cells() if block.ids else list(map(str, range(ranges.rows, reader.rows)))
        ranges.add(block.values, reader.cell)
        kept = {name: c.cells() if isinstance(c, Text) else as_text(c) for name, c in block.carried.items()}
        spellings, indices = block.labels or ([""], np.zeros(len(ids), int))
        labels = np.array(["" if cell in unknown else cell for cell in map(str.strip, spellings)], object)[indices]
        notes, told = reader.schema.notes[told:], len(reader.schema.notes)
        yield NewRows(ids, _inputs(reader, block, kept), kept, notes, labels.tolist(), block.outcomes)


def _inputs(reader: DataReader, block: Block, cells: dict[str, list[str]]) -> Inputs:
    schema, values = reader.schema, reader.recode(block.values)
    texts = tuple(np.array(cells[column.name], object) for column in schema.texts)
    sparse = None
    if block.sparse:
        sparse = sparse_from(schema, block.sparse)
    elif schema.wide:
        sparse = schema.marks_matrix(schema.marks(values))
    return Inputs(np.ascontiguousarray(schema.encode(values, block.clocks)), texts, sparse, block.groups)
