"""Making a pool file from the user's data, in two passes and bounded memory.

The first pass reads the input once, and sets each block aside sorted by a hash of its rows' positions. The second
merges the blocks, which shuffles the rows, and encodes them by what the first pass learnt about each column.
"""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from autodal_mpi.ingest.first_pass import FirstPass
from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.reader import Purpose
from autodal_mpi.ingest.second_pass import SecondPass
from autodal_mpi.ingest.sources import Source
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.parallel.memory import return_freed_memory
from autodal_mpi.progress import Progress
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.sorting import Scratch

_STEPS = 1000
_SHUFFLE_FILES = 8


def import_pool(
    sources: Sequence[Source], path: str | Path, options: DataOptions, progress: Progress, schema: Schema | None = None
) -> Pool:
    """Write the pool. Given the `schema` of an earlier import of the same data, it decides nothing anew."""
    reader = open_reader(sources, options, schema, Purpose.IMPORT_AGAIN if schema else Purpose.IMPORT)
    with replacing(path) as temporary, ExitStack() as files:
        scratches = (
            files.enter_context(tempfile.TemporaryFile(dir=temporary.parent)) for _ in range(1 + _SHUFFLE_FILES)
        )
        taken = FirstPass(reader, *map(Scratch, scratches))
        with progress.bar("reading the data", _STEPS) as bar:
            done = 0.0
            for share in map_ahead(taken.set_aside, map(taken.take_in, reader.blocks())):
                bar.advance(int((done + share) * _STEPS) - int(done * _STEPS))
                done += share
        taken.finish()
        with progress.bar("writing the pool", reader.rows) as bar, open(temporary, "r+b") as file:
            for rows in SecondPass(taken).write(temporary, file.fileno()):
                bar.advance(rows)
    return_freed_memory()
    return Pool(path)
