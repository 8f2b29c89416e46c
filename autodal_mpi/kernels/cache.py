"""Where compiled kernels are kept, and the digest of their source. It does not import Numba."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

KERNELS = Path(__file__).parent


def source_digest(folder: Path = KERNELS) -> str:
    """A digest of every Python file of the kernels, for keying whatever they compute or compile to."""
    sources = [(path.name, path.read_bytes()) for path in sorted(folder.glob("[!.]*.py"))]
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:32]


def cache_folder() -> Path | None:
    """The first that can be written of Numba's usual places, else a private temporary folder, else None."""
    chosen = [Path(os.environ["NUMBA_CACHE_DIR"])] if os.environ.get("NUMBA_CACHE_DIR") else []
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "numba"
    for folder in (*chosen, KERNELS / "__pycache__", home):
        if _writable(folder):
            return folder
    private = temporary_folder()
    # The cache holds code, so a folder that someone else made will not do.
    return private if private and _writable(private, 0o700) and private.lstat().st_uid == os.getuid() else None


def temporary_folder() -> Path | None:
    with suppress(OSError):
        return Path(tempfile.gettempdir()) / f"autodal-numba-{os.getuid()}"
    return None


def _writable(folder: Path, mode: int = 0o777) -> bool:
    with suppress(OSError):
        folder.mkdir(mode, parents=True, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
