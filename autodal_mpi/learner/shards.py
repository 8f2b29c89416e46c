"""How a pool is cut into shards. The cut depends on the data, the labels and the settings, never on the ranks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autodal_mpi.settings import Settings

SHARD_ROWS = 65536
MANY_CLASSES = 128
SHARD_VALUES = 1 << 22  # rows times classes, where those are many: a shard has several arrays of that size
ROWS_IN_PLAY = 1 << 19  # shards are random, so these stand for all when a batch is picked
BLOCKS_PER_SHARD = 64


def owner_of(shard: int, turn: int, shards: int, ranks: int) -> int:
    """The rank for one of several pieces of work on a shard. Ranks beyond the number of shards take turns too."""
    owners = range(shard % ranks, ranks, shards)
    return owners[turn % len(owners)]


@dataclass(frozen=True)
class Sharding:
    """The pool is stored shuffled, so a run of slots is a random shard.

    With a `key`, short runs of slots are dealt out at random instead, which gives a new partition for each key.
    """

    rows: int
    count: int
    key: tuple[int, int] | None = None

    @staticmethod
    def of(rows: int, settings: Settings, classes: int = 1) -> "Sharding":
        most = settings.shard_rows or (
            SHARD_VALUES >> (classes - 1).bit_length() if classes > MANY_CLASSES else SHARD_ROWS
        )
        count = math.ceil(rows / most)
        if not settings.shard_rows:  # a power of two gives each rank an equal share, in most jobs
            count = 1 << (count - 1).bit_length()
        return Sharding(rows, min(settings.shards or count, rows))

    def held_by(self, rank: int, ranks: int) -> range:
        return range(rank, self.count, ranks)

    def spans(self, shard: int) -> list[tuple[int, int]]:
        blocks = len(self._deal)
        return [(b * self.rows // blocks, (b + 1) * self.rows // blocks) for b in self._blocks(shard).tolist()]

    def size(self, shard: int) -> int:
        return sum(stop - start for start, stop in self.spans(shard))

    def read(self, shard: int, reader: Callable[[int, int], np.ndarray]) -> np.ndarray:
        return np.concatenate([reader(start, stop) for start, stop in self.spans(shard)])

    def slots(self, shard: int) -> np.ndarray:
        return self.read(shard, np.arange)

    def shards_of(self, slots: np.ndarray) -> np.ndarray:
        return self._deal[((slots + 1) * len(self._deal) - 1) // self.rows]

    def _blocks(self, shard: int) -> np.ndarray:
        return np.array([shard]) if self.key is None else np.flatnonzero(self._deal == shard)

    @cached_property
    def _deal(self) -> np.ndarray:
        """The shard of each block."""
        if self.key is None or self.count == 1:
            return np.arange(self.count)
        return np.random.default_rng(self.key).permutation(min(self.rows, BLOCKS_PER_SHARD * self.count)) % self.count


def shards_in_play(sharding: Sharding, round: int) -> list[int]:
    """Enough shards to pick a batch from: the first, and others in turn."""
    total = sharding.count
    count = min(math.ceil(ROWS_IN_PLAY * total / sharding.rows), total) if sharding.key is None else total
    return [0, *sorted(1 + (round * (count - 1) + step) % (total - 1) for step in range(count - 1))]
