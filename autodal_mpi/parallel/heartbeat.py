"""Signs of life between rank 0 and the ranks on other hosts. MPI alone waits without end for a host that is lost."""

import threading
import time
from collections.abc import Sequence
from typing import Any

_BEAT, _FAREWELL = 0, 1
BEAT_SECONDS = 1.0
_LAST_POLLS_SECONDS = 0.005


class Heartbeat:
    """Every rank makes one. It beats from a thread, so a rank that is busy for hours is still heard."""

    def __init__(self, mpi: Any, turn: threading.Lock, peers: Sequence[int]) -> None:
        self._mpi, self._turn, self._peers = mpi, turn, peers
        self._comm = mpi.COMM_WORLD.Dup()
        self._sending: list[Any] = []
        self._silence = dict.fromkeys(peers, 0.0)
        self._silence_lock = threading.Lock()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        # MPI_Finalize first deletes this attribute, so the thread ends in time for a program that calls it itself.
        mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=lambda *_: self.end()), True)
        self._thread.start()

    def silent_for(self, limit: float, elapsed: float) -> list[int]:
        """Add `elapsed` seconds to each peer's silence, and give the peers that reach `limit`.

        The caller counts its own waits and not the clock, so time in which the whole job was suspended is no silence.
        """
        with self._silence_lock:
            self._silence = {peer: seconds + elapsed for peer, seconds in self._silence.items()}
            return [peer for peer, seconds in self._silence.items() if seconds >= limit]

    def end(self) -> None:
        """Returns once every peer has ended too, so that no message is left in flight."""
        self._ending.set()
        self._thread.join()

    def _beat(self) -> None:
        while not self._ending.is_set():
            self._exchange(_BEAT)
            self._ending.wait(BEAT_SECONDS)
        self._exchange(_FAREWELL)
        while self._silence or self._sending:
            time.sleep(_LAST_POLLS_SECONDS)
            self._exchange(None)

    def _exchange(self, tag: int | None) -> None:
        """Send each peer the tag, if any, and take in all that they have sent."""
        status = self._mpi.Status()
        with self._turn:
            if tag is not None:
                self._sending += [self._comm.Isend(b"", peer, tag) for peer in self._peers]
            self._sending = [request for request in self._sending if not request.Test()]
            # The first probe may only fetch a message from the network, for the second to find.
            while self._comm.Iprobe(status=status) or self._comm.Iprobe(status=status):
                self._comm.Recv(bytearray(), status.source, status.tag)
                with self._silence_lock:
                    self._silence[status.source] = 0.0
                    if status.tag == _FAREWELL:
                        del self._silence[status.source]
