"""Files that several ranks read and write, each through a descriptor of its own."""

import os
import threading
from collections.abc import Collection
from dataclasses import dataclass

_descriptors: dict["SharedFile", int] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class SharedFile:
    """Stands for a file descriptor in any process that it is sent to. The file is opened when first needed."""

    path: str
    flags: int

    def __index__(self) -> int:
        with _lock:
            if self not in _descriptors:
                _descriptors[self] = os.open(self.path, self.flags)
            return _descriptors[self]


def close_shared(paths: Collection[str]) -> None:
    """On a network file system, only closing sends a host's writes, and only opening anew shows them to the others."""
    with _lock:
        for file in [file for file in _descriptors if file.path in paths]:
            os.close(_descriptors.pop(file))
