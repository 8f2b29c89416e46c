"""One job at a time owns a run file, with no help from file locks.

A job announces itself with an empty file beside the run file, then looks for others' announcements, and withdraws if
it sees a live one. Of two jobs, at least the later one sees the other.
"""

import os
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.storage.atomic import sweep, write_failure
from autodal_mpi.storage.processes import MAKER, is_alive, own_file

LEASE_SECONDS = 60.0  # how long a job on another host keeps the file after its last sign of life
_ATTEMPTS = 6


class Lease:
    """`with Lease(path) as lease:` owns the run file, which need not exist yet. Load it only after entering."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._target = Path(os.path.realpath(path))
        self._mark = own_file(self._target, "lease")
        self._released = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._acquire()
            # A stalled former owner may be between its check and its rename. Without its file, that rename fails.
            sweep(self._target.parent, owned=self._target.name)
        except OSError as error:
            self.__exit__()
            raise write_failure(self.path, error) from error
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        with suppress(OSError):
            self._mark.unlink()

    def check(self) -> None:
        try:
            os.utime(self._mark)  # unlike a look-up, never answered from a network file system's cache
        except FileNotFoundError:
            raise AutodalError(
                f"this job no longer owns {self.path}: another job took it over, or its folder was changed. "
                "Nothing was overwritten."
            ) from None

    def _acquire(self) -> None:
        for _ in range(_ATTEMPTS):
            self._mark.touch()
            now = self._mark.stat().st_mtime  # the file server's clock, which all hosts share
            owner = None
            for mark, name, live in _marks(self._target, now):
                if not live:
                    mark.unlink(missing_ok=True)
                elif mark != self._mark:
                    owner = name
            if owner is None:
                return
            self._mark.unlink()
            time.sleep(random.SystemRandom().uniform(0, 0.05))  # two that start together both withdraw
        assert owner is not None
        wait = "" if is_alive(owner) else f" If that job has died, try again in {LEASE_SECONDS:.0f} seconds."
        raise InputError(f"{self.path} is in use by another job ({_describe(owner)}).{wait}")

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 12):
            with suppress(OSError):  # check() reports a lost lease
                os.utime(self._mark)


def holder(path: str | Path) -> str | None:
    """The job that is running on this run file, if any. Writes nothing."""
    marks = _marks(Path(os.path.realpath(path)), time.time())
    return next((_describe(name) for _, name, live in marks if live), None)


def _marks(target: Path, now: float) -> Iterator[tuple[Path, re.Match[str], bool]]:
    pattern = re.compile(rf"\.{re.escape(target.name)}\.{MAKER}\.lease")
    for name in filter(None, map(pattern.fullmatch, os.listdir(target.parent))):
        mark, live = target.with_name(name[0]), is_alive(name)
        if live is None:
            try:
                with mark.open("rb") as file:  # opening makes NFS fetch the current time stamp
                    live = now - os.fstat(file.fileno()).st_mtime < LEASE_SECONDS
            except FileNotFoundError:
                continue
        yield mark, name, live


def _describe(name: re.Match[str]) -> str:
    return f"process {name['pid']} on {name['host']}"
