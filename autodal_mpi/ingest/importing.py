"""Making a pool file from the user's data, in two passes and bounded memory, on any number of ranks.

The first pass reads the input once, and sets each block aside sorted by a hash of its rows' positions. The second
merges the blocks, which shuffles the rows, and encodes them by what the first pass learnt about each column.
"""

from collections.abc import Sequence
from pathlib import Path

from autodal_mpi.ingest.dealing import is_worth_sharing
from autodal_mpi.ingest.first_pass import FirstPass
from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.reader import Purpose
from autodal_mpi.ingest.second_pass import write_pool
from autodal_mpi.ingest.sources import Source
from autodal_mpi.ingest.workspace import workspace
from autodal_mpi.parallel.memory import return_freed_memory
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.schema import Schema

_STEPS = 1000


def import_pool(
    sources: Sequence[Source],
    path: str | Path,
    options: DataOptions,
    progress: Progress,
    schema: Schema | None = None,
    team: Team | None = None,
) -> Pool:
    """Write the pool. Given the `schema` of an earlier import of the same data, it follows that alone.

    The ranks of a `team` share the work. The file has the same bytes for any number of them.
    """
    with replacing(path) as temporary:
        team = team if team and is_worth_sharing(team, sources, temporary) else Team()
        reader = open_reader(
            sources, schema.options if schema else options, schema, Purpose.IMPORT_AGAIN if schema else Purpose.IMPORT
        )
        with workspace(team, temporary, Path(path).name) as space:
            taken = FirstPass(reader, team)
            with progress.bar("reading the data", _STEPS) as bar:
                done = 0.0
                for share in taken.read(space.dealer):
                    bar.advance(int((done + share / len(sources)) * _STEPS) - int(done * _STEPS))
                    done += share / len(sources)
            space.publish()
            taken.finish()
            with progress.bar("writing the pool", reader.rows) as bar:
                for rows in write_pool(taken, space):
                    bar.advance(rows)
    team.everywhere(_tidy)
    return Pool(path)


def _tidy(team: Team) -> None:
    return_freed_memory()
