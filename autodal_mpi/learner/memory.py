"""Dividing a rank's memory between the shards that it works on and those that it keeps."""

from autodal_mpi.errors import InputError
from autodal_mpi.parallel.memory import available_per_rank
from autodal_mpi.parallel.team import Team

MIB = 1 << 20
IDLE_BYTES = 420 * MIB  # the libraries, the labels' kernel matrices, and a range of predictions


def working_bytes(rows: int, columns: int, neighbours: int, classes: int, published: bool) -> int:
    """The most that work on one shard needs at one time."""
    features = 16 * columns if published else columns + 640
    return rows * (features + 56 * neighbours + 24 * classes + 320) + 64 * 1024 * columns


def divide_memory(team: Team, limit: int | None, working: int) -> tuple[int, int]:
    """The bytes that a rank may keep, and how many shards it may work on at once. Refuses a job that cannot fit."""
    available, needed = available_per_rank(team), IDLE_BYTES + working
    estimate = f"this job needs about {needed // MIB:,} MiB per rank"
    if limit is not None and limit < needed:
        raise InputError(
            f"{estimate}, more than --memory allows. Raise that, or make shards smaller with --shard-rows."
        )
    if available < needed:
        ranks = available * len(team.ranks_on_host) // needed
        advice = f"Start at most {ranks} per host" if ranks else "Not even one rank fits: ask for more memory"
        raise InputError(
            f"{estimate}, and each has {available // MIB:,}. {advice}, or make shards smaller with --shard-rows."
        )
    spare = min(limit or max(available * 2 // 3, needed), available) - IDLE_BYTES
    at_once = max(min(team.threads, spare // (2 * working)), 1)
    return spare - at_once * working, at_once
