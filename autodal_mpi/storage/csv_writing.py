"""CSV for spreadsheets: no cell becomes a formula, and every cell reads back as it was."""

import re
from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np

Cells = Sequence[str] | np.ndarray

# A leading apostrophe marks a cell as text. One that is already there gets another, so that it can be undone.
FORMULA = re.compile(r"'*(?![-+]\d*[.,]?\d+([eE][-+]?\d+)?\Z)\s*([-=+@].|=|@|[\t\r])", re.S)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_NEEDS_CARE = "\"',;\t\r\n-=+@"


def escaped(cell: str) -> str:
    return "'" + cell if FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_csv(stream: IO[str], header: Sequence[str], blocks: Iterable[Sequence[Cells]], guarded: bool = True) -> None:
    """Write blocks of columns. A name that repeats an earlier one, in any letter case, gets a suffix.

    Only for a program may cells go without their guard against formulas.
    """
    stream.write(",".join(_text_fields(_distinct(header), guarded)) + "\n")
    for columns in blocks:
        formats, fields = zip(*(_fields(cells, guarded) for cells in columns), strict=True)
        stream.write("".join(map((",".join(formats) + "\n").__mod__, zip(*fields, strict=True))))


def _fields(cells: Cells, guarded: bool) -> tuple[str, Sequence]:
    if not isinstance(cells, np.ndarray):
        return "%s", _text_fields(cells, guarded)
    if cells.dtype.kind not in "biuf":
        return "%s", _text_fields(cells.tolist(), guarded)
    form = "%.6g" if cells.dtype == np.float32 else "%s"
    if cells.dtype.kind == "f" and np.isnan(cells).any():
        return "%s", ["" if number != number else form % number for number in cells.tolist()]
    return form, cells.tolist()


def _text_fields(cells: Sequence[str], guarded: bool) -> Sequence[str]:
    everything = "".join(cells)
    if not any(character in everything for character in _NEEDS_CARE):
        return cells
    fields = {cell: _field(escaped(cell) if guarded else cell) for cell in set(cells)}
    return [fields[cell] for cell in cells]


def _field(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _distinct(header: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for name in header:
        while name.casefold() in names:
            name += "_data"
        names[name.casefold()] = name
    return list(names.values())
