"""What `autodal doctor` finds. A problem stops a job or changes its results; a note may not matter."""

import os
import platform
from collections.abc import Iterable, Iterator
from importlib import import_module, metadata
from typing import NamedTuple

from threadpoolctl import threadpool_info

from autodal_mpi import __version__
from autodal_mpi.errors import AutodalError
from autodal_mpi.kernels.cache import cache_folder, temporary_folder
from autodal_mpi.parallel import lineage, memory
from autodal_mpi.parallel.cores import core_share, cores_of
from autodal_mpi.parallel.environment import count_in
from autodal_mpi.parallel.launch import find_launch
from autodal_mpi.parallel.library import library_name
from autodal_mpi.parallel.team import Team

_DECIDE_RESULTS = ("numpy", "scipy", "numba", "scikit-learn")


class Diagnosis(NamedTuple):
    facts: list[str]
    notes: list[str]
    problems: list[str]


class _Rank(NamedTuple):
    host: str
    threads: int
    cores: float
    cores_left_out: int
    memory: int
    cache: str
    versions: str
    blas: str
    folder: str
    folder_writable: bool


def diagnose(team: Team) -> Diagnosis:
    ranks = team.everywhere(_examine)
    hosts: dict[str, list[_Rank]] = {}
    for rank in ranks:
        hosts.setdefault(rank.host, []).append(rank)
    launch, notes = find_launch(), list(_notes(hosts))
    try:
        library = library_name()
    except AutodalError as error:
        library = "none"
        notes.append(f"one process works, but not several: {error}")
    facts = [
        f"versions: {ranks[0].versions}",
        f"BLAS: {ranks[0].blas}",
        f"MPI library: {library}",
        f"launcher: {launch.launcher if launch else 'none'}",
        f"ranks: {team.size}",
        *(
            f"host {host}: {len(here)} rank(s), {_distinct(r.threads for r in here)} thread(s) and "
            f"{here[0].memory / 2**30:.1f} GiB each"
            for host, here in hosts.items()
        ),
        f"compiled code cache: {_distinct(rank.cache for rank in ranks)}",
    ]
    return Diagnosis(facts, notes, list(_problems(ranks)))


def _examine(team: Team) -> _Rank:
    for module in ("numba", "scipy.linalg"):  # a broken install fails here, and BLAS loads
        import_module(module)
    seat = team.seats[team.rank]
    versions = [f"autodal {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {metadata.version(name)}" for name in _DECIDE_RESULTS]
    blas = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return _Rank(
        seat.host,
        team.threads,
        core_share(seat, [team.seats[rank] for rank in team.ranks_on_host]),
        _cores_left_out(team),
        memory.own_share(team),
        str(cache_folder() or "none"),
        ", ".join(versions),
        _distinct(f"{each['internal_api']} {each['version']} {each.get('architecture', '')}".strip() for each in blas),
        os.getcwd(),
        os.access(".", os.W_OK),
    )


def _cores_left_out(team: Team) -> int:
    """How many of this host's cores Open MPI's launcher may use, but has given to no rank."""
    if (launcher := lineage.open_mpis_launcher()) is None:
        return 0
    offered = len(cores_of(launcher))
    used = len({core for rank in team.ranks_on_host for core in team.seats[rank].cores})
    return max(0, min(offered, count_in("SLURM_CPUS_ON_NODE") or offered) - used)


def _problems(ranks: list[_Rank]) -> Iterator[str]:
    first = ranks[0]
    for field, what in (
        ("versions", "versions differ, so results would depend on the placement of shards"),
        ("blas", "CPU types or BLAS libraries differ, so results would depend on the placement of shards"),
        ("folder", "ranks start in different folders, and need one that they share"),
    ):
        if odd := next((rank for rank in ranks if getattr(rank, field) != getattr(first, field)), None):
            yield f"{what}: {first.host} has {getattr(first, field)}; {odd.host} has {getattr(odd, field)}"


def _notes(hosts: dict[str, list[_Rank]]) -> Iterator[str]:
    ranks = [rank for here in hosts.values() for rank in here]
    for host, here in hosts.items():
        threads, cores = sum(rank.threads for rank in here), max(1, round(sum(rank.cores for rank in here)))
        if threads > cores:
            yield f"{host} runs {threads} threads on {cores} core(s); ask for fewer ranks or more cores"
        elif threads < cores:
            limit = next((name for name in ("AUTODAL_THREADS", "OMP_NUM_THREADS") if count_in(name)), None)
            cure = f"unset {limit}" if limit else "choose a number of ranks that divides them"
            yield f"{host} uses only {threads} of its {cores} cores; {cure}"
        if idle := here[0].cores_left_out:
            yield (
                f"Open MPI has bound the ranks on {host} and left {idle} core(s) idle; "
                "--bind-to none lets threads use them"
            )
    if len(ranks) == 1 and (tasks := count_in("SLURM_NTASKS") or 1) > 1:
        yield f"this job has {tasks} tasks but only one process; start autodal with srun or mpirun"
    if any(rank.cache in ("none", str(temporary_folder())) for rank in ranks):
        yield "compiled code has no lasting folder, so jobs may compile again; set NUMBA_CACHE_DIR"
    if not all(rank.folder_writable for rank in ranks):
        yield f"{ranks[0].folder} is read-only; put the run file in a folder that every host can write"


def _distinct(values: Iterable[object]) -> str:
    return ", ".join(sorted({str(value) for value in values})) or "none"
