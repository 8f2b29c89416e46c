"""Dividing a rank's memory between the shards that it works on and those that it keeps."""

from dataclasses import dataclass, replace

from autodal_mpi.errors import InputError
from autodal_mpi.learner.labels import REPLICATED_LABELS
from autodal_mpi.model.members.protocol import SCORED_LABELS
from autodal_mpi.parallel.team import Team

MIB = 1 << 20
IDLE_BYTES = 270 * MIB  # the libraries, the compiler, and a range of predictions
# Allowed for from the start, so that the figure which a refusal names still holds once answers have come.
PLANNED_CLASSES, PLANNED_LABELS = 8, 300


@dataclass(frozen=True)
class Workload:
    """The factors are the arrays' sizes, checked against the peaks of real processes."""

    rows: int  # of the largest shard
    columns: int  # of the input
    features: int  # the most that an extractor makes of them
    bytes_per_feature: int
    neighbours: int
    classes: int
    labels: int

    @property
    def fixed(self) -> int:
        """The sample and the labels in their several forms."""
        replicated, scored = min(self.labels, REPLICATED_LABELS), min(self.labels, SCORED_LABELS)
        sample = 3072 * (6 * self.columns + 6 * self.features)
        labels = replicated * (4 * self.columns + 2 * self.features + 512 + 4 * self.classes) + 200 * self.labels
        return IDLE_BYTES + sample + labels + 36 * scored * self.classes

    @property
    def per_shard(self) -> int:
        """The most that work on one shard, or tuning one member, needs at one time."""
        guests, scored = min(self.labels, REPLICATED_LABELS), min(self.labels, SCORED_LABELS)
        encoded = self.rows * (self.bytes_per_feature * self.features + 6 * min(self.features, 256) + 256)
        graph = (self.rows + guests) * (48 * self.neighbours + 20 * self.classes + 256)
        tuning = scored * (40 * scored + 40 * self.classes) + guests * (4 * self.columns + 12 * self.classes)
        return max(encoded + graph + 8 * min(self.labels, guests + self.rows) * self.classes, tuning)


def divide_memory(team: Team, limit: int | None, available: int, workload: Workload) -> tuple[int, int]:
    """The bytes that a rank may keep, and how many shards it may work on at once. Refuses a job that cannot fit."""
    planned = replace(
        workload, classes=max(workload.classes, PLANNED_CLASSES), labels=max(workload.labels, PLANNED_LABELS)
    )
    working, needed = planned.per_shard, planned.fixed + planned.per_shard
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
    spare = min(limit or max(available * 2 // 3, needed), available) - planned.fixed
    at_once = max(min(team.threads, spare // (2 * working)), 1)
    return spare - at_once * working, at_once
