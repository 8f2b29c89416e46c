"""A command as a whole process: it runs once however many ranks there are, and ends in one message and a status."""

import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence

from autodal_mpi.errors import AutodalError, Stopped
from autodal_mpi.parallel.critical_path import CLOCK
from autodal_mpi.parallel.environment import count_in
from autodal_mpi.parallel.launch import Launch, find_launch
from autodal_mpi.parallel.library import LauncherMismatch
from autodal_mpi.parallel.memory import reuse_freed_memory
from autodal_mpi.parallel.signals import STOP_SIGNALS, catch_signals, check_stop
from autodal_mpi.parallel.team import connect, lead

START_SECONDS = 600
GRACE_SECONDS = 5.0


def run_command(command: Callable[[], int | None], preload: Sequence[str] = ()) -> int:
    """Run `command` on rank 0 while the others serve its calls of `lead`, and return this process's exit status.

    It takes over the process's signals for good. Only rank 0 has a status other than 0: launchers pass it on.
    """
    catch_signals()
    reuse_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a batch job may have an ASCII locale
    launch = find_launch()
    signal.alarm(START_SECONDS)  # MPI_Init waits for ever for a rank that never came
    try:
        channel = connect()
    except AutodalError as error:
        return 0 if launch and _another_reports(launch, error) else _report(error)
    finally:
        signal.alarm(0)
    leads = channel is None or channel.rank == 0
    ended = threading.Event()
    if leads:
        threading.Thread(target=_end_if_slow_to_stop, args=(ended,), daemon=True).start()
    try:
        status = lead(lambda team: command(), preload)
    except SystemExit as exit:  # from the option parser
        status = exit.code if isinstance(exit.code, int) else 0
    except Exception as error:
        status = _report(error) if leads else 0
    ended.set()
    if leads and count_in("AUTODAL_CRITICAL_PATH"):
        print(f"critical path: {CLOCK.nanoseconds() / 1e9:.3f} s", file=sys.stderr, flush=True)
    # Python restores the default handlers as it shuts down, and a repeated signal would then change the status.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    return (status or 0) if leads else 0


def _another_reports(launch: Launch, error: AutodalError) -> bool:
    if isinstance(error, LauncherMismatch):
        return launch.rank > 0 and launch.size_is_exact  # without a size, rank 0 may not know of the others
    return launch.rank_on_host > 0  # a library can be missing on some hosts only


def _report(error: Exception) -> int:
    if isinstance(error, AutodalError | OSError):
        print(f"autodal: {error}", file=sys.stderr, flush=True)
    elif isinstance(error, MemoryError):
        print(f"autodal: out of memory; use more hosts or a lower --memory. {error}", file=sys.stderr, flush=True)
    else:
        traceback.print_exception(error)
    return error.exit_status if isinstance(error, AutodalError) else 1


def _end_if_slow_to_stop(ended: threading.Event) -> None:
    """Some steps, such as compiling, never look for a stop. Cutting them off is safe, as files change by renaming."""
    try:
        while not ended.wait(0.25):
            check_stop()
    except Stopped as stop:
        if ended.wait(GRACE_SECONDS):
            return
        if channel := connect():
            channel.abort(str(stop), stop.exit_status)
        os._exit(_report(stop))
