"""Arrays that are slow to compute, kept between commands. Deleting or damaging them never changes a result."""

import hashlib
import json
import math
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from autodal_mpi.errors import AutodalError
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.sorting import as_bytes

_ALIGNMENT = 64


@dataclass(frozen=True)
class Cache:
    """An entry is one file: a JSON header, the arrays, and the CRC-32 of both. `Cache(None)` keeps nothing."""

    folder: str | Path | None

    def load(self, key: str) -> dict[str, np.ndarray] | None:
        """The stored arrays, writable and C-contiguous, or None if they are missing or damaged."""
        if self.folder is None:
            return None
        try:
            content = np.fromfile(_entry(self.folder, key), np.uint8)
        except OSError:
            return None
        if len(content) <= 4 or zlib.crc32(content[:-4].data).to_bytes(4) != content[-4:].tobytes():
            return None
        offset = 4 + int.from_bytes(content[:4].tobytes())
        arrays = {}
        for name, dtype, shape in json.loads(content[4:offset].tobytes()):
            offset += -offset % _ALIGNMENT
            arrays[name] = np.frombuffer(content.data, dtype, math.prod(shape), offset).reshape(shape)
            offset += arrays[name].nbytes
        return arrays

    def store(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        """Keep numeric arrays if the disk allows: a run goes on without a cache."""
        if self.folder is None:
            return
        header = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()]).encode()
        with suppress(OSError, AutodalError):
            Path(self.folder).mkdir(parents=True, exist_ok=True)
            with replacing(_entry(self.folder, key), durable=False) as temporary, temporary.open("wb") as file:
                start = len(header).to_bytes(4) + header
                file.write(start)
                checksum = zlib.crc32(start)
                for array in arrays.values():
                    for part in (bytes(-file.tell() % _ALIGNMENT), as_bytes(array)):
                        file.write(part)
                        checksum = zlib.crc32(part, checksum)
                file.write(checksum.to_bytes(4))


def _entry(folder: str | Path, key: str) -> Path:
    return Path(folder, hashlib.sha256(key.encode()).hexdigest()[:32] + ".arrays")
