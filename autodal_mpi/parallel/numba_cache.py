"""Where Numba keeps compiled kernels. Its own search fails when the install and the home folder are both read-only."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autodal_mpi.errors import AutodalError
from autodal_mpi.parallel.environment import variables_set

TEMPORARY_NAME = "autodal-numba"
_BESIDE_THE_KERNELS = Path(__file__).parents[1] / "kernels" / "__pycache__"


def cache_folder() -> Path:
    """The first that can be written of Numba's own places, else a private temporary folder."""
    chosen = [Path(os.environ["NUMBA_CACHE_DIR"])] if os.environ.get("NUMBA_CACHE_DIR") else []
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "numba"
    for folder in (*chosen, _BESIDE_THE_KERNELS, home):
        if _writable(folder):
            return folder
    private = Path(tempfile.gettempdir()) / f"{TEMPORARY_NAME}-{os.getuid()}"
    # The cache holds code, so a folder that someone else made will not do.
    if _writable(private, 0o700) and private.lstat().st_uid == os.getuid():
        return private
    raise AutodalError(f"cannot keep compiled code in {private}; set NUMBA_CACHE_DIR to a folder of your own")


@contextmanager
def cache_located() -> Iterator[None]:
    """Kernels must be imported inside this."""
    folder = cache_folder()
    with variables_set({} if folder == _BESIDE_THE_KERNELS else {"NUMBA_CACHE_DIR": str(folder)}):
        if config := sys.modules.get("numba.core.config"):
            config.reload_config()
        yield


def _writable(folder: Path, mode: int = 0o777) -> bool:
    with suppress(OSError):
        folder.mkdir(mode, parents=True, exist_ok=True)
    return os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
