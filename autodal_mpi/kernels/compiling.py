"""The `kernel` decorator: Numba with a disk cache that many ranks can share.

Numba alone compiles a missing kernel in every process at once, and fails if its cache is damaged or its disk is full.
"""

import fcntl
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher: Any = njit(nogil=True, error_model="numpy")(function)
    cache = dispatcher._cache = _SharedCache(function)
    load_or_compile = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.turn:
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn
    return dispatcher


class _SharedCache(FunctionCache):
    """A process that misses takes the kernel's lock and looks again, so only the first compiles. Hits take no lock."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.turn = ExitStack()
        self._lock_path = Path(self.cache_path, f"{function.__module__}.{function.__name__}.lock")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            # Numba would first load all that its compiler needs, which takes a fifth of a second.
            rtsys.initialize(target_context)
            if found := self._load_overload(sig, target_context):
                return found
        with suppress(OSError):  # without locks, each process compiles for itself
            fcntl.flock(self.turn.enter_context(self._lock_path.open("a")), fcntl.LOCK_EX)
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
