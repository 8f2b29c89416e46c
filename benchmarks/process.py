"""Whole processes, timed and weighed from outside, in the same way for autodal and for its peers."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent
PEER_PYTHON = ROOT / ".venv-bench/bin/python"
PROGRAMS = Path(sys.executable).parent
SLOWS_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
CORES = len(os.sched_getaffinity(0))
POLL_SECONDS = 0.1


def autodal(*arguments: object, ranks: int | None = None) -> list[object]:
    launcher = [] if ranks is None else ["mpirun", "-n", ranks]
    return [*launcher, PROGRAMS / "autodal", *arguments]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in SLOWS_BLAS}
    return {**inherited, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", **extra}


def note_peaks(root: psutil.Process, peaks: dict[int, tuple[bool, float]]) -> None:
    """For each live process: whether it is Python (so not a launcher), and the kernel's record of its peak in MiB."""
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error, OSError, IndexError):  # it has just ended
            kib = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
            peaks[process.pid] = "python" in Path(process.exe()).name, int(kib) / 1024


def measure(command: Sequence[object], log: Path, variables: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Run a command from the checkout's root, with its output in `log`. A failure raises."""
    words = [str(word) for word in command]
    peaks: dict[int, tuple[bool, float]] = {}
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as output:
        before, start = os.times(), time.perf_counter()
        with subprocess.Popen(
            words, cwd=ROOT, env=environment(variables or {}), stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as child:
            watched = psutil.Process(child.pid)
            while child.returncode is None:
                note_peaks(watched, peaks)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(POLL_SECONDS)
        seconds, after = time.perf_counter() - start, os.times()
    if child.returncode:
        raise RuntimeError(f"{' '.join(words)} ended with status {child.returncode}:\n{log.read_text()[-1500:]}")
    return {
        "seconds": seconds,
        "cpu_seconds": after.children_user + after.children_system - before.children_user - before.children_system,
        "rank_mib": [mib for is_python, mib in peaks.values() if is_python],
        "total_mib": sum(mib for _, mib in peaks.values()),
    }
