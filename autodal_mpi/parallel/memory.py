"""How much memory a rank may count on."""

import ctypes
import os
import re
from pathlib import Path

from autodal_mpi.parallel import cgroups
from autodal_mpi.parallel.environment import count_in
from autodal_mpi.parallel.team import Team

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def available_per_rank(team: Team) -> int:
    """In bytes, for the rank that has least. Call it from rank 0."""
    return min(team.everywhere(own_share))


def own_share(team: Team) -> int:
    limits = (_free_on_host(), cgroups.memory_limit(), _granted_by_slurm())
    return min(limit for limit in limits if limit) // len(team.ranks_on_host)


def reuse_freed_memory() -> None:
    """glibc returns each large array to the system, and the page faults of the next one take a twentieth of a round."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)
        mallopt(M_ARENA_MAX, 1)  # or each thread would keep that much for itself


def return_freed_memory() -> None:
    """After work whose arrays were of other sizes than the later ones."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def _free_on_host() -> int:
    meminfo = Path("/proc/meminfo")
    if meminfo.exists() and (kibibytes := re.search(r"MemAvailable:\s*(\d+)", meminfo.read_text())):
        return int(kibibytes[1]) << 10
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _granted_by_slurm() -> int:
    per_cpu, cpus = count_in("SLURM_MEM_PER_CPU") or 0, count_in("SLURM_CPUS_ON_NODE") or 0
    return (count_in("SLURM_MEM_PER_NODE") or per_cpu * cpus) << 20
