"""Distributed active learning that tunes itself. The public functions are in `autodal_mpi.api`."""

import sys

__version__ = "0.3.0"

if sys.platform == "win32":  # every command and function needs POSIX signals and locks
    sys.exit("autodal does not run on Windows itself: run it inside WSL (`wsl --install`)")
