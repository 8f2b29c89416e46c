"""What the readers of arrays and of tables have in common."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.blocks import Places, Portions, recoded
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import KEPT, UNUSED, Column, Schema
from autodal_mpi.storage.text import listed, quoted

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


@dataclass(frozen=True)
class Recoder:
    """Turns values of a reader's `inputs` into what `Schema.encode` takes."""

    positions: list[int]
    tables: dict[int, np.ndarray] = field(default_factory=dict)  # from codes to categories, by position in the result

    def __call__(self, values: np.ndarray) -> np.ndarray:
        whole = self.positions == list(range(values.shape[1]))
        return recoded(values if whole else values.take(self.positions, 1), self.tables)


class DataReader:
    """Streams the user's files. Given the schema of an earlier import, it reads the columns that this learnt from."""

    schema: Schema
    inputs: list[Column]  # the columns that may become features
    has_named_columns = False  # each of which is judged by itself
    is_divisible: bool  # any rank can read any portion of the first file

    def __init__(self, purpose: Purpose) -> None:
        self.purpose, self.places = purpose, Places()

    @property
    def rows(self) -> int:
        return self.places.rows

    def files(self) -> Iterator[Portions]:
        """Each must be read to its end before the next is asked for."""
        raise NotImplementedError

    def finish(self, ranges: Ranges, with_labels: np.ndarray) -> None:
        """Decide what becomes of each column, now that all is seen. Some were filled in only `with_labels`."""
        shaped = self.schema.shape and (ranges.missing < ranges.rows).any()  # then every position must stay
        for position, column in enumerate(self.inputs):
            column.missing = int(ranges.missing[position])
            if column.missing == ranges.rows and not shaped:
                column.kind, column.note = UNUSED, "empty"

    def recoder(self) -> Recoder:
        return Recoder(self.positions(self.schema.learnt + self.schema.wide))

    def positions(self, columns: list[Column]) -> list[int]:
        positions = {column.name: position for position, column in enumerate(self.inputs)}
        return [positions[column.name] for column in columns]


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
