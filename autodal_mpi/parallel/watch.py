"""Ends the job when a rank, a host or the launcher is gone. Launchers do not always see to that."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from autodal_mpi.errors import Stopped
from autodal_mpi.parallel import lineage
from autodal_mpi.parallel.cores import Seat
from autodal_mpi.parallel.environment import count_in
from autodal_mpi.parallel.heartbeat import BEAT_SECONDS, Heartbeat
from autodal_mpi.parallel.signals import request_stop

WATCH_INTERVAL = 0.5
HOST_TIMEOUT = 120  # seconds; long, as a library call that holds Python's lock also silences a rank
SHORTEST_TIMEOUT = 4 * BEAT_SECONDS


class Watch:
    """Every rank makes one, and closes it as it leaves."""

    def __init__(
        self, mpi: Any, turn: threading.Lock, rank: int, seats: Sequence[Seat], abort: Callable[[str, int], None]
    ) -> None:
        self._mpi, self._rank, self._seats, self._abort = mpi, rank, seats, abort
        self._heartbeat = None
        elsewhere = [r for r, seat in enumerate(seats) if seat.host != seats[0].host]
        if elsewhere and mpi.COMM_WORLD.allreduce(mpi.Query_thread() == mpi.THREAD_MULTIPLE, mpi.LAND):
            self._heartbeat = Heartbeat(mpi, turn, [0] if rank in elsewhere else [] if rank else elsewhere)
        self._timeout = max(count_in("AUTODAL_HOST_TIMEOUT") or HOST_TIMEOUT, SHORTEST_TIMEOUT)
        self._neighbour = self._next_on_host()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, args=(os.getppid(),), daemon=True).start()

    def close(self) -> None:
        self._neighbour = None
        if self._heartbeat:
            self._heartbeat.end()
        self._closed.set()

    def _next_on_host(self) -> int | None:
        """In a ring. A rank in another container cannot be seen."""
        ranks = [*range(self._rank + 1, len(self._seats)), *range(self._rank)]
        host = self._seats[self._rank].host
        return next((r for r in ranks if self._seats[r].host == host and _alive(self._seats[r].pid)), None)

    def _watch(self, parent: int) -> None:
        while not self._closed.wait(WATCH_INTERVAL):
            if os.getppid() != parent:
                os._exit(1)
            neighbour = self._neighbour
            if neighbour is not None and not _alive(self._seats[neighbour].pid) and not self._mpi.Is_finalized():
                self._abort(f"rank {neighbour} died, perhaps killed for lack of memory", 1)
            if self._heartbeat and (silent := self._heartbeat.silent_for(self._timeout, WATCH_INTERVAL)):
                self._give_up_on(silent[0])

    def _give_up_on(self, rank: int) -> None:
        reason = (
            f"host {self._seats[rank].host} (rank {rank}) has not been heard for {self._timeout:g} seconds "
            "(AUTODAL_HOST_TIMEOUT), so it has died or is cut off. A run resumes from its last save"
        )
        launcher = lineage.open_mpis_launcher()
        if launcher and lineage.program_name(launcher).startswith(("mpirun", "mpiexec", "orterun", "prterun")):
            print(f"autodal: {reason}", file=sys.stderr, flush=True)
            time.sleep(WATCH_INTERVAL)  # lets the launcher pass the message on
            _end_open_mpis_mpirun(launcher)
            os._exit(Stopped.exit_status)
        self._abort(reason, Stopped.exit_status)


def _end_open_mpis_mpirun(pid: int) -> None:
    """After an abort, it and its ssh would wait for the lost host. Without it, its daemons end their ranks at once."""
    endings = {pid: signal.SIGKILL} | dict.fromkeys(set(lineage.children_of(pid)) - {os.getpid()}, signal.SIGTERM)
    for process, number in reversed(endings.items()):
        with suppress(ProcessLookupError):
            os.kill(process, number)


def watch_intels_mpirun() -> None:
    """It is a shell script that dies of a signal and tells no one. Its death is then the request to stop."""
    if "I_MPI_MPIRUN" not in os.environ:
        return
    for pid in lineage.ancestors():
        if lineage.program_name(pid) == "mpiexec.hydra":
            threading.Thread(target=_stop_if_orphaned, args=(pid,), daemon=True).start()
            return


def _stop_if_orphaned(pid: int) -> None:
    parent = lineage.parent_of(pid)
    adopted_by_init = parent == 1 and "mpirun" not in " ".join(lineage.command_line(parent))
    while not adopted_by_init and lineage.parent_of(pid) == parent:
        time.sleep(WATCH_INTERVAL)
    request_stop("stopped by a signal to mpirun")


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
