"""The oracle processes that one rank starts, and the call through which rank 0 directs them."""

import itertools
import os
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path
from typing import NamedTuple

from autodal_mpi.oracles import guard
from autodal_mpi.parallel.environment import clean_environment
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage.atomic import write_failure

INPUT, OUTPUT, LOG = "stdin.csv", "stdout.csv", "oracle.log"
_STATE = "oracle processes"


class Order(NamedTuple):
    slot: int  # names this call until it ends
    rank: int
    command: str
    csv: str
    folder: Path  # a free number is appended
    directory: Path | None  # to run in; None: its own folder
    variables: dict[str, str]
    seconds: float | None


class CallResult(NamedTuple):
    slot: int
    folder: Path
    failure: str  # empty if it ended well
    output: bytes


class _Call(NamedTuple):
    order: Order
    process: subprocess.Popen[bytes]
    folder: Path
    mark: str
    started: float


def poll(team: Team, orders: list[Order]) -> list[CallResult]:
    """On every rank: start this rank's orders, and return the calls that have ended."""
    for order in orders:
        if order.rank == team.rank:
            if _STATE not in team.state:
                team.state[_STATE] = _Processes()
            team.state[_STATE].start(order)
    return team.state[_STATE].collect() if _STATE in team.state else []


def close(team: Team) -> None:
    """End whatever this rank's oracles have left running."""
    if _STATE in team.state:
        team.state.pop(_STATE).close()


class _Processes:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._mark = os.urandom(8).hex()
        self._numbers = itertools.count()
        # In its own session, the guard outlives a launcher that kills this rank's whole process group.
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", guard.__file__, self._mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        # After a signal rank 0 can make no more calls, so the other ranks close when their job's state goes.
        self.close = weakref.finalize(self, _end_all, self._calls, self._mark, self._guard)

    def start(self, order: Order) -> None:
        mark = f"{self._mark}-{next(self._numbers)}."
        try:
            folder = new_folder(order.folder)
            (folder / INPUT).write_bytes(order.csv.encode())
            variables = {**order.variables, "AUTODAL_FOLDER": str(folder), guard.MARK: mark}
            with open(folder / INPUT) as stdin, open(folder / OUTPUT, "w") as stdout, open(folder / LOG, "a") as log:
                process = subprocess.Popen(
                    order.command,
                    shell=True,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=log,
                    cwd=order.directory or folder,
                    env=clean_environment() | variables,
                    start_new_session=True,
                )
        except OSError as error:
            raise write_failure(order.folder, error) from error
        self._calls.append(_Call(order, process, folder, mark, time.monotonic()))
        self._tell_guard(process)

    def collect(self) -> list[CallResult]:
        now = time.monotonic()
        running = [call for call in self._calls if call.process.poll() is None]
        late = [call for call in running if call.order.seconds and now - call.started > call.order.seconds]
        if late:
            _end(late, [call.mark for call in late])
        results = []
        for call in [call for call in self._calls if call.process.returncode is not None]:
            self._calls.remove(call)
            self._tell_guard(call.process)
            failure = f"passed the time limit of {call.order.seconds:g} s" if call in late else _ending(call.process)
            output = b"" if failure else (call.folder / OUTPUT).read_bytes()
            results.append(CallResult(call.order.slot, call.folder, failure, output))
        return results

    def _tell_guard(self, process: subprocess.Popen[bytes]) -> None:
        assert self._guard.stdin
        self._guard.stdin.write(b"%d\n" % process.pid)


def _end_all(calls: list[_Call], mark: str, watcher: subprocess.Popen[bytes]) -> None:
    _end(calls, [mark])
    watcher.kill()
    watcher.communicate()


def _end(calls: list[_Call], marks: list[str]) -> None:
    guard.end([call.process.pid for call in calls], marks, lambda: [call.process.poll() for call in calls])
    for call in calls:
        call.process.wait()


def _ending(process: subprocess.Popen[bytes]) -> str:
    if process.returncode < 0:
        return f"was ended by signal {-process.returncode} ({signal.strsignal(-process.returncode)})"
    return f"ended with exit status {process.returncode}" if process.returncode else ""


def new_folder(stem: Path) -> Path:
    """A new one for each call, so that no call finds an earlier one's files."""
    folder = next(path for n in itertools.count(1) if not (path := Path(f"{stem}-{n}")).exists())
    folder.mkdir(parents=True)
    return folder
