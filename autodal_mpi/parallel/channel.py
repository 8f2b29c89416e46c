"""Bytes between rank 0 and the other ranks. Every wait is a poll that soon sleeps, because MPI's own waits spin."""

import os
import sys
import threading
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from autodal_mpi.parallel.cores import Seat, own_seat
from autodal_mpi.parallel.critical_path import CLOCK
from autodal_mpi.parallel.watch import Watch

PIECE_BYTES = 1 << 30  # MPI counts are 32-bit
SPIN_SECONDS = 2e-4
BULK_BYTES = 1 << 16  # a larger message moves only while both ends poll, and by then both are ready
SLEEP_SHARE = 1 / 32  # of the time waited so far, so sleeping adds 3% to a wait at most
LONGEST_SLEEP = 0.01
ABORT_SECONDS = 3.0


class Channel:
    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi
        self._comm = mpi.COMM_WORLD.Dup()  # keeps clear of the messages of a program that calls the API
        self.rank: int = self._comm.rank
        self.seats: list[Seat] = self._comm.allgather(own_seat())
        self.bytes_exchanged = 0
        self.waited_seconds = 0.0
        self._closed = False
        self._turn = threading.Lock()  # threads that are in MPI at once are the least tried path of any library
        self._watch = Watch(mpi, self._turn, self.rank, self.seats, self.abort)

    def broadcast(self, message: bytes | bytearray = b"") -> bytes | bytearray:
        """Rank 0's message, on every rank. MPI passes it down a tree."""
        header = _header(message)
        self._complete(lambda: [self._comm.Ibcast(header)])
        length, sent_at = header
        CLOCK.wait_for(sent_at)
        if self.rank:
            message = bytearray(length)
        self._complete(lambda: [self._comm.Ibcast(piece) for piece in _pieces(message)], length)
        self.bytes_exchanged += length * (1 if self.rank else len(self.seats) - 1)
        return message

    def scatter(self, messages: Sequence[bytes] = ()) -> bytearray:
        """Rank 0 gives a message for each of ranks 1 and up, and each of those gets its own."""
        lengths, own = array("q", [0, *map(len, messages)]), array("q", [0])
        self._complete(lambda: [self._comm.Iscatter(None if self.rank else lengths, own)])
        received = bytearray(own[0])
        if self.rank:
            self._transfer(self._comm.Irecv, {0: received})
        else:
            self._transfer(self._comm.Isend, dict(enumerate(messages, 1)))
        return received

    def gather(self, message: bytes = b"") -> list[bytearray]:
        """On rank 0, the messages of ranks 1 and up."""
        own = _header(message)
        headers = own * len(self.seats)
        self._complete(lambda: [self._comm.Iallgather(own, headers)])
        lengths, sent_at = headers[0::2], headers[1::2]
        CLOCK.wait_for(max(sent_at))
        if self.rank:
            self._transfer(self._comm.Isend, {0: message})
            return []
        messages = [bytearray(length) for length in lengths[1:]]
        self._transfer(self._comm.Irecv, dict(enumerate(messages, 1)))
        return messages

    def close(self) -> None:
        self._closed = True
        self._watch.close()
        self._complete(lambda: [self._comm.Ibarrier()])

    @property
    def usable(self) -> bool:
        return not self._closed and not self._mpi.Is_finalized()

    def abort(self, reason: str, status: int = 1) -> NoReturn:
        """End every rank, for when they can no longer talk."""
        try:
            threading.Timer(ABORT_SECONDS, os._exit, [status]).start()  # MPI_Abort may wait for a lost host
            print(f"autodal: {reason}", file=sys.stderr, flush=True)
            time.sleep(0.1)  # lets the launcher pass the message on
            self._mpi.COMM_WORLD.Abort(status)
        finally:
            os._exit(status)

    def _transfer(self, begin: Callable[[memoryview, int], Any], by_rank: dict[int, bytes | bytearray]) -> None:
        size = sum(map(len, by_rank.values()))
        self._complete(lambda: [begin(piece, rank) for rank in by_rank for piece in _pieces(by_rank[rank])], size)
        self.bytes_exchanged += size

    def _complete(self, begin: Callable[[], list[Any]], size: int = 0) -> None:
        with self._turn:
            requests = begin()
        start = time.perf_counter()
        with CLOCK.paused():
            while not self._are_complete(requests):
                waited = time.perf_counter() - start
                if waited < SPIN_SECONDS or size > BULK_BYTES:
                    os.sched_yield()
                else:
                    time.sleep(min(waited * SLEEP_SHARE, LONGEST_SLEEP))
        self.waited_seconds += time.perf_counter() - start

    def _are_complete(self, requests: list[Any]) -> bool:
        with self._turn:
            return self._mpi.Request.Testall(requests)


def _header(message: bytes | bytearray) -> array:
    return array("q", [len(message), CLOCK.nanoseconds()])


def _pieces(message: bytes | bytearray) -> Iterator[memoryview]:
    return (memoryview(message)[start : start + PIECE_BYTES] for start in range(0, len(message), PIECE_BYTES))
