"""Every script in jobs/, under the real two-node SLURM that `make test-slurm` starts."""

import os
import pty
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
from small_campaign import BUDGET, LEARNING, RUN, bits, held, hold_after, labels, lay_out, release, true_label

# These tests must never submit to a cluster that other people use.
pytestmark = pytest.mark.skipif("THROWAWAY_SLURM" not in os.environ, reason="run `make test-slurm`")

JOBS = Path(__file__).parents[2] / "jobs"
TWO_NODES = ("--nodes=2", "--ntasks=2", "--ntasks-per-node=1", "--cpus-per-task=1")
OPEN_MPI = {"MPI4PY_MPIABI": "openmpi", "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LAUNCHERS = {
    "srun and MPICH": {},
    "srun and Open MPI": {**OPEN_MPI, "SLURM_MPI_TYPE": "pmix"},
    "MPICH's mpirun": {"AUTODAL_LAUNCHER": "mpirun"},
    "Open MPI's mpirun": {**OPEN_MPI, "AUTODAL_LAUNCHER": "mpirun.openmpi --bind-to none"},
}


def slurm(*words, **options):
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout.strip()


def kill_rank(number):
    ranks = [process for process in psutil.process_iter(["name"]) if process.info["name"] == "autodal"]
    next(rank for rank in ranks if rank.environ()["SLURM_PROCID"] == str(number)).kill()


def slurm_errors():
    logs = Path(os.environ["THROWAWAY_SLURM"]).glob("*.log")
    return "\n".join(line for log in logs for line in log.read_text().splitlines()[-30:] if "error" in line)


class Queue:
    def __init__(self, folder, wait_until):
        self.folder, self.wait_until = folder, wait_until

    def submit(self, script, *words, options=(), env=None):
        # autodal is found only through the site's set-up file.
        path = [each for each in os.get_exec_path() if not Path(each, "autodal").exists()]
        variables = {**os.environ, "PATH": os.pathsep.join(path), "AUTODAL_SETUP": "site.sh", **(env or {})}
        sbatch = ("sbatch", "--parsable", "--output=job-%j.log", *options)
        return slurm(*sbatch, JOBS / f"{script}.sbatch", *words, cwd=self.folder, env=variables)

    def finish(self, job, status=0):
        self.wait_until(lambda: not slurm("squeue", "--noheader"))
        codes = slurm("squeue", "--noheader", "--states=all", f"--jobs={job}", "--Format=exit_code").split()
        assert {os.waitstatus_to_exitcode(int(code)) for code in codes} == {status}, self.log() + slurm_errors()
        return self.log(job)

    def run(self, *words, status=0, **options):
        return self.finish(self.submit(*words, **options), status)

    def log(self, job="*"):
        return "".join(path.read_text() for path in sorted(self.folder.glob(f"job-{job}.log")))

    def wait_for(self, condition):
        self.wait_until(lambda: condition() or not slurm("squeue", "--noheader"))
        assert condition(), self.log()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site.sh").write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n")
    return lay_out(tmp_path)


