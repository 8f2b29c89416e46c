"""Ends an oracle's processes. Run as a script, it waits for its parent to end, even by kill -9, and does so then.

It imports only the standard library, so that it starts at once.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

MARK = "AUTODAL_ORACLE_MARK"
GRACE_SECONDS = 2.0  # for an mpirun or srun inside the oracle to end its own ranks


def end(groups: Iterable[int], marks: list[str], reap: Callable[[], object] = lambda: None) -> None:
    """TERM, then KILL, these process groups and those of all processes whose MARK starts with one of `marks`.

    The mark finds children that left their group, as `timeout` and `mpirun` do.
    """
    left = _signal({*groups, *_marked(marks)}, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while left and time.monotonic() < deadline:
        time.sleep(0.02)
        reap()
        left = _signal(left, 0)
    _signal({*left, *_marked(marks)}, signal.SIGKILL)


def _signal(groups: set[int], number: int) -> set[int]:
    reached = set()
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)
            reached.add(group)
    return reached


def _marked(marks: list[str]) -> set[int]:
    wanted, groups = [f"{MARK}={mark}".encode() for mark in marks], set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            environment = (process / "environ").read_bytes()
            if any(mark in environment for mark in wanted):
                groups.add(os.getpgid(int(process.name)))
    return groups


def _guard(mark: str) -> None:
    """The input names each process group twice, a line at a time: when it starts and when it has ended."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        groups ^= {group}
    end(groups, [mark])


if __name__ == "__main__":
    _guard(sys.argv[1])
