"""Messages and progress bars for whoever watches a run: in a terminal, a notebook or a batch log."""

import logging
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

LOGGER = logging.getLogger("autodal")
SCREEN_DELAY = 1.0  # seconds. A shorter step shows no bar, and does not even import tqdm
LOG_INTERVAL = 5.0
_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Bar:
    """A tqdm bar on a screen. In a log it writes at most one plain line for each tenth of the work."""

    def __init__(self, label: str, total: int, shown: bool) -> None:
        self._label, self._total, self._shown = label, max(total, 1), shown
        self._on_screen = shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self._started = time.monotonic()
        self._due = self._started + (SCREEN_DELAY if self._on_screen else LOG_INTERVAL)
        self._done = 0
        self._tenth_logged: int | None = None
        self._drawn: Any = None
        self._lock = threading.Lock()

    def advance(self, n: int) -> None:
        with self._lock:
            self._done = min(self._done + n, self._total)
            now = time.monotonic()
            if not self._shown or now < self._due:
                return
            if self._on_screen:
                self._draw()
            else:
                self._log(now)

    def erase(self) -> None:
        if self._drawn is not None:
            self._drawn.clear()

    def close(self) -> None:
        if self._drawn is not None:
            self._drawn.close()

    def _draw(self) -> None:
        if self._drawn is None:
            with warnings.catch_warnings(action="ignore"):  # a notebook without widgets gets a text bar
                from tqdm.auto import tqdm
            self._drawn = tqdm(desc=self._label, total=self._total, initial=self._done, leave=False, bar_format=_LAYOUT)
        self._drawn.update(self._done - self._drawn.n)

    def _log(self, now: float) -> None:
        from tqdm import tqdm

        tenth = 10 * self._done // self._total
        if tenth != self._tenth_logged:
            self._tenth_logged, self._due = tenth, now + LOG_INTERVAL
            elapsed = now - self._started
            text = tqdm.format_meter(self._done, self._total, elapsed, None, self._label, True, bar_format=_LAYOUT)
            print(text, file=sys.stderr, flush=True)


class Progress:
    """Lines go to the logger `autodal` at level INFO, and bars to standard error.

    Until the program sets up logging for them, lines are printed to standard output, at once: launchers buffer it.
    """

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._bars: list[Bar] = []

    def line(self, text: str) -> None:
        if not self._is_heard():
            return
        for bar in self._bars:
            bar.erase()
        if _logging_is_set_up() and LOGGER.hasHandlers():
            LOGGER.info(text)
        else:
            print(text, flush=True)

    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Bar]:
        """A bar that appears only if the step turns out to be long."""
        bar = Bar(label, total, self._is_heard())
        self._bars.append(bar)
        try:
            yield bar
        finally:
            self._bars.remove(bar)
            bar.close()

    def _is_heard(self) -> bool:
        return not self.quiet and (not _logging_is_set_up() or LOGGER.isEnabledFor(logging.INFO))


def _logging_is_set_up() -> bool:
    """A handler on the root logger alone says nothing: notebooks and other libraries add one unasked."""
    root = logging.getLogger()
    return bool(LOGGER.level or LOGGER.handlers or root.level != logging.WARNING or root.manager.disable)
