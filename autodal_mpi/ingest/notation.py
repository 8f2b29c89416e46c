"""Telling a file's decimal mark and order of dates from its cells."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import cells, dates, units
from autodal_mpi.ingest.converters import Converter, Notation
from autodal_mpi.ingest.table import OpenTable
from autodal_mpi.storage.schema import DATE, NUMBER
from autodal_mpi.storage.text import quoted

_SAMPLE_CELLS = 50_000


def learn_notation(
    notation: Notation,
    texts: Mapping[str, pa.Array],
    converters: Mapping[str, Converter],
    table: OpenTable,
    known_mark: str | None,
    place: Callable[[int], str],
) -> None:
    """Fill in what a block's `texts` show. Where they leave the mark open, it is the `known_mark` of the pool."""

    def sample_of(kind: str) -> dict[str, list[str]]:
        names = [name for name, item in converters.items() if item.kind in (None, kind) and name in texts]
        return {name: texts[name][: 1 + _SAMPLE_CELLS // len(names)].to_pylist() for name in names}

    if not notation.decimal:
        sample = {name: _without_units(column) for name, column in sample_of(NUMBER).items()}
        notation.decimal = _decimal_mark(sample, table, None if table.machine_numbers else known_mark, place)
    if not notation.dates and any(item.kind is None for item in converters.values()):
        dated = (column for column in sample_of(DATE).values() if dates.is_date(cells.folded(_first_filled(column))))
        orders = set(map(dates.date_order, dated)) - {None}
        notation.dates = orders.pop() if len(orders) == 1 else None


def _first_filled(column: list[str]) -> str:
    return next((cell for cell in column if cells.folded(cell) not in cells.NO_NUMBER), "")


def _without_units(column: list[str]) -> list[str]:
    return [units.split_unit(cell)[0] for cell in column] if units.split_unit(_first_filled(column))[1] else column


def _decimal_mark(
    sample: dict[str, list[str]], table: OpenTable, known_mark: str | None, place: Callable[[int], str]
) -> str | None:
    mark = cells.decimal_mark(cell for row in zip(*sample.values(), strict=True) for cell in row if cell)
    if known_mark and mark in (None, known_mark):
        return known_mark
    for name, column in sample.items() if mark == (None if table.european else ",") else ():
        for row, cell in enumerate(column):
            if cells.needs_decimal_mark(cell) and (not mark or "." in cell):
                raise InputError(
                    f"{place(row)}, column {quoted(name)}: {quoted(cell)} could have a decimal mark or a "
                    "thousands separator. Name the file's decimal mark with --decimal . or --decimal ,"
                )
    return mark
