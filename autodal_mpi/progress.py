"""Messages for the person who watches a run, on a terminal or in a batch log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

WIDTH = 20
TERMINAL_DELAY = 1.0
TERMINAL_INTERVAL = 0.1
LOG_INTERVAL = 5.0


class Bar:
    """Redraws one line on a terminal. In a log it writes at most one plain line for each tenth of the work."""

    def __init__(self, label: str, total: int, quiet: bool) -> None:
        self._label, self._total, self._quiet = label, max(total, 1), quiet
        self._terminal = sys.stderr.isatty()
        self._started = time.monotonic()
        self._due = self._started + (TERMINAL_DELAY if self._terminal else LOG_INTERVAL)
        self._done = 0
        self._tenth_shown: int | None = None
        self._lock = threading.Lock()

    def advance(self, n: int) -> None:
        with self._lock:
            self._done = min(self._done + n, self._total)
            now, tenth = time.monotonic(), 10 * self._done // self._total
            if self._quiet or now < self._due or (tenth == self._tenth_shown and not self._terminal):
                return
            self._tenth_shown = tenth
            self._due = now + (TERMINAL_INTERVAL if self._terminal else LOG_INTERVAL)
            filled = "#" * (WIDTH * self._done // self._total)
            text = f"{self._label} [{filled:.<{WIDTH}}] {self._done / self._total:4.0%} {now - self._started:.0f} s"
            print(text, end="\r" if self._terminal else "\n", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._terminal and self._tenth_shown is not None:
            print("\033[K", end="", file=sys.stderr, flush=True)


class Progress:
    """Lines go to standard output and bars to standard error, at once: launchers buffer both."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._bars: list[Bar] = []

    def line(self, text: str) -> None:
        if not self.quiet:
            for bar in self._bars:
                bar.erase()
            print(text, flush=True)

    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Bar]:
        """A bar that appears only if the step turns out to be long."""
        bar = Bar(label, total, self.quiet)
        self._bars.append(bar)
        try:
            yield bar
        finally:
            self._bars.remove(bar)
            bar.erase()
