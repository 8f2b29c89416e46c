"""The `kernel` decorator: Numba with a disk cache that is never stale and that many ranks can share.

Numba alone keys a kernel on its own file only, reuses file names for other code, compiles in every process at once,
and fails if its cache is damaged or its disk is full. Here each compiled function gets a folder named after all that
it depends on, so whatever a failed write leaves in that folder is the right code or none.
"""

import fcntl
import functools
import hashlib
import inspect
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from autodal_mpi.kernels.cache import cache_folder, source_digest

_CODE_SETTINGS = ("BOUNDSCHECK", "CPU_FEATURES", "CPU_NAME", "ENABLE_AVX", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")

_digest_at_import = functools.cache(source_digest)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use. It may use anything from the Python files in its own folder."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return dispatcher
    sources = Path(inspect.getfile(function)).parent
    digest = _digest_at_import(sources)
    load_or_compile = dispatcher.compile

    def compile_with_cache(signature: Any) -> Any:
        with global_compiler_lock:
            if signature in dispatcher.signatures or (root := cache_folder()) is None:
                return load_or_compile(signature)
            folder = root / f"autodal-{digest}" / f"{function.__name__}-{_build_digest(function, signature)}"
            is_cached = any(folder.glob("*/*.nbc"))
            if not is_cached and source_digest(sources) != digest:  # upgraded while this process runs
                folder = folder.with_name(f"{folder.name}-{source_digest(sources)}")
            with ExitStack() as turn:
                if not is_cached:
                    _wait_for_turn(folder, turn)
                _cache_in(folder, dispatcher)
                with suppress(Exception):  # a damaged file can raise anything, and so can a full disk
                    return load_or_compile(signature)
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):
                    return load_or_compile(signature)
                return load_or_compile(signature)  # Numba keeps the code that it could not save

    dispatcher.compile = compile_with_cache
    return dispatcher


def start_numba() -> None:
    """What the first kernel would wait for. Ranks do it side by side, or each would hold up the others in turn."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


def _build_digest(function: Callable[..., Any], signature: Any) -> str:
    """All that shapes the machine code, apart from the source."""
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    processor = (llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten())
    settings = [str(getattr(numba.config, name)) for name in _CODE_SETTINGS]
    return hashlib.sha256(repr((function.__module__, signature, versions, processor, settings)).encode()).hexdigest()[
        :32
    ]


def _wait_for_turn(folder: Path, turn: ExitStack) -> None:
    """Only the first process to miss a kernel compiles it. Where there are no locks, each does."""
    with suppress(OSError):
        folder.parent.mkdir(exist_ok=True)
        fcntl.flock(turn.enter_context(folder.with_suffix(".lock").open("a")), fcntl.LOCK_EX)


def _cache_in(folder: Path, dispatcher: Any) -> None:
    """Numba reads its settings as caching is enabled, and the caller's own functions must keep theirs."""
    config = vars(numba.config)
    ours = {"CACHE_DIR": str(folder), "CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    callers = {name: config[name] for name in ours}
    config.update(ours)
    try:
        with suppress(RuntimeError):  # the folder cannot be written
            dispatcher.enable_caching()
    finally:
        config.update(callers)
