"""USR1, TERM and Ctrl-C only raise a flag. Work stops at the next `check_stop`, never in the middle of a save."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from autodal_mpi.errors import Stopped

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)

_received: list[str] = []


def check_stop() -> None:
    """Raise Stopped, now and on every later call, once a signal has come."""
    if _received:
        raise Stopped(_received[0])


def request_stop(reason: str) -> None:
    _received.append(reason)


def catch_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, _note)


@contextmanager
def signals_caught() -> Iterator[None]:
    """Catch the signals for a while, then give the caller's handlers back."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    catch_signals()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if _note not in before.values():
            _received.clear()


def _note(number: int, frame: FrameType | None) -> None:
    request_stop(f"stopped by {signal.Signals(number).name}")
