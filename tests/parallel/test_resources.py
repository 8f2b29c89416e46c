import itertools
import os

import pytest

from autodal_mpi.parallel import cgroups
from autodal_mpi.parallel.balance import idle_notes
from autodal_mpi.parallel.cores import Seat, threads_for
from autodal_mpi.parallel.environment import clean_environment
from autodal_mpi.parallel.memory import available_per_rank
from autodal_mpi.parallel.team import lead


@pytest.fixture(autouse=True)
def groups(tmp_path, monkeypatch):
    """Takes away this machine's limits. Calling it lays out control groups as the kernel shows them."""
    for name in ("AUTODAL_THREADS", "OMP_NUM_THREADS", *(name for name in os.environ if name.startswith("SLURM"))):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")

    def lay_out(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return lay_out


def threads(*core_sets):
    seats = [Seat("host", pid, frozenset(cores)) for pid, cores in enumerate(core_sets)]
    return [threads_for(seat, seats) for seat in seats]


@pytest.mark.parametrize(
    ("core_sets", "variables", "expected"),
    [
        ([range(64)], {}, [64]),
        ([range(6)] * 3, {}, [2, 2, 2]),
        ([range(2)] * 5, {}, [1] * 5),
        ([range(4), range(4, 6)], {}, [4, 2]),
        ([range(8), range(8), range(8, 16)], {}, [4, 4, 8]),
        ([range(64)] * 2, {"SLURM_CPUS_ON_NODE": "8"}, [4, 4]),
        ([range(8)], {"OMP_NUM_THREADS": "2,1"}, [2]),
        ([range(8)] * 2, {"OMP_NUM_THREADS": "8"}, [4, 4]),
        ([range(2)], {"OMP_NUM_THREADS": "1", "AUTODAL_THREADS": "5"}, [5]),
    ],
)
def test_threads_follow_a_ranks_share_of_the_cores(core_sets, variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert threads(*core_sets) == expected


VERSION_2 = {
    "membership": "0::/job/step\n",
    "job/cpu.max": "450000 100000\n",
    "job/memory.max": "1000000\n",
    "job/step/cpu.max": "max 100000\n",
    "job/step/memory.max": "max\n",
}
VERSION_1 = {
    "membership": "4:memory:/job/step\n2:cpu,cpuacct:/job\n1:cpuset:/other\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/job/cpu.cfs_quota_us": "450000\n",
    "cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
    "memory/job/memory.limit_in_bytes": "1000000\n",
    "memory/job/step/memory.limit_in_bytes": "9223372036854771712\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_control_group_above_the_process_limits_it(groups, files):
    groups(files)
    assert threads(range(64), range(64)) == [2, 2]
    assert lead(available_per_rank) == 1_000_000


def test_real_ranks_share_the_memory_that_slurm_granted(python):
    program = """
from autodal_mpi.parallel import memory, team
assert team.lead(memory.available_per_rank) == 60 << 20"""
    python("-c", program, ranks=2, env={"SLURM_MEM_PER_NODE": "120"})
    python("-c", program, env={"SLURM_MEM_PER_CPU": "20", "SLURM_CPUS_ON_NODE": "3"})


def test_an_oracle_gets_the_users_variables_and_not_autodals(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    monkeypatch.setenv("OMPI_MCA_btl", "tcp,self")
    before = dict(os.environ)
    own, oracles = lead(lambda team: (os.environ["OMP_NUM_THREADS"], clean_environment()))
    del oracles["PRTE_MCA_odls_base_exec_agent"]
    assert (own, oracles) == ("1", before)


def test_a_rank_can_launch_a_job_of_its_own(python, each_mpi):
    inner = "from autodal_mpi.parallel.team import lead; assert lead(lambda team: team.size) == 3"
    outer = """
import subprocess, sys
from autodal_mpi.parallel import environment, team
def job(_):
    for command in (sys.argv[2:], [sys.executable, "-c", sys.argv[1].replace("3", "1")]):
        subprocess.run(command, env=environment.clean_environment(), check=True)
team.lead(job)"""
    python("-c", outer, inner, *python.words("-c", inner, ranks=3), ranks=2)


def test_idle_ranks_are_noted_with_counts_that_would_cure_it():
    (note,) = idle_notes(34, 32)
    assert "idle for 47%" in note and ": 17 would" in note and note.endswith("--shards 64")
    for shards, ranks in itertools.product(range(1, 40), repeat=2):
        loads = [len(range(rank, shards, ranks)) for rank in range(ranks)]
        assert bool(idle_notes(shards, ranks)) == (shards / (max(loads) * ranks) < 0.8)
