"""The second pass of an import: the blocks are merged into slots, encoded and written, each by any rank."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.carried import PlacedCells, StoredCells, layout_of, placed, ragged_layout, write_ragged
from autodal_mpi.ingest.fingerprints import fingerprints_of
from autodal_mpi.ingest.first_pass import FirstPass
from autodal_mpi.ingest.reader import Recoder
from autodal_mpi.ingest.workspace import Workspace, scratch_of
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage.pool_file import DatasetShapes, gather_text, lay_out, version_for
from autodal_mpi.storage.schema import NUMBER, TEXT, UNUSED, Schema
from autodal_mpi.storage.shared_files import SharedFile
from autodal_mpi.storage.sorting import RaggedSorter, Sorter, Span, Stored, scramble
from autodal_mpi.storage.text import quoted

MERGE_CELLS = 1 << 22
_PER_HAND = 16  # tasks in a round, where they are small
Datasets = dict[str, Stored]


def write_pool(taken: FirstPass, space: Workspace) -> Iterator[int]:
    """Yields the number of rows written at each step."""
    schema, dealer, count = taken.schema, space.dealer, taken.reader.rows
    positions = taken.reader.positions(schema.numbers)  # besides these and cycles, features are 0 or 1
    dtype = np.dtype(np.float32) if schema.cyclic else taken.rows.ranges.smallest_type(positions)
    ragged = _ragged_by_slot(taken, space)
    carried, copies = _in_input_order(taken, positions)
    writable = _lay_out(taken, space, dtype, ragged, carried)
    readable = {name: replace(d, descriptor=SharedFile(str(space.pool), os.O_RDONLY)) for name, d in writable.items()}
    list(dealer.map(partial(_copy, writable), copies, _PER_HAND))

    row_cells = max(len(schema.feature_names), len(taken.reader.inputs), 8)
    row_cells += sum(sorter.size for sorter in ragged.values()) // (4 * count)
    shuffle, clocks = taken.rows.shuffle, {column.name: taken.rows.clocks[column.name] for column in schema.cyclic}
    slots = _SlotWriter(
        schema, taken.reader.recoder(), taken.label_lookup, [*taken.extras], shuffle, clocks, ragged, writable
    )
    spans, inverse = shuffle.divide(max(MERGE_CELLS // row_cells, 64), dealer.hands), Sorter(scratch_of(dealer.team))
    for span, (rows, by_row) in zip(spans, dealer.map(slots, spans), strict=True):
        shuffle.forget_before(span)
        inverse.extend(by_row)
        yield rows
    space.publish()
    list(dealer.map(partial(_write_slots_of_rows, inverse, writable), inverse.divide(MERGE_CELLS // 8, dealer.hands)))
    if schema.id:
        id_keys = taken.rows.id_keys
        for alike in dealer.map(partial(_index_ids, id_keys, writable), id_keys.divide(MERGE_CELLS // 8, dealer.hands)):
            _refuse_repeated_ids(taken, alike, readable)
    digests = fingerprints_of(readable, schema, taken.label_counts, dealer)
    writable["fingerprints"].write(0, np.array(digests))
    space.publish()


def _ragged_by_slot(taken: FirstPass, space: Workspace) -> dict[str, RaggedSorter]:
    """Only the whole of a column shows that it is free text, so the first pass left it in input order."""
    ragged = {"sparse": taken.rows.sparse} if taken.schema.matrix_columns else {}
    for index, column in enumerate(taken.schema.columns):
        if column.kind == TEXT:
            ragged[f"texts/{index}"] = sorter = RaggedSorter(scratch_of(space.dealer.team))
            for part in space.dealer.map(_shuffled, placed(column.name, taken.rows.columns[column.name])):
                sorter.extend(part)
            space.publish()
    return ragged


def _shuffled(team: Team, block: PlacedCells) -> RaggedSorter:
    sorter, (data, lengths) = RaggedSorter(scratch_of(team)), block.cells
    assert lengths
    sorter.add(scramble(np.arange(block.row, block.row + block.cells.rows)), lengths.read(), data.read())
    return sorter


def _in_input_order(taken: FirstPass, positions: list[int]) -> tuple[DatasetShapes, list[PlacedCells]]:
    """The datasets that go by row, and the blocks to copy into them."""
    rows, columns = taken.rows, enumerate(taken.schema.columns)
    blocks: dict[str, list[StoredCells]] = {
        name: rows.datasets[name] for name in ("id", "shown") if name in rows.datasets
    }
    blocks |= {f"columns/{i}": rows.columns[c.name] for i, c in columns if c.kind not in (NUMBER, TEXT, UNUSED)}
    if any(names for _, names in rows.written):
        blocks["written"] = rows.datasets["written"]
    layout = {path: shape for name, cells in blocks.items() for path, shape in layout_of(name, cells).items()}
    copies = [block for name, cells in blocks.items() for block in placed(name, cells)]
    if positions and (exact := rows.datasets.get("numbers")):
        dtype, _ = layout_of("numbers", exact)["numbers"]
        if not np.can_cast(dtype, np.float32):
            layout["numbers"] = dtype if dtype.kind in "iu" else np.float64, (taken.reader.rows, len(positions))
            copies += placed("numbers", exact, positions)
    return layout, copies


def _lay_out(
    taken: FirstPass, space: Workspace, dtype: np.dtype, ragged: dict[str, RaggedSorter], carried: DatasetShapes
) -> Datasets:
    schema, count = taken.schema, taken.reader.rows
    facts: dict[str, Any] = {"schema": schema.to_json(), "label_counts": taken.label_counts}
    facts |= {"outcomes": taken.rows.outcomes, "written": taken.rows.written if "written/start" in carried else []}
    header = json.dumps(facts).encode()
    layout: DatasetShapes = {"header": (f"S{len(header)}", (1,)), "fingerprints": ("S64", (2,))}
    layout |= {"row": (np.int64, (count,)), "slot": (np.int64, (count,)), "label": (np.int16, (count,))}
    layout |= {name: (kind, (count,)) for name, kind in taken.extras.items()}
    layout["features"] = dtype, (count, len(schema.feature_names))
    if schema.wide:
        layout["marks"] = np.int32, (count, len(schema.wide))
    if schema.id:
        layout |= {"id/key": (np.uint64, (count,)), "id/row": (np.int64, (count,))}
    for name, sorter in ragged.items():
        layout |= ragged_layout(name, count, sorter.size)
    # An NFS client that may also read would write whole pages back, over its neighbours' bytes.
    datasets = lay_out(space.pool, layout | carried, SharedFile(str(space.pool), os.O_WRONLY), version_for(schema))
    datasets["header"].write(0, np.array([header]))
    return datasets


def _copy(datasets: Datasets, team: Team, block: PlacedCells) -> None:
    block.write(datasets)


@dataclass(frozen=True)
class _SlotWriter:
    """Merges, encodes and writes a block of slots."""

    schema: Schema
    recode: Recoder
    label_lookup: np.ndarray
    extras: list[str]
    shuffle: Sorter
    clocks: dict[str, Sorter]
    ragged: dict[str, RaggedSorter]
    datasets: Datasets

    def __call__(self, team: Team, span: Span) -> tuple[int, Sorter]:
        """The number of slots, and the slots sorted by their rows."""
        schema = self.schema
        _, (keys, rows, values, codes, *extras) = self.shuffle.merge(span)
        values, clocks = self.recode(values), {}
        for name, sorter in self.clocks.items():
            _, (own_keys, clock) = sorter.merge(span)
            clocks[name] = np.full(len(keys), np.nan)
            clocks[name][np.searchsorted(keys, own_keys)] = clock
        plain = len(schema.numbers) == len(schema.feature_names) == values.shape[1] and not schema.offsets.any()
        arrays = {"features": values if plain else schema.encode(values, clocks), "row": rows}
        arrays |= dict(zip(self.extras, extras, strict=True), label=self.label_lookup[codes])
        if schema.wide:
            arrays["marks"] = schema.marks(values)
        for name, array in arrays.items():
            self.datasets[name].write(span.start, array)
        for name, ragged in self.ragged.items():
            write_ragged(self.datasets, name, span.start, ragged.bytes_before(span), *ragged.merge(span))
        by_row, step = Sorter(scratch_of(team)), np.uint64((2**64 - 1) // self.datasets["row"].shape[0])
        by_row.add(rows.astype(np.uint64) * step, span.start + np.arange(len(rows)))
        return len(rows), by_row


def _write_slots_of_rows(inverse: Sorter, datasets: Datasets, team: Team, span: Span) -> None:
    start, (_, slots) = inverse.merge(span)
    datasets["slot"].write(start, slots)


def _index_ids(id_keys: Sorter, datasets: Datasets, team: Team, span: Span) -> np.ndarray:
    """Write rows in the order of their ids' hashes, which finds a row by its id. Returns those that share a hash."""
    start, (keys, rows) = id_keys.merge(span)
    same = np.flatnonzero(keys[1:] == keys[:-1])
    if len(same):
        rows = rows[np.lexsort((rows, keys))]
    datasets["id/key"].write(start, keys)
    datasets["id/row"].write(start, rows)
    return np.union1d(rows[same], rows[same + 1])


def _refuse_repeated_ids(taken: FirstPass, rows: np.ndarray, datasets: Datasets) -> None:
    seen: dict[str, int] = {}
    for row, text in zip(rows.tolist(), gather_text(datasets, "id", rows), strict=True):
        if seen.setdefault(text, row) != row:
            here, first = (f"{taken.reader.places(at)}, column {taken.schema.id!r}" for at in (row, seen[text]))
            raise InputError(
                f"{here}: the id {quoted(text)} is repeated from {first}. "
                "Each row needs an id of its own. Without --id, that is its position."
            )
