"""The files that an import writes on its way: the unfinished pool, and each rank's scratch files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from autodal_mpi.errors import AutodalError
from autodal_mpi.ingest.dealing import Dealer, forget_dealt
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage.processes import own_file
from autodal_mpi.storage.shared_files import SharedFile, close_shared
from autodal_mpi.storage.sorting import Scratch

_SHUFFLE_FILES = 8
_SCRATCHES = "scratches"  # in a team's state


@dataclass(frozen=True)
class Workspace:
    dealer: Dealer
    pool: Path
    named: list[str]  # the files that ranks open by name

    def publish(self) -> None:
        """Let every rank see what all have written."""
        self.dealer.team.everywhere(_close, self.named)


@contextmanager
def workspace(team: Team, pool: Path, name: str) -> Iterator[Workspace]:
    """A process alone has unnamed scratch files, which no crash can leave behind. Ranks must find each other's."""
    pool, names = pool.absolute(), []
    with ExitStack() as files:
        if team.size == 1:
            unnamed = [files.enter_context(tempfile.TemporaryFile(dir=pool.parent)) for _ in range(1 + _SHUFFLE_FILES)]
            first, *others = (Scratch(file.fileno()) for file in unnamed)
            team.state[_SCRATCHES] = first, others
        else:
            names = [str(own_file(pool.with_name(f"{name}.{rank}"), "tmp")) for rank in range(team.size)]
            for path in map(Path, names):
                path.touch()
                files.callback(path.unlink, missing_ok=True)
            team.each(_take_scratch, names)
        space = Workspace(Dealer(team), pool, [str(pool), *names])
        try:
            yield space
        finally:
            _close(team, space.named)
            with suppress(AutodalError, OSError):  # after a stop, the ranks take no more calls
                space.publish()


def scratch_of(team: Team) -> Scratch:
    scratch: Scratch = team.state[_SCRATCHES][0]
    return scratch


def shuffle_scratches_of(team: Team) -> list[Scratch]:
    return list(team.state[_SCRATCHES][1])


def _take_scratch(team: Team, path: str) -> None:
    scratch = Scratch(SharedFile(path, os.O_RDWR))
    team.state[_SCRATCHES] = scratch, [scratch]


def _close(team: Team, paths: list[str]) -> None:
    forget_dealt(team)
    close_shared(paths)
