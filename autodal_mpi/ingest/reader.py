"""What the readers of arrays and of tables have in common."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.cells import whole_number
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.storage.digests import hashes
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import KEPT, UNUSED, Column, Schema
from autodal_mpi.storage.text import Text, listed, quoted

BLOCK_CELLS = 1 << 22
_LABEL_LIKE = {"labels", "class", "classes", "classlabel", "target", "targets"}


class Purpose(Enum):
    """Why data is read. All but the first follow the schema of an earlier import."""

    IMPORT = "import"
    IMPORT_AGAIN = "import again"
    PREDICT = "predict"
    SCORE = "score"

    @property
    def new_rows(self) -> bool:
        return self in (Purpose.PREDICT, Purpose.SCORE)

    @property
    def keep_option(self) -> str:
        """The option that names the columns to carry along."""
        return "--by" if self is Purpose.SCORE else "--keep"


@dataclass
class Block:
    values: np.ndarray  # one column for each of the reader's inputs; NaN is missing, and a category is a code
    labels: tuple[list[str], np.ndarray] | None = None  # the spellings, and each row's position among them
    ids: Text | None = None
    carried: dict[str, Text | np.ndarray] = field(default_factory=dict)  # by column name, as the input had them
    shown: np.ndarray | None = None
    outcomes: np.ndarray | None = None  # in place of labels, if the task is "number"
    groups: np.ndarray | None = None
    sparse: Text | None = None  # each row's non-zeros, as the pool stores them
    clocks: dict[str, np.ndarray] = field(default_factory=dict)  # for each column of dates, seconds in local time
    written: tuple[list[str], Text] | None = None  # columns of numbers, and each row's cells in them as one line
    share: float = 0.0  # of the whole input, for the progress bar


class DataReader:
    """Streams the user's files. Given the schema of an earlier import, it reads the columns that this learnt from."""

    schema: Schema
    inputs: list[Column]  # the columns that may become features

    def __init__(self, purpose: Purpose) -> None:
        self.purpose, self.rows = purpose, 0
        self._marks: list[tuple[int, str, int]] = []  # a row, its file and its number there; later rows count on

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def watch(self, values: np.ndarray, labelled: np.ndarray) -> None:
        """Hear which rows of a block turned out to have a label."""

    def finish(self, ranges: Ranges) -> None:
        """Decide what becomes of each column, now that all of it has been seen."""
        shaped = self.schema.shape and (ranges.missing < ranges.rows).any()  # then every position must stay
        for position, column in enumerate(self.inputs):
            column.missing = int(ranges.missing[position])
            if column.missing == ranges.rows and not shaped:
                column.kind, column.note = UNUSED, "empty"

    def recode(self, values: np.ndarray) -> np.ndarray:
        """Turn values of the `inputs` into what `Schema.encode` takes."""
        positions = self.positions(self.schema.learnt + self.schema.wide)
        return values if positions == list(range(values.shape[1])) else values.take(positions, 1)

    def positions(self, columns: list[Column]) -> list[int]:
        positions = {column.name: position for position, column in enumerate(self.inputs)}
        return [positions[column.name] for column in columns]

    def group_keys(self, spellings: list[str], indices: np.ndarray) -> np.ndarray:
        """A hash of each group's name, for the rows last counted."""
        names = [whole_number(spelling.strip()) for spelling in spellings]
        if "" in names:
            row = self.rows - len(indices) + int(np.argmax(indices == names.index("")))
            raise InputError(f"{self.place(row)}, column {self.schema.group!r}: the group is missing")
        return hashes(names).view(np.int64)[indices]

    def count(self, file: str, numbers: np.ndarray) -> None:
        """Note the numbers by which `file` knows the next rows."""
        for index in [0, *(np.flatnonzero(np.diff(numbers) != 1) + 1).tolist()]:
            self._marks.append((self.rows + index, file, int(numbers[index])))
        self.rows += len(numbers)

    def place(self, row: int) -> str:
        first, file, number = self._marks[bisect_right(self._marks, row, key=lambda mark: mark[0]) - 1]
        return f"{file} {number + row - first}"

    def cell(self, row: int, position: int) -> str:
        return f"{self.place(row)}, column {quoted(self.inputs[position].name)}"


