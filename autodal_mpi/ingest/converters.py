"""One column of a table: deciding what it holds, and turning its cells into numbers."""

import copy
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, cells, dates, units
from autodal_mpi.ingest.words import Words
from autodal_mpi.storage.schema import CATEGORY, DATE, KEPT, NUMBER, TEXT, UNUSED, WIDE, Column
from autodal_mpi.storage.text import quoted

_SAMPLE = 2_000
_CODES, _REPEATS = 25, 5  # so many different cells, each word this common, are categories: 2, 4, more; 22, X, Y


@dataclass
class Notation:
    """How a file writes its cells."""

    decimal: str | None = None
    dates: str | None = None  # the order that another column shows
    missing: tuple[str, ...] = ()


def kind_of(counts: Mapping[str, int]) -> tuple[str | None, str | None]:
    """What a column with these cells holds, and in which unit. Stray words among numbers are errors, not text."""
    present = {cell: count for cell, count in counts.items() if cells.folded(cell) not in cells.NO_NUMBER}
    if not present:
        return None, None
    if _are_numbered_categories(present):
        return CATEGORY, None
    for kind, fits in ((NUMBER, cells.is_number), (DATE, dates.is_date)):
        fitting = [count for cell, count in present.items() if fits(cells.folded(cell))]
        if 2 * sum(fitting) >= sum(present.values()) or len(fitting) > max(4, len(present) / 2):
            return kind, units.unit_of(present) if kind == NUMBER and len(fitting) < len(present) else None
    unit = units.unit_of(present)
    return NUMBER if unit else CATEGORY, unit


def _are_numbered_categories(counts: Mapping[str, int]) -> bool:
    if len(counts) > _CODES or sum(counts.values()) < 2 * _REPEATS * len(counts):
        return False
    words = [cell for cell in counts if not cells.is_number(cell)]
    numbered = 0 < len(words) < len(counts) and not units.unit_of(counts)
    return numbered and all(counts[word] >= _REPEATS and re.fullmatch(r" *[\w<>][\w +]*", word) for word in words)


