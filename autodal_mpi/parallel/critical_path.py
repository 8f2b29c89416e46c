"""How long a job would take if each rank had a core to itself and messages took no time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class CriticalPathClock:
    """Runs with this process's CPU time. Each message carries its sender's reading, and moves the receiver's up to it.

    So between two exchanges the slowest rank counts, and work that rank 0 does alone counts in full.
    """

    def __init__(self) -> None:
        self._ahead = 0

    def nanoseconds(self) -> int:
        return time.process_time_ns() + self._ahead

    def wait_for(self, reading: int) -> None:
        self._ahead += max(0, reading - self.nanoseconds())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out what this thread spends on polling for other ranks."""
        start = time.thread_time_ns()
        try:
            yield
        finally:
            self._ahead -= time.thread_time_ns() - start


CLOCK = CriticalPathClock()