def name_key(name: str) -> str:
    """Names are matched regardless of letter case, spaces, underscores and the apostrophe that marks text."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold()).lstrip("'")


class Names:
    """The columns or datasets of one file."""

    def __init__(self, names: Iterable[str], file: str, noun: str = "column") -> None:
        self.all, self._file, self._noun = list(names), file, noun
        self._by_key: dict[str, list[str]] = {}
        for name in self.all:
            self._by_key.setdefault(name_key(name), []).append(name)

    def get(self, *wanted: str) -> str | None:
        """The first of these names that is there, in the file's own spelling."""
        for name in wanted:
            matches = self._by_key.get(name_key(name), [])
            if name in matches or len(matches) == 1:
                return name if name in matches else matches[0]
            if matches:
                raise InputError(f"{self._file}: {quoted(name)} could be any of the {self._noun}s {listed(matches)}")
        return None

    def require(self, name: str, reason: str) -> str:
        if found := self.get(name):
            return found
        raise InputError(
            f"{self._file} has no {self._noun} {quoted(name)} ({reason}). Its {self._noun}s are {listed(self.all, 40)}."
        )

    def select(self, wanted: Sequence[str], option: str) -> list[str]:
        """Look up names, where FIRST:LAST stands for both and all between."""
        names = []
        for name in wanted:
            if ":" in name and not self.get(name):
                ends = [self.all.index(self.require(end, f"named by {option}")) for end in name.split(":", 1)]
                names += self.all[min(ends) : max(ends) + 1]
            else:
                names.append(self.require(name, f"named by {option}"))
        return list(dict.fromkeys(names))

    def label(self, options: DataOptions, *defaults: str) -> str | None:
        if options.label is not None:
            return self.require(options.label, "named by --label") if options.label else None
        if label := self.get(*defaults):
            return label
        named = {name_key(name) for name in (*options.features, *options.keep)}
        for name in self.all:
            if name_key(name) in _LABEL_LIKE - named:
                raise InputError(
                    f"{self._file} has no {self._noun} {defaults[0]!r}. Pass --label={quoted(name)} if that holds "
                    "the classes, or --label='' if nothing does."
                )
        return None


def label_of_new_rows(names: Names, options: DataOptions, usual: str | None) -> str:
    if options.label:
        return names.require(options.label, "named by --label")
    return names.get(*filter(None, [usual, "label"])) or names.require(usual or "label", "the true labels; see --label")


def without_lost_columns(schema: Schema, names: Names) -> Schema:
    """A copy of the schema for importing again. Columns that were only carried along may since have been deleted."""
    lost = {column.name for column in schema.columns if column.kind == KEPT and not names.get(column.name)}
    columns = [replace(column, kind=UNUSED) if column.name in lost else column for column in schema.columns]
    return replace(schema, columns=columns, notes=[*schema.notes])


def check_roles(
    label: str | None,
    id: str | None,
    features: Sequence[str],
    keep: Sequence[str],
    shown: Sequence[str],
    group: str | None,
) -> None:
    """Refuse to give one column two jobs. Above all, labels must not reach the learner as features."""
    jobs = {"the label": [label], "--id": [id], "--features": features, "--group": [group], "--keep": keep}
    if label in shown:
        raise InputError(f"{label!r} cannot serve as both the label and --show")
    seen: dict[str, str] = {}
    for job, names in jobs.items():
        for name in filter(None, names):
            if seen.setdefault(name, job) != job and not (job == "--keep" and seen[name] in ("--id", "--group")):
                raise InputError(f"{quoted(name)} cannot serve as both {seen[name]} and {job}")