class Converter:
    """Takes a column block by block. `kind` is NUMBER, DATE, CATEGORY or TEXT, or None until a cell shows it."""

    def __init__(self, column: Column, place: Callable[[int], str], chosen: bool = False, words: bool = False) -> None:
        """A column that the user has `chosen` is never set aside. It holds `words`, however its cells look."""
        self.column, self.chosen, self._declared, self._place = column, chosen, words, place
        self.kind: str | None = CATEGORY if words else None
        self.words = Words(column, endless=False)
        self.plain = True  # a parser that reads the cells as numbers loses nothing of them
        self.clock: np.ndarray | None = None  # the last dates, on their own clocks
        self._century: dates.Century | None = dates.Century()
        self._currency: str | None = ""  # the first sign met; None where any will do
        self._cycles = dates.Cycles()
        self._timestamps = dates.is_time_name(column.name)  # its numbers may be seconds since 1970

    @classmethod
    def following(cls, column: Column, place: Callable[[int], str]) -> "Converter":
        """For a column whose kind is settled."""
        converter = cls(column, place, chosen=True)
        converter.kind = CATEGORY if column.kind == WIDE else column.kind
        converter.words, converter._century, converter._currency = Words(column, endless=True), None, None
        converter._timestamps = bool(column.cycles)
        return converter

    def decisions(self) -> tuple:
        """All that the converting of a block depends on."""
        years = self._century and self._century.span
        notation = years, self._currency, self.column.unit, self.column.dates
        return self.kind, self.plain, self.words.full, self._timestamps, *notation

    def blank_copy(self, place: Callable[[int], str]) -> "Converter":
        """A converter with the same decisions, for a block that is read out of turn."""
        other = copy.copy(self)
        other.column, other._place, other.clock = replace(self.column), place, None
        other.words = self.words.blank_copy(other.column)
        other._century, other._cycles = copy.copy(self._century), copy.copy(self._cycles)
        return other

    def tally(self) -> Words | dates.Cycles | None:
        """What a blank copy has learnt that is no decision."""
        if self.kind == CATEGORY and not self.words.full:
            return self.words
        return None if self.clock is None else self._cycles

    def absorb(self, tally: Words | dates.Cycles, first_row: int) -> np.ndarray | None:
        """Take in a copy's tally. For words, returns our code for each of its codes."""
        if isinstance(tally, Words):
            return self.words.absorb(tally, first_row)
        self._cycles.extend(tally)
        return None

    def convert(self, data: pa.Array, first_row: int, notation: Notation) -> pa.Array:
        """Numbers, seconds, a code for each category, or the length of free text. A missing cell is null or NaN."""
        if self.kind is None and self.column.kept and _are_codes(data):
            self.kind, self._declared = CATEGORY, True
        if self.kind not in (None, NUMBER):
            data = arrow.as_strings(data)
        if self.kind == TEXT or self.words.full:
            lengths = arrow.packed(data).lengths
            return arrow.from_numbers(np.where(lengths, lengths, np.nan))
        if not arrow.is_numeric(data):
            data = arrow.without(data, notation.missing) if notation.missing else data
            self.plain = self.plain and self.kind in (None, NUMBER) and _are_plain(data[:_SAMPLE], notation.decimal)
        values = self._quickly(data, notation.decimal)
        if values is None:
            values = self._cell_by_cell(arrow.as_strings(data), first_row, notation)
        if self.kind in (None, NUMBER) and notation.missing:
            values = arrow.from_numbers(cells.blanked(arrow.matrix([values])[:, 0], notation.missing, notation.decimal))
        if self.kind == NUMBER and self._timestamps:
            self.clock = dates.unix_seconds(arrow.matrix([values])[:, 0].astype(float))
        if self.clock is not None:
            self._cycles.add(self.clock)
        if self.kind == NUMBER and not (self.column.cycles or self._cycles.are_timestamps()):
            self._timestamps, self.clock = False, None
        return values

    def finish(self) -> None:
        """Decide what becomes of the column, now that all of it has been seen."""
        if self.column.kind == UNUSED:
            return
        if self.kind == DATE:
            self.column.kind, self.column.cycles = DATE, self._cycles.found()
        elif self.kind == CATEGORY:
            self.words.decide(self.chosen, self._declared and not self.chosen)
            if not (self.chosen or self._declared):
                self._refuse_hidden_numbers()
        elif self.kind == NUMBER:
            self.column.kept, self.column.cycles = False, self._cycles.found() if self._timestamps else ()

    def _quickly(self, data: pa.Array, decimal: str | None) -> pa.Array | None:
        """The column's values, if Arrow can make them."""
        if self.column.unit in units.MULTIPLIERS and not arrow.is_numeric(data):
            return None
        if self.kind in (None, NUMBER) and (numbers := arrow.as_floats(data, decimal, cells.NULLS)) is not None:
            if self.kind or not np.isnan(arrow.matrix([numbers])).all():
                self.kind = NUMBER
            return numbers
        if self.kind == DATE:
            with suppress(pa.ArrowInvalid):
                self.clock = arrow.matrix([data.cast(pa.timestamp("us")).cast(pa.int64())])[:, 0] / 1e6
                return arrow.from_numbers(self.clock)
        return None

    def _cell_by_cell(self, data: pa.Array, first_row: int, notation: Notation) -> pa.Array:
        column, (spellings, indices) = self.column, arrow.distinct(data)
        counts = np.bincount(indices).tolist()
        if self.kind is None:
            self.kind, column.unit = kind_of(dict(zip(spellings[:_SAMPLE], counts, strict=False)))
        values: list
        if self.kind == NUMBER:
            values = [units.number_with_unit(spelling, notation.decimal, column.unit) for spelling in spellings]
            if self._currency is not None:
                signs = list(map(cells.currency_sign, spellings))
                self._currency = self._currency or next(filter(None, signs), "")
                values = [
                    value if sign in ("", self._currency) else None for value, sign in zip(values, signs, strict=True)
                ]
        elif self.kind == DATE:
            column.dates = column.dates or dates.date_order(spellings) or notation.dates
            if self._century:
                self._century.add(spellings)
                column.first_year = self._century.first_year
            values = [dates.seconds_in(spelling, column.dates, column.first_year) for spelling in spellings]
        else:
            rows = first_row + np.unique(indices, return_index=True)[1]
            values = list(map(self.words.code, spellings, counts, rows.tolist()))
        if None in values:
            index = values.index(None)
            row = first_row + int(np.argmax(indices == index))
            raise self._stray(spellings[index], row, self.kind, notation.decimal)
        converted = np.array(values, np.float32 if self.kind == CATEGORY else float)[indices]
        if self.kind == DATE:
            converted, self.clock = converted.T
        return arrow.from_numbers(converted)

    def _refuse_hidden_numbers(self) -> None:
        """Measurements must not pass for words, as when a word comes before the numbers."""
        words, name = self.words, quoted(self.column.name)
        kind, unit = kind_of(dict(words.counts.most_common(_SAMPLE)))
        if kind in (NUMBER, DATE) and not unit:
            word = next((cell for cell in words.counts if kind_of({cell: 1})[0] != kind), next(iter(words.counts)))
            raise self._stray(word, words.first_rows[word], kind, None)
        compound = [cell for cell in words.sample if units.is_compound(cell)]
        if self.column.kind in (KEPT, WIDE) and (unit or len(compound) > 0.9 * len(words.sample)):
            cell = (compound or words.sample)[0]
            raise InputError(
                f"{self._place(words.first_rows[cells.whole_number(cells.folded(cell))])}, column {name}: "
                f"{quoted(cell)} is not one number, and the column holds measurements. Give each number a column of "
                f"its own. If the column holds categories, pass --text {name}; to carry it along unused, --keep {name}."
            )

    def _stray(self, cell: str, row: int, kind: str | None, decimal: str | None) -> InputError:
        name, (number, unit) = quoted(self.column.name), units.split_unit(cell)
        problem = (
            f"is not a {kind}, and the column holds {kind}s. Correct the cell, or name it in --missing. "
            f"If the column holds categories, pass --text {name}; to carry it along unused, --keep {name}."
        )
        own = self.column.unit
        if self._currency and cells.currency_sign(cell) not in ("", self._currency):
            own, unit = self._currency, cells.currency_sign(cell)
        if kind == NUMBER and own and own != unit and (unit or own in units.MULTIPLIERS) and cells.is_number(number):
            problem = (
                f"is not in {quoted(own)}, as the column's other numbers are. Use one unit throughout. "
                f"If the column holds categories, pass --text {name}."
            )
        elif kind == NUMBER and cells.is_number(number if own else cell):
            problem = f"does not have the file's decimal mark, {decimal!r}" if decimal else "has an unclear comma"
            problem += ". Use one mark throughout, and name it with --decimal . or --decimal ,"
        elif kind == DATE and any(dates.seconds_in(cell, order) for order in ("dmy", "mdy")):
            problem = "could have the day or the month first. Use one order, and pass --dates dmy or --dates mdy."
        return InputError(f"{self._place(row)}, column {name}: {quoted(cell.strip())} {problem}")


def _are_plain(data: pa.Array, decimal: str | None) -> bool:
    """Whether these are bare numbers, with no leading zero and no more digits before the mark than float32 holds."""

    def all_match(pattern: str) -> bool:
        return pc.all(pc.match_substring_regex(data, f"^ *({pattern}) *$", ignore_case=True)).as_py() is not False

    number = rf"-?(0|[1-9]\d{{0,6}})?([{decimal or '.'}]\d*)?(e[-+]?\d+)?"
    # Long whole numbers may be postcodes, whose leading zeros come later in a sorted file.
    return all_match("|".join([number, *map(re.escape, cells.NO_NUMBER)])) and not all_match(r"\d{5,}")


def _are_codes(data: pa.Array) -> bool:
    """Whether a column that is named like an id has cells, and they are not fractions, as a current I_d has."""
    sample = [cells.whole_number(cells.folded(cell)) for cell in arrow.as_strings(data[:_SAMPLE]).to_pylist()]
    present = [cell for cell in sample if cell not in cells.MISSING]
    fractions = [cell for cell in present if re.fullmatch(r"-\d*[.,]\d+|0?[.,]\d+|\d+[.,]\d{4,}", cell)]
    return bool(present) and not (fractions and all(map(cells.is_number, present)))
