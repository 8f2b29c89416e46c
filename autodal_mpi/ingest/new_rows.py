"""Encoding rows that were not in the pool, in the way that the pool's rows were."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from autodal_mpi.ingest.blocks import Block, Placement, Spellings
from autodal_mpi.ingest.dealing import Dealer, is_worth_sharing
from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import DataReader, Purpose, Recoder
from autodal_mpi.ingest.sources import Source
from autodal_mpi.parallel.sharing import team_map
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool_file import sparse_from
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.text import Text, as_text

T = TypeVar("T")

_FEW_COLUMNS = 16


@dataclass(frozen=True)
class NewRows:
    ids: list[str]
    inputs: Inputs
    kept: dict[str, list[str]]  # the same names in every block
    notes: list[str]  # what the user should know about these rows, said once
    labels: list[str]  # as written, and "" if blank, unknown or not asked for
    outcomes: np.ndarray | None  # in place of labels, if the task is "number"

    def pieces(self, step: int) -> Iterator["NewRows"]:
        for start in range(0, len(self.ids), step):
            span = slice(start, start + step)
            kept, notes = {name: cells[span] for name, cells in self.kept.items()}, [] if start else self.notes
            outcomes = None if self.outcomes is None else self.outcomes[span]
            yield NewRows(self.ids[span], self.inputs[span], kept, notes, self.labels[span], outcomes)


def encode_rows(
    sources: Sequence[Source], schema: Schema, options: DataOptions, labelled: bool = False
) -> Iterator[NewRows]:
    """Columns are matched by name. `options` tell how these files differ from the pool's."""
    reader = open_reader(sources, options, schema, Purpose.SCORE if labelled else Purpose.PREDICT)
    yield from _encoded(Team(), reader, options, lambda rows: rows)


def map_new_rows(
    team: Team,
    sources: Sequence[Source],
    schema: Schema,
    options: DataOptions,
    function: Callable[[NewRows], T],
    step: int,
    result_columns: int,
) -> Iterator[T]:
    """From rank 0, `function` of the rows of `encode_rows`, in order, in pieces of up to `step` rows.

    If the input has portions enough for all, each rank reads its own. Otherwise rank 0 reads, and deals the pieces out.
    """
    large = is_worth_sharing(team, sources, shares=team.size)
    reader = open_reader(sources, options, schema, Purpose.PREDICT)
    # A rank returns a whole block's results at once, so they must not be much larger than the block.
    if large and reader.is_divisible and result_columns <= max(len(reader.inputs), _FEW_COLUMNS):
        for results in _encoded(team, reader, options, partial(_in_pieces, function, step)):
            yield from results
    else:
        blocks = _encoded(Team(), reader, options, lambda rows: rows)
        yield from team_map(team, function, (piece for rows in blocks for piece in rows.pieces(step)))


def _in_pieces(function: Callable[[NewRows], T], step: int, rows: NewRows) -> list[T]:
    return thread_map(function, rows.pieces(step))


def _encoded(team: Team, reader: DataReader, options: DataOptions, then: Callable[[NewRows], T]) -> Iterator[T]:
    told = 0

    def brief(labels: Spellings | None, placement: Placement) -> tuple[Recoder, list[str]]:
        nonlocal told
        notes, told = reader.schema.notes[told:], len(reader.schema.notes)
        return reader.recoder(), notes

    unknown = {*(options.unknown or ()), *(reader.schema.options.unknown or ())}
    work = _Encoding(reader.schema, [column.name for column in reader.inputs], unknown, then)
    return Dealer(team).blocks(reader.files(), brief, work)


@dataclass(frozen=True)
class _Encoding(Generic[T]):
    schema: Schema
    inputs: list[str]
    unknown: set[str]
    then: Callable[[NewRows], T]

    def __call__(self, team: Team, block: Block, placement: Placement, briefing: tuple[Recoder, list[str]]) -> T:
        schema, (recode, notes) = self.schema, briefing
        Ranges(len(self.inputs)).add(block.values, placement, self.inputs)  # which refuses infinity
        ids = block.ids.cells() if block.ids else list(map(str, placement.rows.tolist()))
        kept = {name: c.cells() if isinstance(c, Text) else as_text(c) for name, c in block.carried.items()}
        spellings, indices = block.labels or ([""], np.zeros(len(ids), int))
        labels = np.array(["" if cell in self.unknown else cell for cell in map(str.strip, spellings)], object)
        values, sparse = recode(block.values), None
        if block.sparse:
            sparse = sparse_from(schema, block.sparse)
        elif schema.wide:
            sparse = schema.marks_matrix(schema.marks(values))
        texts = tuple(np.array(kept[column.name], object) for column in schema.texts)
        inputs = Inputs(np.ascontiguousarray(schema.encode(values, block.clocks)), texts, sparse, block.groups)
        return self.then(NewRows(ids, inputs, kept, notes, labels[indices].tolist(), block.outcomes))
