"""Columns whose cells are lists, in Parquet and data frames or written out as text.

Lists of numbers, such as embeddings, become one column for each position. Lists of words become text.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, cells, grid
from autodal_mpi.ingest.reader import name_key
from autodal_mpi.ingest.table import Hints, OpenTable, TablePart
from autodal_mpi.storage import limits
from autodal_mpi.storage.text import quoted

_SAMPLE = 200
_BETWEEN = r"(np\.\w+|array|tensor|POINT|[\[\](){},;|\s])+"
_ONE_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.I)
_NUMBERS = re.compile(rf"({_ONE_NUMBER.pattern})( ({_ONE_NUMBER.pattern}|\.\.\.))+", re.I)  # NumPy prints ... too
_BRACKETED = re.compile(r"(array|tensor|POINT ?)?[\[({].*[\])}]", re.S)


def spread_lists(table: OpenTable, label: str, whole: set[str]) -> OpenTable:
    """The table without lists. Text in the columns `whole` stays text; these and `label` are name keys."""
    hints = Hints()
    parts = (part for part in table.parts(hints) if len(part.numbers))
    head = [part for part in [next(parts, None)] if part]
    shapes: dict[str, tuple[int, ...]] = {}
    first = dict(zip(table.columns, head[0].columns if head else (), strict=False))
    for name, column in first.items():
        stays = name_key(name) == label or (name_key(name) in whole and not arrow.is_list(column.type))
        if not stays and (shape := _shape_of(column)):
            limits.check_columns(math.prod(shape), table.file)
            shapes[name] = shape
    vectors = {name: [f"{name}{index}" for index in range(math.prod(shape))] for name, shape in shapes.items()}

    spread = partial(_spread, table, vectors, label)

    def spread_parts(outer: Hints) -> Iterator[TablePart]:
        for part in chain([head.pop()] if head else [], parts):
            yield spread(part)
            hints.numeric, hints.decimal = outer.numeric, outer.decimal

    names = grid.column_names([made for name in table.columns for made in vectors.get(name, [name])], table.file)
    cells = {
        name: column[:_SAMPLE] for name, column in first.items() if not (name in shapes or arrow.is_list(column.type))
    }
    return replace(table, head=cells, columns=names, parts=spread_parts, vectors=vectors, shapes=shapes, spread=spread)


def _spread(table: OpenTable, vectors: dict[str, list[str]], label: str, part: TablePart) -> TablePart:
    def where(name: str, row: int) -> str:
        return f"{table.file}, {table.unit} {part.numbers[row]}, column {quoted(name)}"

    columns: list[pa.Array] = []
    for name, column in zip(table.columns, part.columns, strict=True) if len(part.numbers) else ():
        if name in vectors:
            columns += map(arrow.from_numbers, _numbers(column, len(vectors[name]), partial(where, name)).T)
        elif arrow.is_list(column.type):
            columns.append(_only_labels(column, partial(where, name)) if name_key(name) == label else _joined(column))
        else:
            columns.append(column)
    return replace(part, columns=columns)


def _shape_of(column: pa.Array) -> tuple[int, ...] | None:
    """Of a cell, if the column holds lists of numbers."""
    if pa.types.is_large_string(column.type) or pa.types.is_string(column.type):
        return _written_shape(column)
    shape = []
    while arrow.is_list(column.type):
        shape.append(pc.max(pc.list_value_length(column)).as_py() or 0)
        column = column.flatten()
    return tuple(shape) if shape and all(shape) and arrow.is_numeric(column) else None


def _written_shape(column: pa.Array) -> tuple[int] | None:
    lengths, fractions = set(), False
    for scalar in column[:_SAMPLE]:
        if cells.folded(cell := (scalar.as_py() or "").strip()) in cells.NO_NUMBER:
            continue
        numbers = re.sub(_BETWEEN, " ", cell).strip()
        bare = numbers.count(".") > 1  # without brackets, 1 200 300 may be one number
        if not ((_BRACKETED.fullmatch(cell) or bare) and _NUMBERS.fullmatch(numbers)) or cells.is_number(cell):
            return None
        lengths.add(numbers.count(" ") + 1)
        fractions |= "." in numbers
    return (max(lengths),) if len(lengths) == 1 or fractions else None  # unequal lists of whole numbers are tags


def _numbers(column: pa.Array, width: int, where: Callable[[int], str]) -> np.ndarray:
    """A row of numbers for each cell, all NaN for a missing one."""
    if not arrow.is_list(column.type):
        text = arrow.without(arrow.as_strings(column), cells.NO_NUMBER)
        column = pc.ascii_split_whitespace(pc.utf8_trim_whitespace(pc.replace_substring_regex(text, _BETWEEN, " ")))
    rows, items, present = np.arange(len(column)), column, np.ones(len(column), bool)
    while arrow.is_list(items.type):
        lengths = arrow.matrix([pc.list_value_length(items)])[:, 0]
        present = ~np.isnan(lengths) if items is column else present
        rows, items = np.repeat(rows, np.nan_to_num(lengths).astype(int)), items.flatten()
    problem = f"the list must hold {width} numbers, as others in the column do"
    wrong = np.flatnonzero(present & (np.bincount(rows, minlength=len(column)) != width))
    numbers = arrow.as_floats(items, ".", ())
    if numbers is None:
        index, item = next((i, item) for i, item in enumerate(items.to_pylist()) if not _ONE_NUMBER.fullmatch(item))
        problem, wrong = f"the list holds {quoted(item)}, which is not a number", rows[[index]]
    if len(wrong):
        raise InputError(f"{where(wrong[0])}: {problem}. To carry the column along unused, name it in --keep.")
    values = arrow.matrix([numbers]).reshape(-1, width) if present.any() else np.empty((0, width))
    if present.all():
        return values
    padded = np.full((len(column), width), np.nan)
    padded[present] = values
    return padded


def _only_labels(column: pa.Array, where: Callable[[int], str]) -> pa.Array:
    several = np.flatnonzero(arrow.matrix([pc.list_value_length(column)]) > 1)
    if len(several):
        raise InputError(
            f"{where(several[0])}: {quoted(str(column[int(several[0])].as_py()))} holds several labels, and a row "
            "has one class. Keep one label in each cell, or make one run for each label, with yes and no as classes."
        )
    return _joined(column)


def _joined(column: pa.Array) -> pa.Array:
    return pc.binary_join(column.cast(pa.large_list(pa.large_string())), arrow.from_cells([", "])[0])
