"""Writing a file so that a reader, or a crash at any moment, finds either the old one or the whole new one."""

import errno
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.storage.processes import MAKER, is_alive, own_file

TEMPORARY = re.compile(rf"\.(?P<target>.*)\.{MAKER}\.tmp")
ABANDONED_SECONDS = 3600  # how long another host's temporary file may lie unwritten

_CAUSES = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "it would pass the file size limit",
    errno.EROFS: "the file system is read-only",
    errno.EACCES: "the folder is read-only (permission denied)",
    errno.EPERM: "the folder is read-only (permission denied)",
}


@contextmanager
def replacing(path: str | Path, *, durable: bool = True, check: Callable[[], None] | None = None) -> Iterator[Path]:
    """Yield a temporary path to write and close. It becomes `path` only if the block ends without an error.

    `check` runs last before the rename, and may raise to prevent it. An OSError becomes a message naming the cause.
    """
    target = Path(os.path.realpath(path))  # replace a link's target, not the link
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"cannot write {path}: it is not a regular file")
    temporary = own_file(target, "tmp")
    try:
        _sweep_once(target.parent)
        temporary.touch()
        yield temporary
        if durable:
            _sync(temporary)
        with suppress(OSError):  # there is no old file, or the file system has no modes
            shutil.copymode(target, temporary)
        if check:
            check()
        os.replace(temporary, target)
    except OSError as error:
        raise write_failure(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
    if durable:
        with suppress(OSError):  # some network file systems cannot sync a folder
            _sync(target.parent)


def write_failure(path: str | Path, error: OSError) -> AutodalError:
    if error.errno in (errno.ENOENT, errno.ENOTDIR) and not Path(path).parent.is_dir():
        return InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    cause = _CAUSES.get(error.errno or 0, error.strerror or str(error))
    kept = ". The last good version is untouched." if os.path.exists(path) else ""
    return AutodalError(f"cannot write {path}: {cause}{kept}")


def sweep(folder: Path, owned: str | None = None) -> None:
    """Delete the temporary files of killed processes, and all of those for the file name `owned`."""
    for name in os.listdir(folder):
        if match := TEMPORARY.fullmatch(name):
            with suppress(OSError):  # another process swept it first
                alive = is_alive(match)
                if alive is None:
                    alive = time.time() - (folder / name).stat().st_mtime < ABANDONED_SECONDS
                if not alive or match["target"] == owned:
                    (folder / name).unlink()


_sweep_once = cache(sweep)  # listing a large folder at every write would cost more than the write


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
