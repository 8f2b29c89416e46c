"""Encoding rows that were not in the pool, in the way that the pool's rows were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.sources import Source
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.text import Text, as_text


@dataclass(frozen=True)
class NewRows:
    ids: list[str]
    inputs: Inputs
    kept: dict[str, list[str]]  # the same names in every block
    notes: list[str]  # what the user should know about these rows, said once


def encode_rows(sources: Sequence[Source], schema: Schema, options: DataOptions) -> Iterator[NewRows]:
    """Columns are matched by name. `options` tell how these files differ from the pool's."""
    reader = open_reader(sources, options, schema)
    ranges, told = Ranges(len(reader.inputs)), 0
    for block in reader.blocks():
        check_stop()
        ids = block.ids.cells() if block.ids else list(map(str, range(ranges.rows, reader.rows)))
        ranges.add(block.values, reader.cell)
        features = np.ascontiguousarray(schema.encode(reader.recode(block.values)))
        kept = {name: c.cells() if isinstance(c, Text) else as_text(c) for name, c in block.carried.items()}
        yield NewRows(ids, Inputs(features), kept, reader.schema.notes[told:])
        told = len(reader.schema.notes)
