"""The variables that autodal sets while it works, and those that it hands to other programs."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# These describe one launch. The variables of the allocation, and the user's own MPI settings, are not among them.
_OF_THE_LAUNCH = re.compile(
    r"""PMI_ | PMIX_ | PRTE_LAUNCHED | HYDI_ | MPI_LOCAL | MPIR_CVAR_CH3_INTERFACE_HOSTNAME
    | HYDRA_BSTRAP_ | I_MPI_(MPIRUN|INFO_|PIN_INFO|PIN_MAPPING|HYDRA_UUID) | MV2_COMM_WORLD_ | ALPS_APP_
    | PALS_(RANKID|LOCAL_|APID|APINFO|NODEID|SPOOL_DIR)
    | OMPI_(?!MCA_|ALLOW_RUN_AS_ROOT) | OMPI_MCA_(ess|orte_|pmix|initial_wdir|num_procs|shmem_RUNTIME|cpu_type)
    | SLURM_(STEP|PTY|PMI|SRUN_COMM|CPU_BIND|MEM_BIND|PROCID|LOCALID|GTIDS|TASK_PID|LAUNCH_NODE|DISTRIBUTION)""",
    re.VERBOSE,
)

_END_INPUT = f"bash {Path(__file__).with_name('end_input.sh')}"

_callers_values: dict[str, str | None] = {}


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
    if _END_INPUT.count(" ") == 1:  # Open MPI splits it at every space
        clean.setdefault("PRTE_MCA_odls_base_exec_agent", _END_INPUT)
    return clean
