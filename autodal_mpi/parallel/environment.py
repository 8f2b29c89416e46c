"""What the launcher's variables say, and the variables that autodal sets while it works."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

OPEN_MPI_LAUNCHER = "Open MPI's mpirun"
MPICH_LAUNCHER = "MPICH's mpirun"

# Each launcher, and its variables for the size, the rank and the rank within the host.
# An mpirun inside an allocation starts its helpers with srun, so SLURM's variables come after its.
# SLURM_NTASKS cannot serve: a plain `python` in a batch script has it too.
_LAUNCHERS = (
    (OPEN_MPI_LAUNCHER, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
    (MPICH_LAUNCHER, "PMI_SIZE", "PMI_RANK", "MPI_LOCALRANKID"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID"),
    ("a PMI launcher", "PMI_SIZE", "PMI_RANK", "PMI_RANK"),
)

# These describe one launch. The variables of the allocation, and the user's own MPI settings, are not among them.
_OF_THE_LAUNCH = re.compile(
    r"""PMI_ | PMIX_ | PRTE_LAUNCHED | HYDI_ | MPI_LOCAL | MPIR_CVAR_CH3_INTERFACE_HOSTNAME
    | OMPI_(?!MCA_|ALLOW_RUN_AS_ROOT) | OMPI_MCA_(ess|orte_|pmix|initial_wdir|num_procs|shmem_RUNTIME|cpu_type)
    | SLURM_(STEP|PMI|SRUN_COMM|CPU_BIND|MEM_BIND|PROCID|LOCALID|GTIDS|TASK_PID|LAUNCH_NODE|DISTRIBUTION)""",
    re.VERBOSE,
)

_callers_values: dict[str, str | None] = {}


class Launch(NamedTuple):
    launcher: str
    size: int
    rank: int
    rank_on_host: int


def find_launch() -> Launch | None:
    """The first launcher whose variables are all set, or failing that, whose size is."""
    for needed in (3, 1):
        for launcher, *names in _LAUNCHERS:
            if all(name in os.environ for name in names[:needed]):
                return Launch(launcher, *(int(os.environ.get(name, 0)) for name in names))
    return None


def count_in(name: str) -> int | None:
    """The positive number that a variable started with before autodal changed it."""
    digits = re.match(r"\d+", _callers_values.get(name, os.environ.get(name)) or "")
    return (int(digits[0]) or None) if digits else None


@contextmanager
def variables_set(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables for this process alone, and for a while: `clean_environment` does not show them."""
    added = [name for name in values if name not in _callers_values]
    _callers_values.update({name: os.environ.get(name) for name in added})
    os.environ.update(values)
    try:
        yield
    finally:
        for name in added:
            if (value := _callers_values.pop(name)) is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def clean_environment() -> dict[str, str]:
    """The environment for a program that may itself call mpirun or srun."""
    callers = {**os.environ, **_callers_values}
    clean = {name: value for name, value in callers.items() if value is not None and not _OF_THE_LAUNCH.match(name)}
    if "SLURM_JOB_ID" in clean:
        # autodal's own step holds the allocation's cores, and a new step would wait for them for ever.
        clean.setdefault("SLURM_OVERLAP", "1")
    return clean
