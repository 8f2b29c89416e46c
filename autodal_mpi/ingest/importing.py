"""Making a pool file from the user's data, in two passes and bounded memory.

The first pass reads the input once, and sets each block aside sorted by a hash of its rows' positions. The second
merges the blocks, which shuffles the rows, and encodes them by what the first pass learnt about each column.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.carried import Carried, IdIndex
from autodal_mpi.ingest.label_column import LabelColumn
from autodal_mpi.ingest.opening import open_reader
from autodal_mpi.ingest.ranges import Ranges
from autodal_mpi.ingest.reader import Block, DataReader
from autodal_mpi.ingest.sources import Source
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.parallel.memory import return_freed_memory
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.progress import Progress
from autodal_mpi.storage import limits
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.pool_file import DatasetShapes, lay_out
from autodal_mpi.storage.schema import NUMBER, UNUSED
from autodal_mpi.storage.sorting import Scratch, Sorter, Span, as_bytes, scramble

EXACT_CELLS = 1 << 23  # up to this size a pool also keeps its numbers unrounded, to show them to the oracle
MERGE_CELLS = 1 << 22
_MEDIAN_ROWS, _MEDIAN_CELLS = 4096, 1 << 22
_STEPS = 1000
_SHUFFLE_FILES = 8


def import_pool(sources: Sequence[Source], path: str | Path, options: DataOptions, progress: Progress) -> Pool:
    reader = open_reader(sources, options)
    with replacing(path) as temporary, ExitStack() as files:
        scratches = (
            files.enter_context(tempfile.TemporaryFile(dir=temporary.parent)) for _ in range(1 + _SHUFFLE_FILES)
        )
        job = _Import(reader, *map(Scratch, scratches))
        with progress.bar("reading the data", _STEPS) as bar:
            done = 0.0
            for share in map_ahead(job.set_aside, map(job.take_in, reader.blocks())):
                bar.advance(int((done + share) * _STEPS) - int(done * _STEPS))
                done += share
        job.finish()
        with progress.bar("writing the pool", reader.rows) as bar, open(temporary, "r+b") as file:
            for rows in job.write(temporary, file.fileno()):
                bar.advance(rows)
    return_freed_memory()
    return Pool(path)


class _Piece(NamedTuple):
    rows: np.ndarray
    codes: np.ndarray
    values: np.ndarray
    share: float


class _Import:
    def __init__(self, reader: DataReader, scratch: Scratch, *for_shuffling: Scratch) -> None:
        self.reader, self.schema, self.scratch = reader, reader.schema, scratch
        self.ranges = Ranges(len(reader.inputs))
        self.labels = LabelColumn(self.schema.label or "", self.schema.options, reader.place)
        self.shuffle = Sorter(*for_shuffling)
        self.exact: list[np.ndarray] = []
        self.carried: dict[str, Carried] = {}
        self.shown = Carried(scratch)
        self.ids = IdIndex(scratch, lambda row: f"{reader.place(row)}, column {reader.schema.id!r}")

    def take_in(self, block: Block) -> _Piece:
        """The part of the first pass that has to go in order."""
        check_stop()
        rows = np.arange(self.ranges.rows, self.ranges.rows + len(block.values))
        values = self.ranges.add(block.values, self.reader.cell)
        codes = self.labels.add(*block.labels or ([""], np.zeros(len(rows), int)))
        if self.ranges.rows * values.shape[1] <= EXACT_CELLS:
            self.exact.append(block.values)
        else:
            self.exact.clear()
        for name, cells in block.carried.items():
            self.carried.setdefault(name, Carried(self.scratch)).add(cells)
        if block.shown is not None:
            self.shown.add(block.shown)
        if block.ids:
            self.ids.add(block.ids, rows)
        return _Piece(rows, codes, values, block.share)

    def set_aside(self, piece: _Piece) -> float:
        self.shuffle.add(scramble(piece.rows), piece.rows, piece.codes, piece.values)
        return piece.share

    def finish(self) -> None:
        self.label_counts, self.label_lookup = self.labels.finish()
        self.reader.finish(self.ranges)
        for position, column in zip(self.reader.positions(self.schema.numbers), self.schema.numbers, strict=True):
            self.ranges.describe(position, column)
        if not self.schema.feature_names:
            raise InputError("no column is left to learn from:\n  " + "\n  ".join(self.schema.summary()))
        limits.check_columns(len(self.schema.feature_names), "the data, with a column for each category")

    def write(self, path: Path, descriptor: int) -> Iterator[int]:
        """Yields the number of rows written at each step."""
        schema, count, width = self.schema, self.reader.rows, len(self.schema.feature_names)
        block_rows = max(MERGE_CELLS // max(width, len(self.reader.inputs), 8), 64)
        self._choose_fills()
        dtype = self.ranges.smallest_type(self.reader.positions(schema.numbers))  # the other features are 0 or 1
        plain = len(schema.numbers) == width == len(schema.learnt) and not schema.offsets.any()

        header = json.dumps({"schema": schema.to_json(), "label_counts": self.label_counts}).encode()
        layout: DatasetShapes = {"header": (f"S{len(header)}", (1,)), "fingerprints": ("S64", (2,))}
        layout |= {"row": (np.int64, (count,)), "slot": (np.int64, (count,)), "label": (np.int16, (count,))}
        layout["features"] = dtype, (count, width)
        carried = self._carried()
        for name, column in carried.items():
            layout |= column.layout(name)
        datasets = lay_out(path, layout, descriptor)
        for name, column in carried.items():
            column.write(name, datasets)

        def write_block(span: Span) -> tuple[Span, np.ndarray, np.ndarray, np.ndarray]:
            slot, (_, rows, codes, values) = self.shuffle.merge(span)
            values, codes = self.reader.recode(values), self.label_lookup[codes]
            features = (values if plain else schema.encode(values)).astype(dtype, copy=False)
            for name, array in (("features", features), ("row", rows), ("label", codes)):
                datasets[name].write(slot, array)
            return span, rows, codes, features

        encoding = [count, width, dtype.name, self.ids.digest(), [(c.offset, c.categories) for c in schema.learnt]]
        data_hash, label_hash = (hashlib.sha256(json.dumps(part).encode()) for part in (encoding, self.label_counts))
        inverse = Sorter(self.scratch)
        for span, rows, codes, features in map_ahead(write_block, self.shuffle.plan(block_rows)):
            self.shuffle.forget_before(span)
            data_hash.update(as_bytes(features))
            label_hash.update(as_bytes(codes))
            inverse.add(rows.astype(np.uint64) * np.uint64((2**64 - 1) // count), span.start + np.arange(len(rows)))
            yield len(rows)
        datasets["slot"].fill(slots for _, (_, slots) in map_ahead(inverse.merge, inverse.plan(MERGE_CELLS // 8)))
        datasets["header"].write(0, np.array([header]))
        datasets["fingerprints"].write(0, np.array([data_hash.hexdigest(), label_hash.hexdigest()]))

    def _choose_fills(self) -> None:
        """A missing number becomes the median of the first slots, which are a random sample."""
        numbers = self.schema.numbers
        _, (*_, sample) = self.shuffle.merge(
            self.shuffle.plan(min(_MEDIAN_ROWS, _MEDIAN_CELLS // len(self.reader.inputs)))[0]
        )
        ordered = np.sort(np.ascontiguousarray(self.schema.centred(self.reader.recode(sample)).T))
        for cells, position, column in zip(ordered, self.reader.positions(numbers), numbers, strict=False):
            present = len(cells) - np.count_nonzero(np.isnan(cells))
            column.fill = float(cells[(present - 1) // 2] if present else self.ranges.low[position] - column.offset)

    def _carried(self) -> dict[str, Carried | IdIndex]:
        """What the pool holds in input order, by dataset name."""
        columns = enumerate(self.schema.columns)
        carried: dict[str, Carried | IdIndex]
        carried = {f"columns/{i}": self.carried[c.name] for i, c in columns if c.kind not in (NUMBER, UNUSED)}
        if self.schema.id:
            carried["id"] = self.ids
        if self.shown.parts:
            carried["shown"] = self.shown
        positions = self.reader.positions(self.schema.numbers)
        if positions and any(not np.can_cast(block.dtype, np.float32) for block in self.exact):
            carried["numbers"] = numbers = Carried(self.scratch)
            for block in self.exact:
                numbers.add(block.take(positions, 1).astype(float, copy=False))
        return carried
