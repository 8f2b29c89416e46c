"""Loads and starts the MPI library, and refuses one that does not belong to the launcher."""

import socket
import warnings
from typing import Any

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.parallel.environment import variables_set
from autodal_mpi.parallel.launch import MPICH_LAUNCHER, ONE_PROCESS, OPEN_MPI_LAUNCHER, Launch

# These pairs can crash inside MPI_Init, so they are refused before it.
_STRANGERS = {(OPEN_MPI_LAUNCHER, "MPICH"), (MPICH_LAUNCHER, "Open MPI")}


class LauncherMismatch(InputError):
    """Every process would find itself alone, and do the whole job."""


def library_name() -> str:
    vendor, version = _load().get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def start_mpi(launch: Launch) -> Any:
    """The mpi4py.MPI module, started and joined to the other processes of the launch."""
    mpi = _load()
    if (launch.launcher, mpi.get_vendor()[0]) not in _STRANGERS:
        if not mpi.Is_initialized():
            # Without this MPICH spins through start-up when there are more ranks than cores.
            with variables_set({"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}):
                mpi.Init_thread()
        if mpi.COMM_WORLD.size > 1 or launch.size == 1:
            return mpi
    count = launch.size if launch.size_is_exact else f"{launch.size} or more"
    raise LauncherMismatch(
        f"the launcher does not match the MPI library: {launch.launcher} started {count} processes that "
        f"{library_name()} cannot join. Use the library's own mpirun, or srun with --mpi=pmi2 (MPICH) or --mpi=pmix "
        "(Open MPI), or choose the library with MPI4PY_LIBMPI=/path/to/libmpi.so. "
        f"If this process is meant to work alone, set {ONE_PROCESS}=1"
    )


def _load() -> Any:
    try:
        with variables_set({"MPI4PY_RC_INITIALIZE": "0", "MPI4PY_RC_FINALIZE": "1"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "suspicious MPI execution environment")
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise AutodalError(
            f"no MPI library could be loaded on {socket.gethostname()} ({str(error).splitlines()[0]}); "
            "load your site's MPI module, or `pip install mpich`"
        ) from error
    return MPI
