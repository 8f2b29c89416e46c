"""Dividing a rank's memory between the shards that it works on and those that it keeps."""

from dataclasses import dataclass

from autodal_mpi.errors import InputError
from autodal_mpi.learner.labels import REPLICATED_LABELS
from autodal_mpi.model.members.protocol import SCORED_LABELS
from autodal_mpi.parallel.team import Team

MIB = 1 << 20
IDLE_BYTES = 330 * MIB  # the libraries, the compiler, and a range of predictions


@dataclass(frozen=True)
class Workload:
    rows: int  # of the largest shard
    columns: int  # of the input
    features: int  # the most that an extractor makes of them
    bytes_per_feature: int
    neighbours: int
    classes: int
    labels: int

    @property
    def fixed(self) -> int:
        """The sample and the labels in their several forms, and the labels' kernel matrices."""
        replicated, scored = min(self.labels, REPLICATED_LABELS), min(self.labels, SCORED_LABELS)
        sample = 3072 * (8 * self.columns + 12 * self.features)
        labels = replicated * (8 * self.columns + 4 * self.features + 1024) + 256 * self.labels
        return IDLE_BYTES + sample + labels + scored * (20 * scored + 48 * self.classes)

    @property
    def per_shard(self) -> int:
        """The most that work on one shard needs at one time."""
        nodes, guests = self.rows + min(self.labels, REPLICATED_LABELS), min(self.labels, REPLICATED_LABELS + self.rows)
        encoded = self.bytes_per_feature * self.features + 8 * min(self.features, 256) + 384
        return (
            self.rows * encoded + nodes * (56 * self.neighbours + 24 * self.classes + 320) + 24 * guests * self.classes
        )


def divide_memory(team: Team, limit: int | None, available: int, workload: Workload) -> tuple[int, int]:
    """The bytes that a rank may keep, and how many shards it may work on at once. Refuses a job that cannot fit."""
    working, needed = workload.per_shard, workload.fixed + workload.per_shard
    estimate = f"with {workload.classes:,} classes and {workload.labels:,} labels, " * bool(workload.labels)
    estimate += f"this job needs about {needed // MIB:,} MiB per rank"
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
    spare = min(limit or max(available * 2 // 3, needed), available) - workload.fixed
    at_once = max(min(team.threads, spare // (2 * working)), 1)
    return spare - at_once * working, at_once
