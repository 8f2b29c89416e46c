"""The first pass of an import: each block is examined and set aside, on any rank, and rank 0 sums up."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.blocks import Block, Placement, Spellings
from autodal_mpi.ingest.bookkeeping import Bookkeeping
from autodal_mpi.ingest.carried import StoredCells, set_cells_aside
from autodal_mpi.ingest.dealing import Dealer
from autodal_mpi.ingest.label_column import LabelColumn
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import DataReader, Purpose
from autodal_mpi.ingest.workspace import scratch_of, shuffle_scratches_of
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage import limits
from autodal_mpi.storage.sorting import RaggedSorter, Sorter, scramble
from autodal_mpi.storage.spellings import is_missing
from autodal_mpi.storage.text import Text

EXACT_CELLS = 1 << 23  # up to this size a pool also keeps its numbers unrounded, to show them to the oracle
_MEDIAN_ROWS, _MEDIAN_CELLS = 4096, 1 << 22


@dataclass
class SetAside:
    """What is known of some consecutive rows, and where they lie in the scratch files."""

    ranges: Ranges
    bookkeeping: Bookkeeping
    shuffle: Sorter  # rows, values, label codes, then the outcomes and groups if there are any
    sparse: RaggedSorter
    id_keys: Sorter
    clocks: dict[str, Sorter] = field(default_factory=dict)  # a column that starts blank has none for its first rows
    columns: dict[str, list[StoredCells]] = field(default_factory=dict)  # by column name, in input order
    datasets: dict[str, list[StoredCells]] = field(default_factory=dict)  # ids and the like, by dataset name
    written: list[tuple[int, list[str]]] = field(default_factory=list)  # from each row on, the columns in its line
    outcomes: int = 0
    share: float = 0.0

    @classmethod
    def empty(cls, team: Team, columns: int) -> "SetAside":
        scratch, shuffle = scratch_of(team), Sorter(*shuffle_scratches_of(team))
        return cls(Ranges(columns), Bookkeeping(columns), shuffle, RaggedSorter(scratch), Sorter(scratch))

    def extend(self, later: "SetAside") -> None:
        for name in ("ranges", "bookkeeping", "shuffle", "sparse", "id_keys"):
            getattr(self, name).extend(getattr(later, name))
        for own, others in ((self.columns, later.columns), (self.datasets, later.datasets)):
            for name, cells in others.items():
                own.setdefault(name, []).extend(cells)
        for name, sorter in later.clocks.items():
            if self.clocks.setdefault(name, sorter) is not sorter:
                self.clocks[name].extend(sorter)
        self.written += [item for item in later.written if not self.written or item[1] != self.written[-1][1]]
        self.outcomes += later.outcomes


class FirstPass:
    def __init__(self, reader: DataReader, team: Team) -> None:
        self.reader, self.schema = reader, reader.schema
        self.rows = SetAside.empty(team, len(reader.inputs))
        self.extras: dict[str, type] = {"outcome": np.float64} if self.schema.options.task == "number" else {}
        self.extras |= {"group": np.int64} if self.schema.group else {}
        self._labels = LabelColumn(self.schema.label or "", self.schema.options, reader.places, self.schema.rules)

    def read(self, dealer: Dealer) -> Iterator[float]:
        """Yields each block's share of its file."""
        schema, reader = self.schema, self.reader
        watching = reader.has_named_columns and reader.purpose is Purpose.IMPORT and bool(schema.label)
        names = [column.name for column in reader.inputs]
        work = _SettingAside(names, schema.id, schema.label, [*self.extras], watching, EXACT_CELLS)
        for rows in dealer.blocks(reader.files(), self._label_codes, work):
            self.rows.extend(rows)
            yield rows.share

    def finish(self) -> None:
        """Complete the schema."""
        self.label_counts, self.label_lookup = self._labels.finish()
        schema, ranges = self.schema, self.rows.ranges
        if ranges.rows * len(self.reader.inputs) > EXACT_CELLS:
            self.rows.datasets.pop("numbers", None)
        if self.reader.purpose is Purpose.IMPORT_AGAIN:
            return
        self.reader.finish(ranges, self.rows.bookkeeping.found())
        for position, column in zip(self.reader.positions(schema.numbers), schema.numbers, strict=True):
            ranges.describe(position, column)
        if not (schema.feature_names or schema.digested):
            raise InputError("no column is left to learn from:\n  " + "\n  ".join(schema.summary()))
        limits.check_columns(len(schema.feature_names), "the data, with a column for each category")
        if schema.numbers:
            self._choose_fills()

    def _label_codes(self, labels: Spellings | None, placement: Placement) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, and whether each spelling names a class."""
        spellings, indices = labels or ([""], np.zeros(len(placement.rows), int))
        codes, unknown = self._labels.add(spellings, indices), self.schema.options.unknown or ()
        return codes, np.array([not (is_missing(cell) or cell.strip() in unknown) for cell in spellings])

    def _choose_fills(self) -> None:
        """A missing number becomes the median of the first slots, which are a random sample."""
        numbers, shuffle, ranges = self.schema.numbers, self.rows.shuffle, self.rows.ranges
        _, (_, _, sample, *_) = shuffle.merge(shuffle.plan(min(_MEDIAN_ROWS, _MEDIAN_CELLS // len(ranges.low)))[0])
        ordered = np.sort(np.ascontiguousarray(self.schema.centred(self.reader.recoder()(sample)).T))
        for cells, position, column in zip(ordered, self.reader.positions(numbers), numbers, strict=False):
            if present := len(cells) - np.count_nonzero(np.isnan(cells)):
                column.fill = float(cells[(present - 1) // 2])
            elif column.missing < ranges.rows:
                column.fill = float(ranges.low[position] - column.offset)


@dataclass(frozen=True)
class _SettingAside:
    inputs: list[str]
    id: str | None
    label: str | None
    extras: list[str]
    watching: bool  # for columns that were filled in with the labels
    exact_cells: int

    def __call__(self, team: Team, block: Block, placement: Placement, labels: tuple[np.ndarray, ...]) -> SetAside:
        rows, (codes, named), scratch = placement.rows, labels, scratch_of(team)
        aside, keys = SetAside.empty(team, len(self.inputs)), scramble(rows)
        values = aside.ranges.add(block.values, placement, self.inputs)
        outcomes = np.full(len(rows), np.nan) if block.outcomes is None else block.outcomes.astype(float)
        if len(endless := rows[np.isinf(outcomes)]):
            where = f"{placement.places(endless[0])}, column {self.label!r}"
            raise InputError(f"{where}: the outcome is infinite. Put a number there, or leave the cell empty.")
        aside.outcomes, aside.share = int(np.count_nonzero(~np.isnan(outcomes))), placement.share
        if self.watching:
            aside.bookkeeping.add(block.values, named[block.labels[1]] if block.labels else ~np.isnan(outcomes))
        extras = {"outcome": outcomes, "group": block.groups}
        aside.shuffle.add(keys, rows, values, codes, *(np.asarray(extras[name]) for name in self.extras))
        for name, clock in block.clocks.items():
            aside.clocks[name] = Sorter(scratch)
            aside.clocks[name].add(keys, clock)
        if block.sparse:
            aside.sparse.add(keys, block.sparse.lengths, block.sparse.data)
        if block.ids:
            if not block.ids.lengths.all():
                where = f"{placement.places(rows[block.ids.lengths.argmin()])}, column {self.id!r}"
                raise InputError(f"{where}: the id is missing")
            aside.id_keys.add(block.ids.keys(), rows)
        in_order: dict[str, Text | np.ndarray | None] = {"id": block.ids, "shown": block.shown}
        if placement.places.rows * len(self.inputs) <= self.exact_cells:
            in_order["numbers"] = block.values
        if block.written:
            aside.written, in_order["written"] = [(placement.first_row, block.written[0])], block.written[1]
        aside.datasets = {
            name: [set_cells_aside(scratch, cells)] for name, cells in in_order.items() if cells is not None
        }
        aside.columns = {name: [set_cells_aside(scratch, cells)] for name, cells in block.carried.items()}
        return aside
