"""How many cores a rank really has."""

import os
import socket
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from autodal_mpi.parallel import cgroups
from autodal_mpi.parallel.environment import count_in


class Seat(NamedTuple):
    """Where one rank runs."""

    host: str
    pid: int
    cores: frozenset[int]


def own_seat() -> Seat:
    return Seat(socket.gethostname(), os.getpid(), cores_of(os.getpid()))


def cores_of(pid: int) -> frozenset[int]:
    return frozenset(os.sched_getaffinity(pid) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def core_share(seat: Seat, on_host: Sequence[Seat]) -> float:
    """A core that several ranks may run on counts as a fraction for each; so do the host's quota and allocation."""
    users = Counter(core for other in on_host for core in other.cores)
    by_affinity = float(sum(Fraction(1, users[core]) for core in seat.cores))
    limits = (cgroups.cpu_quota(), count_in("SLURM_CPUS_ON_NODE"))
    return min([by_affinity, *(limit / len(on_host) for limit in limits if limit)])


def threads_for(seat: Seat, on_host: Sequence[Seat]) -> int:
    share = max(1, int(core_share(seat, on_host)))
    return count_in("AUTODAL_THREADS") or min(share, count_in("OMP_NUM_THREADS") or share)
