"""The rule that a result replaces only what autodal itself wrote and nobody has changed.

A CSV file has no room for a mark, so each folder gets a hidden ledger with the size and checksum of every result
written there. It goes by content alone, and so holds for a renamed file and in a copy of the folder.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from autodal_mpi.errors import InputError
from autodal_mpi.storage import runfile
from autodal_mpi.storage.atomic import replacing

LEDGER = ".autodal-written"  # and the user's number, as users who share a folder cannot write to each other's
_BLOCK_BYTES = 1 << 20


def check_output(output: Path, inputs: Iterable[Any]) -> None:
    """Refuse a result's path before any work is done for it."""
    refuse_inputs(output, inputs)
    if _resolved(output).name.endswith(".queries.csv"):
        raise InputError(f"cannot write {output}: names that end in .queries.csv are kept for a run's batches")
    _refuse_foreign(output)


@contextmanager
def writing_result(output: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `output`, unless somebody has changed that in the meantime."""
    with replacing(output, check=lambda: _refuse_foreign(output)) as temporary:
        yield temporary
        note_written(temporary)


def note_written(path: Path) -> None:
    """Let a later result replace this file, for as long as it stays as it is."""
    entry = _entry(path)
    if entry not in _entries(path):
        with suppress(OSError), (_resolved(path).parent / f"{LEDGER}-{os.getuid()}").open("ab") as ledger:
            ledger.write(b"\n" + entry)


def refuse_inputs(output: Path, inputs: Iterable[Any]) -> None:
    for path in paths_among(inputs):
        with suppress(OSError):  # one of the two does not exist
            if output.samefile(path):
                raise InputError(f"cannot write {output}: that would replace the input {path}")


def paths_among(sources: Iterable[Any]) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def is_run_file(path: Path) -> bool:
    if path.is_file():
        with suppress(InputError), runfile.Reader(path):
            return True
    return False


def _refuse_foreign(output: Path) -> None:
    if not output.is_file() or not output.stat().st_size:
        return
    with suppress(OSError):  # what cannot be read cannot be vouched for
        if _entry(output) in _entries(output):
            return
    if is_run_file(output):
        raise InputError(f"cannot write {output}: it is a run file, which may hold answers")
    raise InputError(
        f"cannot write {output}: autodal has no record of writing that file, or it has been changed since, so it "
        "may hold answers or other work. Choose another name, or move it away first."
    )


def _entry(path: Path) -> bytes:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
        return b"%d:%08x" % (file.tell(), checksum)


def _entries(beside: Path) -> set[bytes]:
    entries: set[bytes] = set()
    for ledger in _resolved(beside).parent.glob(f"{LEDGER}-*"):
        with suppress(OSError):
            entries.update(ledger.read_bytes().split())
    return entries


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))
