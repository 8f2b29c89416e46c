"""An oracle's output may have cost much, so it is kept: further columns in the run, refused answers in a file."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.lines import cell_text
from autodal_mpi.oracles.runner import OUTPUT, new_folder
from autodal_mpi.storage.run import Outputs, Run


def record_outputs(run: Run, columns: Mapping[int, Mapping[str, str]]) -> None:
    """`columns` holds each row's cells by name. They are kept in order of rows, however they arrived."""
    if cells := [(row, *cell) for row, own in columns.items() for cell in own.items()]:
        rows, names, texts = zip(*cells, strict=True)
        outputs = run.outputs[~np.isin(run.outputs.row, rows)] + Outputs.of(rows, name=names, text=texts)
        run.outputs = outputs[np.argsort(outputs.row, kind="stable")]


def keep_refused(error: InputError, answers: Mapping, run: Run, run_path: Path) -> InputError:
    """Write `answers`, by id, beside the run file. Returns the error to raise."""
    path = new_folder(run_path.with_suffix(".oracle") / f"round-{run.pending.round.max()}") / OUTPUT
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *(map(cell_text, pair) for pair in answers.items())])
    return stopped_by(error, path)


def stopped_by(error: InputError, output: Path) -> InputError:
    return InputError(f"{error}\nThe run has stopped. The oracle's output is kept in {output}, which `answer` takes.")