@pytest.fixture
def queue(folder, autodal):
    yield Queue(folder, autodal.wait_until)
    slurm("scancel", "--partition=test")


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launcher_spreads_ranks_over_the_nodes(queue, launcher):
    log = queue.run("many-nodes", "doctor", env=LAUNCHERS[launcher])
    threads = max(1, min(4, len(os.sched_getaffinity(0))) // 2)
    assert all(f"host node{n}: 2 rank(s), {threads} thread(s)" in log for n in (1, 2)), log
    assert ("Open MPI" in launcher) == ("MPI library: Open MPI" in log)


def test_srun_without_an_mpi_plugin_is_refused(queue):
    log = queue.run("many-nodes", "doctor", env={"SLURM_MPI_TYPE": "none"}, status=2)
    assert log.count("the launcher does not match the MPI library") == 1


def in_terminal(autodal, srun, *command, typed=""):
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen([*srun, "--pty", *command], stdin=terminal, stdout=terminal, stderr=terminal)
    os.write(keyboard, typed.encode())
    try:
        autodal.finish(process)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize("plugin", ["none", "pmi2", "pmix"])
def test_the_shell_of_srun_pty_is_one_process_and_can_launch_more(autodal, folder, plugin):
    lines = {
        "autodal doctor": "ranks: 1\n",
        'echo "$(timeout 100 autodal doctor)"': "ranks: 1\n",
    }
    if plugin != "pmix":  # whose variables MPICH refuses
        lines["mpirun -launcher fork -hosts localhost -n 2 autodal doctor"] = "ranks: 2\n"
        lines["srun --overlap --mpi=pmi2 -n 3 timeout 100 autodal doctor"] = "ranks: 3\n"
    if plugin == "none":
        lines["srun --overlap -n 3 autodal doctor"] = "the launcher does not match"
    (folder / "typed").write_text("".join(f"{line} </dev/null &>shown-{n}\n" for n, line in enumerate(lines)))
    srun = ("srun", f"--mpi={plugin}", "--nodes=1", "--ntasks=4", f"--chdir={folder}")
    in_terminal(autodal, srun, "bash", "--norc", typed="source typed; exit 0\n")
    for n, expected in enumerate(lines.values()):
        shown = (folder / f"shown-{n}").read_text()
        assert shown.count(expected) == 1, shown


def test_a_program_that_srun_pty_starts_has_every_rank(autodal, folder):
    srun = ("srun", "--mpi=pmi2", "--ntasks=3", f"--chdir={folder}")
    in_terminal(autodal, srun, "sh", "-c", "autodal doctor >>shown; true")
    assert (folder / "shown").read_text().count("ranks: 3") == 1


def test_tasks_can_be_told_to_work_alone(autodal):
    shown = autodal("doctor", under=("srun", "--mpi=pmi2", "--ntasks=2"), env={"AUTODAL_ONE_PROCESS": "1"}).stdout
    assert shown.count("ranks: 1\n") == 2


def test_a_stopped_job_continues_when_submitted_again_at_another_size(queue, folder, unbroken):
    for calls, script, options, env in (
        (4, "one-node", (), {}),
        (10, "many-nodes", TWO_NODES, {}),
        (16, "many-nodes", TWO_NODES, LAUNCHERS["MPICH's mpirun"]),
    ):
        hold_after(folder, calls)
        before = len(held(folder))
        job = queue.submit(script, *RUN, options=options, env=env)
        queue.wait_for(lambda before=before: len(held(folder)) == before + 2)
        slurm("scancel", "--batch", "--signal=USR1", job)  # what --signal=B:USR1 sends before the time limit
        assert "stopped by SIGUSR1" in queue.finish(job, 75)
    release(folder)
    queue.run("many-nodes", *RUN, options=TWO_NODES, env=LAUNCHERS["Open MPI's mpirun"])
    assert bits(folder / "run.h5") == unbroken


def test_a_long_campaign_requeues_itself(queue, folder, unbroken):
    hold_after(folder, 8)
    job = queue.submit("requeue", *RUN, options=TWO_NODES)
    queue.wait_for(lambda: held(folder))
    slurm("scancel", "--batch", "--signal=USR1", job)
    queue.wait_for(lambda: slurm("squeue", "--noheader", "--format=%T") == "PENDING")
    assert 0 < len(labels(folder / "run.h5")) < BUDGET
    release(folder)
    # SLURM would hold it for two minutes. A node refuses it within the second in which it last ended.
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    log = queue.finish(job)
    assert "stopped by SIGUSR1" in log
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    assert bits(folder / "run.h5") == unbroken


def test_a_campaign_with_a_broken_oracle_does_not_requeue_itself(queue):
    assert "the oracle failed" in queue.run("requeue", *RUN, "--oracle", "false", options=["--ntasks=1"], status=75)


def test_an_array_runs_one_campaign_for_each_seed(queue, folder):
    queue.run("seeds", "labelled.csv", "trial", "--budget", 4, "--batch", 4, options=["--array=3,7"])
    for seed in (3, 7):
        with h5py.File(folder / f"trial-{seed}.h5") as run:
            assert (run.attrs["seed"], len(run["labels/row"])) == (seed, 4)


def test_the_same_line_does_one_round_after_another_for_a_person(queue, folder):
    def submit_and_read_batch():
        queue.run("person", "data.csv", "run.h5", "--batch", 5, options=TWO_NODES)
        return [int(line.split(",")[0]) for line in (folder / "run.queries.csv").read_text().splitlines()[1:]]

    answers = {row: true_label(row) for row in submit_and_read_batch()}
    (folder / "run.queries.csv").write_text("id,label\n" + "".join(f"{row},{name}\n" for row, name in answers.items()))
    assert len(set(submit_and_read_batch()) - set(answers)) == 5
    assert labels(folder / "run.h5") == answers


@pytest.mark.parametrize("where", ["On one machine", "On a cluster"])
def test_the_tutorial_maps_its_simulation(queue, folder, autodal, where):
    sections = (JOBS.parent / "docs/simulations.md").read_text().split("\n## ")
    text = "".join(each for each in sections if each.startswith(("The simulation", where)))
    type(autodal)(["bash", "-euc"], folder=folder)("".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)))
    queue.wait_until(lambda: not slurm("squeue", "--noheader"))

    peaks, grid = pd.read_csv(folder / "peaks.csv"), pd.read_csv(folder / "grid.csv")[::37]
    simulate = runpy.run_path(str(JOBS / "epidemic.py"))["peak"]
    truth = np.array([simulate(*row)[0] for row in grid.to_numpy()])
    assert np.sqrt(np.mean((peaks.label[grid.index] - truth) ** 2)) < 0.15 * truth.std()
    assert (len(peaks), peaks.peak_day.count()) == (3721, 80)
    assert "<svg" in (folder / "peaks.html").read_text()


