"""Bytes between rank 0 and the other ranks. Every wait is a poll that soon sleeps, because MPI's own waits spin."""

import os
import sys
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from autodal_mpi.parallel.cores import Seat, own_seat
from autodal_mpi.parallel.environment import Launch
from autodal_mpi.parallel.library import start_mpi

PIECE_BYTES = 1 << 30  # MPI counts are 32-bit
SPIN_SECONDS = 2e-4
BULK_BYTES = 1 << 16  # a larger message moves only while both ends poll, and by then both are ready
SLEEP_SHARE = 1 / 32  # of the time waited so far, so sleeping adds 3% to a wait at most
LONGEST_SLEEP = 0.01
WATCH_INTERVAL = 0.5


class Channel:
    def __init__(self, launch: Launch) -> None:
        self._mpi = start_mpi(launch)
        self._comm = self._mpi.COMM_WORLD.Dup()  # keeps clear of the messages of a program that calls the API
        self.rank: int = self._comm.rank
        self.seats: list[Seat] = self._comm.allgather(own_seat())
        self.bytes_exchanged = 0
        self.waited_seconds = 0.0
        self.closed = threading.Event()
        threading.Thread(target=self._watch, args=(os.getppid(), self._neighbour()), daemon=True).start()

    def broadcast(self, message: bytes | bytearray = b"") -> bytes | bytearray:
        """Rank 0's message, on every rank. MPI passes it down a tree."""
        length = array("q", [len(message)])
        self._wait([self._comm.Ibcast(length)])
        if self.rank:
            message = bytearray(length[0])
        self._wait([self._comm.Ibcast(piece) for piece in _pieces(message)], length[0])
        self.bytes_exchanged += length[0] * (1 if self.rank else len(self.seats) - 1)
        return message

    def scatter(self, messages: Sequence[bytes] = ()) -> bytearray:
        """Rank 0 gives a message for each of ranks 1 and up, and each of those gets its own."""
        lengths, own = array("q", [0, *map(len, messages)]), array("q", [0])
        self._wait([self._comm.Iscatter(None if self.rank else lengths, own)])
        received = bytearray(own[0])
        requests = [self._comm.Irecv(piece, 0) for piece in _pieces(received)]
        requests += [self._comm.Isend(piece, rank) for rank, m in enumerate(messages, 1) for piece in _pieces(m)]
        size = own[0] + sum(lengths)
        self._wait(requests, size)
        self.bytes_exchanged += size
        return received

    def gather(self, message: bytes = b"") -> list[bytearray]:
        """On rank 0, the messages of ranks 1 and up."""
        own, lengths = array("q", [len(message)]), array("q", [0] * len(self.seats))
        self._wait([self._comm.Iallgather(own, lengths)])
        if self.rank:
            messages = []
            requests = [self._comm.Isend(piece, 0) for piece in _pieces(message)]
        else:
            messages = [bytearray(length) for length in lengths[1:]]
            requests = [self._comm.Irecv(piece, rank) for rank, m in enumerate(messages, 1) for piece in _pieces(m)]
        size = len(message) if self.rank else sum(lengths)
        self._wait(requests, size)
        self.bytes_exchanged += size
        return messages

    def close(self) -> None:
        self.closed.set()
        self._wait([self._comm.Ibarrier()])

    @property
    def usable(self) -> bool:
        return not self.closed.is_set() and not self._mpi.Is_finalized()

    def abort(self, reason: str, status: int = 1) -> NoReturn:
        """End every rank, for when they can no longer talk."""
        try:
            print(f"autodal: {reason}", file=sys.stderr, flush=True)
            time.sleep(0.1)  # lets the launcher pass the message on
            self._mpi.COMM_WORLD.Abort(status)
        finally:
            os._exit(status)

    def _wait(self, requests: list[Any], size: int = 0) -> None:
        start = time.perf_counter()
        while not self._mpi.Request.Testall(requests):
            waited = time.perf_counter() - start
            if waited < SPIN_SECONDS or size > BULK_BYTES:
                os.sched_yield()
            else:
                time.sleep(min(waited * SLEEP_SHARE, LONGEST_SLEEP))
        self.waited_seconds += time.perf_counter() - start

    def _neighbour(self) -> int | None:
        """The next rank on this host, in a ring. One in another container cannot be seen."""
        ranks = [*range(self.rank + 1, len(self.seats)), *range(self.rank)]
        host = self.seats[self.rank].host
        return next((r for r in ranks if self.seats[r].host == host and _alive(self.seats[r].pid)), None)

    def _watch(self, parent: int, neighbour: int | None) -> None:
        """srun lets the other ranks wait for a dead one for ever, and ranks can outlive a killed launcher."""
        while not self.closed.wait(WATCH_INTERVAL):
            if os.getppid() != parent:
                os._exit(1)
            if neighbour is not None and not _alive(self.seats[neighbour].pid) and self.usable:
                self.abort(f"rank {neighbour} died, perhaps killed for lack of memory")


def _pieces(message: bytes | bytearray) -> Iterator[memoryview]:
    return (memoryview(message)[start : start + PIECE_BYTES] for start in range(0, len(message), PIECE_BYTES))


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
