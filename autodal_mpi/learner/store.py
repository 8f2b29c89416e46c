"""What a rank keeps of its shards: in memory while that lasts, else on disk, else nowhere."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from autodal_mpi.storage.cache import Cache

Arrays = TypeVar("Arrays")  # a dataclass of arrays


class Store:
    """Everything here can be built again, to the same bits.

    Shards are visited in a cycle, so what fits stays and the rest is not let in: evicting the oldest would miss always.
    """

    def __init__(self, room: int, cache: Cache, prefix: str) -> None:
        self._room, self._cache, self._prefix = room, cache, prefix
        self._held: dict[str, tuple[str, Any, int]] = {}
        self._lock = threading.Lock()

    def get(
        self, name: str, version: object, kind: type[Arrays], build: Callable[[], Arrays], *, lasting: bool = False
    ) -> Arrays:
        """A new version replaces the old one. What is `lasting` goes to disk in any case, for later commands."""
        wanted = repr(version)
        with self._lock:
            held, value, size = self._held.get(name, ("", None, 0))
            if held == wanted:
                return value
            self._held.pop(name, None)
            self._room += size
        stamp = np.frombuffer(f"{self._prefix} {wanted}".encode(), np.uint8)
        stored = self._cache.load(name)
        on_disk = stored is not None and np.array_equal(stored.pop("stamp"), stamp)
        value = kind(**stored) if stored and on_disk else build()
        size = sum(array.nbytes for array in vars(value).values())
        with self._lock:
            if fits := size <= self._room:
                self._room -= size - self._held.get(name, ("", None, 0))[2]
                self._held[name] = wanted, value, size
        if not on_disk and (lasting or not fits):
            self._cache.store(name, {**vars(value), "stamp": stamp})
        return value
