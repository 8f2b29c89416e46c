"""Downloads that are checked against their publisher's checksums."""

import hashlib
from pathlib import Path
from urllib.request import urlopen

from autodal_mpi.errors import InputError


def download(url: str) -> bytes:
    with urlopen(url, timeout=120) as response:
        return response.read()


def verified(content: bytes, algorithm: str, expected: str, origin: str | Path) -> bytes:
    actual = hashlib.new(algorithm, content).hexdigest()
    if actual != expected:
        raise InputError(f"{origin}: its {algorithm} checksum is {actual}, but its publisher lists {expected}")
    return content
