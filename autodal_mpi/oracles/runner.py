"""Run as a script beside a rank, it makes that rank's oracle calls, and ends them when the rank ends, even by kill -9.

As a process of its own it fills a free slot at once, whatever the rank is computing. It imports only the standard
library, so that it starts at once, and its messages are pickles of plain values.
"""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

INPUT, OUTPUT, LOG = "stdin.csv", "stdout.csv", "oracle.log"
UNRECORDED = ".unrecorded"  # in the folder of a call that ended well, until the run file has its answer
MARK = "AUTODAL_ORACLE_MARK"
GRACE_SECONDS = 2.0  # for an mpirun or srun inside the oracle to end its own ranks


class Order(NamedTuple):
    key: int  # names this call until it ends
    command: str
    csv: str
    folder: Path  # a free number is appended
    directory: Path | None  # to run in; None: its own folder
    variables: dict[str, str]
    seconds: float | None
    purpose: str  # tells the call from those of any other run, command or question


class CallResult(NamedTuple):
    key: int
    folder: Path
    failure: str | OSError  # empty if it ended well; an error if its files failed
    output: bytes


def new_folder(stem: Path) -> Path:
    """A new one for each call, so that no call finds an earlier one's files."""
    folder = next(path for n in itertools.count(1) if not (path := Path(f"{stem}-{n}")).exists())
    folder.mkdir(parents=True)
    return folder


def unrecorded_result(order: Order) -> CallResult | None:
    """What the same call gave in a job that was stopped or killed before it could record it."""
    for folder in itertools.takewhile(Path.exists, (Path(f"{order.folder}-{n}") for n in itertools.count(1))):
        with suppress(OSError):
            if (folder / UNRECORDED).read_bytes() == _seal(order, output := (folder / OUTPUT).read_bytes()):
                return CallResult(order.key, folder, "", output)
    return None


def end(groups: Iterable[int], marks: list[str]) -> None:
    """TERM, then KILL, these process groups and those of all processes whose MARK starts with one of `marks`.

    The mark finds children that left their group, as `timeout` and `mpirun` do.
    """
    left = _signal({*groups, *_marked(marks)}, signal.SIGTERM)
    deadline = time.monotonic() + GRACE_SECONDS
    while left and time.monotonic() < deadline:
        time.sleep(0.02)
        left = _signal(left, 0)
    _signal({*left, *_marked(marks)}, signal.SIGKILL)


class _Runner:
    def __init__(self, mark: str, slots: int, environment: dict[str, str]) -> None:
        self._mark, self._free, self._environment = mark, slots, environment
        self._queue: deque[Order] = deque()
        self._groups: set[int] = set()
        self._ended: list[CallResult] = []
        self._closing = False
        self._lock = threading.Lock()

    def exchange(self, orders: list[tuple], withdraw: bool) -> tuple[list[tuple], list[int]]:
        """Take orders, and give the calls that have ended and the keys of those not begun, which `withdraw` drops."""
        with self._lock:
            self._queue.extend(map(Order._make, orders))
            self._fill_slots()
            ended, queued, self._ended = self._ended, [order.key for order in self._queue], []
            if withdraw:
                self._queue.clear()
        return list(map(tuple, ended)), queued

    def close(self) -> None:
        with self._lock:
            self._closing, groups = True, list(self._groups)
        end(groups, [self._mark])

    def _fill_slots(self) -> None:
        while self._free and self._queue and not self._closing:
            self._free -= 1
            threading.Thread(target=self._work, args=(self._queue.popleft(),), daemon=True).start()

    def _work(self, order: Order) -> None:
        try:
            folder = new_folder(order.folder)
            failure = self._call(order, folder)
            result = CallResult(order.key, folder, failure, b"" if failure else (folder / OUTPUT).read_bytes())
            if not failure:
                (folder / UNRECORDED).write_bytes(_seal(order, result.output))
        except OSError as error:
            result = CallResult(order.key, order.folder, error, b"")
        with self._lock:
            self._ended.append(result)
            self._free += 1
            self._fill_slots()

    def _call(self, order: Order, folder: Path) -> str:
        """How it failed, if it did."""
        mark = f"{self._mark}-{order.key}."
        (folder / INPUT).write_bytes(order.csv.encode())
        with (
            open(folder / INPUT) as stdin,
            open(folder / OUTPUT, "w") as stdout,
            open(folder / LOG, "a") as log,
            self._lock,
        ):
            if self._closing:
                return "was not begun"
            process = subprocess.Popen(
                order.command,
                shell=True,
                stdin=stdin,
                stdout=stdout,
                stderr=log,
                cwd=order.directory or folder,
                env=self._environment | order.variables | {"AUTODAL_FOLDER": str(folder), MARK: mark},
                start_new_session=True,
            )
            self._groups.add(process.pid)
        reaper = threading.Thread(target=process.wait, daemon=True)  # a wait with a time limit would poll
        reaper.start()
        reaper.join(order.seconds and min(order.seconds, threading.TIMEOUT_MAX))
        if is_late := reaper.is_alive():
            end([process.pid], [mark])
        reaper.join()
        with self._lock:
            self._groups.remove(process.pid)
            if self._closing:  # on TERM a program may print what it has so far, and exit 0
                return "was stopped"
        return f"passed the time limit of {order.seconds:g} s" if is_late else _ending(process.returncode)


def _seal(order: Order, output: bytes) -> bytes:
    """It covers the output too, which a host's crash may have cut short."""
    return f"{order.purpose} {zlib.crc32(output)}".encode()


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with exit status {status}" if status else ""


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


def _serve() -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the calls would inherit SIG_IGN
    runner = _Runner(*pickle.load(sys.stdin.buffer))
    try:
        while True:
            pickle.dump(runner.exchange(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.flush()
    finally:  # the rank has closed the pipes, or died
        runner.close()
        os._exit(0)


if __name__ == "__main__":
    _serve()
