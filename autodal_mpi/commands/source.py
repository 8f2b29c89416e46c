"""From the user's DATA to a pool that the ranks can read, and back to it days later."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from autodal_mpi import __version__
from autodal_mpi.commands.overwriting import check_output, note_written, paths_among
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.ingest.hdf5_arrays import linked_files
from autodal_mpi.job import Job
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.storage.atomic import write_failure
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.pool import Pool, is_pool
from autodal_mpi.storage.run import DataSource, Run
from autodal_mpi.storage.schema import Schema


def import_data(job: Job, sources: Sequence[Any], options: DataOptions, output: Path) -> None:
    from autodal_mpi.ingest.importing import import_pool

    check_output(output, sources)
    pool = import_pool(sources, output, options, job.progress, team=job.team)
    note_written(output)
    job.say(*pool.summary(), f"wrote {output}")


def open_pool(job: Job, sources: Sequence[Any], options: DataOptions, run: Run | None = None) -> Pool:
    """DATA itself if it is a pool; else its import in the run's cache, which is made anew if either has changed.

    For a `run` that has read the data before, the columns are treated as they were then.
    """
    paths = paths_among(sources)
    if len(paths) == len(sources) == 1 and is_pool(paths[0]):
        return Pool(paths[0].absolute())
    linked = [other for path in paths for other in linked_files(path)]
    origin = repr([__version__, options, *map(_stamp, paths + linked)]) if paths else os.urandom(16).hex()
    path = _cache_path(job.files, origin)
    pool = _sealed(path)
    if run and not (pool and is_same_data(run, pool)):
        path = _cache_path(job.files, origin + run.data.fingerprint)  # which a fresh start must not pick up
        pool = _sealed(path)
    return pool or _import(job, sources, options, Schema.from_json(run.data.schema) if run else None, path)


def _cache_path(files: RunFiles, origin: str) -> Path:
    return files.cache.absolute() / f"pool-{hashlib.sha256(origin.encode()).hexdigest()[:16]}.h5"


def _sealed(path: Path) -> Pool | None:
    """The pool, if it is still as its import left it."""
    with suppress(OSError, InputError):
        if path.with_suffix(".stamp").read_bytes() == _stamp(path):
            return Pool(path)
    return None


def _import(job: Job, sources: Sequence[Any], options: DataOptions, schema: Schema | None, path: Path) -> Pool:
    from autodal_mpi.ingest.importing import import_pool

    try:
        job.files.cache.mkdir(exist_ok=True)
    except OSError as error:
        raise write_failure(job.files.cache, error) from error
    pool = import_pool(sources, path, options, job.progress, schema, job.team)
    with suppress(OSError):
        path.with_suffix(".stamp").write_bytes(_stamp(path))
    return pool


def describe(pool: Pool, sources: Sequence[Any], options: DataOptions) -> DataSource:
    paths = [os.path.abspath(path) for path in paths_among(sources)]
    schema = pool.schema.to_json()
    return DataSource(pool.fingerprint, pool.rows, pool.columns, paths, str(pool.path), options.to_json(), schema)


def find_pool(job: Job, run: Run, moved: Sequence[Any]) -> Pool:
    """The run's own pool, from where its data was or has `moved`. The run remembers the place."""
    files, options = job.files, DataOptions.from_json(run.data.options)
    sources = moved or data_files(files, run)
    if not moved and (lost := [path for path in sources if not path.exists()]):
        raise InputError(f"the data of {files.run} is no longer at {lost[0]}. If it has moved, add --data PATH.")
    if sources:
        pool = open_pool(job, sources, options, run)
    elif (copy := files.cache.absolute() / Path(run.data.pool).name).exists():
        pool = Pool(copy)
    else:
        raise InputError(
            f"the data of {files.run} came from Python and is no longer in {files.cache}; pass data= again"
        )
    if not is_same_data(run, pool):
        name = ", ".join(map(str, paths_among(sources))) or "the data"
        raise InputError(
            f"{name} has changed, or is not the data that {files.run} was started on. Point to the original with "
            f"--data, or carry the labels to a new run: autodal run DATA -o NEW.h5 --labels {files.run}"
        )
    run.data = describe(pool, sources, options)
    return pool


def is_same_data(run: Run, pool: Pool) -> bool:
    return (pool.fingerprint, pool.label_fingerprint) == (run.data.fingerprint, Plan.of(run).label_fingerprint)


def data_files(files: RunFiles, run: Run) -> list[Path]:
    """Where the data is now. A folder that was copied or moved whole has it in the same place beside the run file."""
    folder, found = Plan.of(run).folder, []
    for path in map(Path, run.data.paths):
        beside = Path(os.path.abspath(files.run.parent / os.path.relpath(path, folder or ".")))
        found.append(beside if beside.exists() and (path.is_relative_to(folder) or not path.exists()) else path)
    return found


@contextmanager
def before_first_save(files: RunFiles) -> Iterator[None]:
    """Until there is a run file, a refusal leaves no cache behind, and a stop leaves nothing to resume."""
    try:
        yield
    except InputError:
        if not files.run.exists():
            discard_other_imports(files, None)
            with suppress(OSError):
                files.cache.rmdir()
        raise
    except Stopped as stop:
        raise Stopped(f"{stop} while reading the data. Repeat the command to go on.") from None


def discard_other_imports(files: RunFiles, pool: Pool | None) -> None:
    for path in files.cache.glob("pool-" + "[0-9a-f]" * 16 + ".*"):
        if pool is None or path.stem != pool.path.stem:
            with suppress(OSError):
                path.unlink()


def _stamp(path: Path) -> bytes:
    """Unlike the time of last writing, the time of last change cannot be set back by a copy."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return repr((os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode()
