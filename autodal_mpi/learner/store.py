"""What a rank keeps of its shards: in memory while that lasts, else on disk, else nowhere."""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numpy as np
import scipy

from autodal_mpi.kernels.cache import source_digest
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.records import from_arrays, to_arrays

Kept = TypeVar("Kept")  # a `stored` record

_DECIDING_PACKAGES = ("kernels", "features", "model", "model/members", "query", "learner")


class Store:
    """Everything here can be built again, to the same bits.

    Shards are visited in a cycle, so what fits stays and the rest is not let in: evicting the oldest would miss always.
    """

    def __init__(self, cache: Cache, data: str) -> None:
        """`data` identifies the pool. What is on disk counts only if the same code made it, on the same kind of CPU."""
        sources = [source_digest(Path(__file__).parents[1] / name) for name in _DECIDING_PACKAGES if cache.folder]
        versions = np.__version__, scipy.__version__, llvmlite.__version__, llvmlite.binding.get_host_cpu_name()
        self._cache, self._origin = cache, hashlib.sha256(repr([data, sources, versions]).encode()).hexdigest()
        self._held: dict[str, tuple[str, Any, int]] = {}
        self._room = self._used = 0
        self._lock = threading.Lock()

    def resize(self, room: int) -> None:
        with self._lock:
            self._room = room
            while self._used > room:
                self._used -= self._held.popitem()[1][2]

    def get(
        self, name: str, version: object, build: Callable[[], Kept], *, lasting: bool = False, seldom: bool = False
    ) -> Kept:
        """A new version replaces the old one.

        What is `lasting` goes to disk in any case, for later commands. What is `seldom` read stays only there.
        """
        wanted = repr(version)
        with self._lock:
            if self._held.get(name, ("",))[0] == wanted:
                return self._held[name][1]
            self._used -= self._held.pop(name, ("", None, 0))[2]
        stamp = np.frombuffer(f"{self._origin} {wanted}".encode(), np.uint8)
        arrays = self._cache.load(name)
        if arrays is not None and np.array_equal(arrays.pop("stamp"), stamp):
            value, on_disk = from_arrays(arrays), True
        else:
            del arrays
            value, on_disk = build(), False
            arrays = to_arrays(value)
        size = sum(array.nbytes for array in arrays.values())
        with self._lock:
            if fits := self._used + size <= self._room and not (seldom and self._cache.folder):
                self._used += size - self._held.get(name, ("", None, 0))[2]
                self._held[name] = wanted, value, size
        if not on_disk and (lasting or not fits):
            self._cache.store(name, arrays | {"stamp": stamp})
        return value
