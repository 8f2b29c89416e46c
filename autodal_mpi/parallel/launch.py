"""Which launcher started this process, and what it says of the other processes."""

import os
from typing import NamedTuple

from autodal_mpi.parallel import lineage

OPEN_MPI_LAUNCHER = "Open MPI's mpirun"
MPICH_LAUNCHER = "MPICH's mpirun"
ONE_PROCESS = "AUTODAL_ONE_PROCESS"


class Launch(NamedTuple):
    launcher: str
    rank: int
    rank_on_host: int
    size: int
    size_is_exact: bool  # else there are at least that many, and only MPI can tell


class _Variables(NamedTuple):
    """The names of a launcher's variables. `mark` tells it from another that sets the same ones."""

    launcher: str
    rank: str
    size: str = ""
    rank_on_host: str = ""
    size_on_host: str = ""
    mark: str = ""


_HYDRA = {"rank_on_host": "MPI_LOCALRANKID", "size_on_host": "MPI_LOCALNRANKS"}
# SLURM_NTASKS cannot serve: a plain `python` in a batch script has it too.
_SRUN = _Variables("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
# An mpirun inside an allocation starts its helpers with srun, so SLURM's variables come after its.
_LAUNCHERS = (
    _Variables(OPEN_MPI_LAUNCHER, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    _Variables("MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"),
    _Variables(MPICH_LAUNCHER, "PMI_ID", **_HYDRA),  # with -pmi-port
    _Variables(MPICH_LAUNCHER, "PMI_RANK", "PMI_SIZE", **_HYDRA, mark="MPI_LOCALRANKID"),
    _Variables("prterun", "PMIX_RANK", mark="PRTE_LAUNCHED"),
    _SRUN,
    _Variables("a PMI launcher", "PMI_RANK", "PMI_SIZE"),
    _Variables("PALS", "PALS_RANKID", rank_on_host="PALS_LOCAL_RANKID", size_on_host="PALS_LOCAL_SIZE"),
    _Variables("aprun", "ALPS_APP_PE"),
    _Variables("a PMIx launcher", "PMIX_RANK"),
    _Variables("a PMI launcher", "PMI_RANK"),
)


def find_launch() -> Launch | None:
    """The first launcher whose variables are set, or failing that, whose size is. None for a process alone."""
    if os.environ.get(ONE_PROCESS, "") not in ("", "0"):
        return None
    found = [each for each in _LAUNCHERS if all(map(_is_number, filter(None, (each.rank, each.size, each.mark))))]
    found += [each for each in _LAUNCHERS if _is_number(each.size)]
    if not found or (found[0] is _SRUN and _typed_in_sruns_terminal()):
        return None
    names = found[0]
    rank = _number(names.rank)
    size = _number(names.size) or max(rank + 1, _number(names.size_on_host))
    return Launch(names.launcher, rank, _number(names.rank_on_host or names.rank), size, bool(names.size))


def _typed_in_sruns_terminal() -> bool:
    """In `srun -n 4 --pty bash` only the first task has the terminal, and the other shells have ended."""
    if "SLURM_PTY_PORT" not in os.environ or _number(_SRUN.rank):
        return False
    task = _number("SLURM_TASK_PID")
    if not (command := lineage.command_line(task)):  # a container hides the task
        return True
    # A step started from that terminal inherits its variable, and `srun --pty PROGRAM` does start every rank.
    can_join = "PMI_RANK" in os.environ or "PMIX_RANK" in os.environ
    return lineage.reads_terminal(task) and (not can_join or all(word.startswith("-") for word in command[1:]))


def _is_number(name: str) -> bool:
    return os.environ.get(name, "").isdecimal()


def _number(name: str) -> int:
    return int(os.environ[name]) if _is_number(name) else 0
