"""Doing a list of tasks, on this machine or as a SLURM array."""

import multiprocessing
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from autodal_mpi.errors import Stopped
from benchmarks.process import CORES, ONE_THREAD, SLOWS_BLAS
from benchmarks.reproduce.methods import perform
from benchmarks.reproduce.protocol import Protocol, Task
from benchmarks.results import stored


def result_path(folder: Path, task: Task) -> Path:
    return folder / "tasks" / f"{task.name}.json"


def attempt(protocol: Protocol, folder: Path, deadline: float, task: Task) -> bool:
    """False if it failed. A failure is not stored, so the next call tries again."""
    if time.time() < deadline:
        try:
            record = stored(result_path(folder, task), partial(perform, task, protocol, folder))
        except Stopped as stop:  # autodal caught a signal that was meant to end this process
            os._exit(stop.exit_status)
        except Exception as error:  # one method's failure must not cost the other runs
            print(f"{task.name} failed: {error!r}", file=sys.stderr, flush=True)
            return False
        print(f"{task.name}: accuracy {record['accuracy']:.2%}, {record['seconds']:.1f} s", flush=True)
    return True


def run_here(tasks: list[Task], protocol: Protocol, folder: Path, jobs: int, minutes: float) -> int:
    """Returns the number of failures."""
    for name in SLOWS_BLAS:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(ONE_THREAD, str(max(1, CORES // jobs))))
    work = partial(attempt, protocol, folder, time.time() + 60 * minutes)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as workers:
        return list(workers.map(work, [task for task in tasks if not result_path(folder, task).exists()])).count(False)


def submit(arguments: list[str], folder: Path, elements: int) -> None:
    """Account, partition and time limit come from sbatch's own variables, such as SBATCH_PARTITION."""

    def sbatch(role: str, *options: str) -> str:
        command = shlex.join([sys.executable, "-m", "benchmarks.reproduce", *arguments, role])
        words = ["sbatch", "--parsable", "--job-name=reproduce", f"--output={folder}/slurm-%j.log", *options]
        return subprocess.check_output([*words, "--wrap", command], text=True).strip().split(";")[0]

    array = sbatch("--array-element", f"--array=0-{elements - 1}")
    print(f"Submitted array {array}, and job {sbatch('--report-only', f'--dependency=afterany:{array}')} to report")
