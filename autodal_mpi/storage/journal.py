"""Answers given while another job owns the run file: one small file each, in a folder beside it.

Loading a run takes them in. The run's owner deletes them once it has saved them in the run file.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from autodal_mpi.errors import InputError
from autodal_mpi.storage.answered import Answered
from autodal_mpi.storage.atomic import replacing, write_failure
from autodal_mpi.storage.run import Readings, Rows, Run


def folder_of(run_path: str | Path) -> Path:
    return Path(os.path.realpath(run_path)).with_suffix(".journal")


def append(run_path: str | Path, run: Run, answered: Answered) -> None:
    """When this returns, the answers are on disk."""
    rows = {name: values for name, values in vars(answered.rows).items() if name != "feature_source"}
    fields = vars(answered) | {"rows": rows | {"features": answered.rows.features}, "readings": vars(answered.readings)}
    folder = folder_of(run_path)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise write_failure(folder, error) from error
    with replacing(folder / f"{_prefix(run)}{time.time_ns()}-{os.urandom(4).hex()}.json") as temporary:
        temporary.write_text(json.dumps(fields, default=lambda array: array.tolist()))


def catch_up(run_path: str | Path, run: Run) -> bool:
    """Apply the entries that the run does not hold yet. Returns whether there were any."""
    paths = sorted(folder_of(run_path).glob(f"{_prefix(run)}*.json"))
    new = [path for path in paths if path.name not in run.journalled]
    for path in new:
        try:
            fields = json.loads(path.read_bytes())
            tables = {"rows": Rows.of(**fields["rows"]), "readings": Readings.of(**fields["readings"])}
            answered = Answered(**fields | tables)
        except FileNotFoundError:  # the owner has saved it since
            continue
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read the answers in {path} ({error}). Move it away to go on without.") from error
        answered.apply(run)
    run.journalled = [path.name for path in paths]
    return bool(new)


def forget(run_path: str | Path, run: Run) -> None:
    """Delete the entries of a run that has just been saved."""
    for name in run.journalled:
        with suppress(OSError):
            (folder_of(run_path) / name).unlink()


def _prefix(run: Run) -> str:
    """Keeps the entries from a later run of the same name."""
    return f"{run.created:.6f}-"
