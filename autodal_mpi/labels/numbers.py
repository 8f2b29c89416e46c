"""Which number an answer means, in a run whose outcomes are numbers."""

import math
import re
from collections.abc import Sequence

import numpy as np

from autodal_mpi.ingest import cells
from autodal_mpi.labels.lines import Line
from autodal_mpi.storage.run import Questions, Run
from autodal_mpi.storage.spellings import is_missing, list_items, tidy
from autodal_mpi.storage.text import as_text, quoted

LARGEST = 1e100  # squares of sums of these stay finite
_DIGITS = re.compile(r"[-+−]?[\d.,'’ \u00a0\u202f]+([ed][-+]?\d+)?", re.I)  # Fortran writes 1.5D+03


def read_numbers(run: Run, lines: Sequence[Line], exact: bool) -> tuple[list[str | None], list[str]]:
    """Each line's number in its shortest spelling, or None if the row stays open; and the lines at fault.

    `exact`: the lines come from a program or the page, where a point is always the decimal mark.
    """
    written = [_unwrapped(line.label) for line in lines]
    decimal = cells.decimal_mark(written) or (None if exact else run.data.schema.get("decimal"))
    unknown = run.data.schema.get("options", {}).get("unknown") or ()
    blanks = {cells.number_in(mark, None) for mark in unknown}
    numbers: list[str | None] = []
    problems = []
    for line, cell in zip(lines, written, strict=True):
        numbers.append(None)
        if is_missing(cell) or cell in unknown or cell.casefold() in ("none", "-nan"):
            continue
        marks = [decimal] if cells.needs_decimal_mark(cell) else [decimal, ".", ","] * bool(_DIGITS.fullmatch(cell))
        readings = (cells.number_in(cell.lower().replace("d", "e"), mark) for mark in marks)
        number = next((each for each in readings if each is not None), None)
        if cells.needs_decimal_mark(cell) and (number is None or (decimal == "," and "." in cell)):
            problems.append(f"{line.place}: {quoted(cell)} could have a decimal mark or a thousands separator")
        elif number is None or not abs(number) <= LARGEST:
            problems.append(f"{line.place}: {quoted(cell)} is no finite number. Write it with no unit, or write skip.")
        elif number not in blanks:
            numbers[-1] = as_text(np.array([number + 0.0]))[0]
    return numbers, problems


def shown_guesses(run: Run, questions: Questions) -> list[str]:
    """A number is given to a hundredth of its deviation, and to at least four digits."""
    if not run.numeric:
        return list(questions.guess)
    return list(map(_rounded, questions.guess, questions.confidence.tolist()))


def _rounded(guess: str, deviation: float) -> str:
    if not guess or not deviation > 0 or not float(guess):
        return guess
    digits = math.ceil(math.log10(abs(float(guess)) / deviation)) + 3
    return as_text(np.array([float(f"{float(guess):.{min(max(digits, 4), 17)}g}")]))[0]


def _unwrapped(cell: str) -> str:
    items = list_items(tidy(cell)) or []
    return items[0] if len(items) == 1 else tidy(cell)