SIMULATION = """#!/bin/sh
{launcher} python -c '
import os
from mpi4py import MPI
assert MPI.COMM_WORLD.size == 2 and "OPENBLAS_NUM_THREADS" not in os.environ
' </dev/null >&2 || exit
hostname >>"$AUTODAL_DIRECTORY/hosts"
exec "$AUTODAL_DIRECTORY/oracle.sh"
"""


@pytest.mark.parametrize(("outer", "inner"), [("srun and MPICH", "mpirun -n 2"), ("MPICH's mpirun", "srun --mpi=pmi2")])
def test_an_oracle_runs_on_both_nodes_and_launches_mpi_jobs_of_its_own(queue, folder, outer, inner):
    (folder / "simulate.sh").write_text(SIMULATION.format(launcher=inner))
    words = ("data.csv", "run.h5", "sh simulate.sh", *LEARNING, "--budget", 4)
    queue.run("simulation-oracle", *words, options=TWO_NODES, env=LAUNCHERS[outer])
    assert len(labels(folder / "run.h5")) == 4
    assert set((folder / "hosts").read_text().split()) == {"node1", "node2"}


def test_the_steps_of_an_oracle_end_when_the_run_stops(queue, folder, autodal):
    """The batch script lives on here, so that SLURM's own clean-up cannot be what ends them."""
    oracle = "srun --nodes=1 --ntasks=1 sh -c 'touch \"$AUTODAL_DIRECTORY\"/held-$$; exec sleep 1000'"
    (folder / "then-wait.sh").write_text('srun --mpi=pmi2 "$@"; echo "ended with $?"; sleep 1000')
    launcher = {"AUTODAL_LAUNCHER": "sh then-wait.sh"}
    job = queue.submit("simulation-oracle", "data.csv", "run.h5", oracle, *LEARNING, options=TWO_NODES, env=launcher)
    queue.wait_for(lambda: len(held(folder)) == 2)
    steps = [psutil.Process(pid) for pid in held(folder)]
    slurm("scancel", "--signal=USR1", f"{job}.0")
    queue.wait_for(lambda: "ended with 75" in queue.log(job))
    autodal.wait_until_gone(steps)


@pytest.mark.parametrize(
    ("options", "env"), [(TWO_NODES, {}), (("--nodes=1", "--ntasks=2"), {"AUTODAL_LAUNCHER": "srun --mpi=pmi2"})]
)
def test_a_killed_rank_ends_the_job(queue, folder, options, env):
    hold_after(folder, 0)
    queue.submit("many-nodes", *RUN, options=options, env=env)
    queue.wait_for(lambda: len(held(folder)) == 2)
    kill_rank(1)
    queue.wait_until(lambda: not slurm("squeue", "--noheader"))
    assert "Killed" in queue.log()


def test_a_killed_rank_that_is_alone_on_its_node_ends_a_job_that_srun_would_leave_waiting(queue, folder):
    hold_after(folder, 0)
    variables = {"AUTODAL_LAUNCHER": "srun --mpi=pmi2", "AUTODAL_HOST_TIMEOUT": "5"}
    queue.submit("many-nodes", *RUN, options=TWO_NODES, env=variables)
    queue.wait_for(lambda: len(held(folder)) == 2)
    kill_rank(1)
    queue.wait_until(lambda: not slurm("squeue", "--noheader"))
    assert "host node2 (rank 1) has not been heard" in queue.log()
