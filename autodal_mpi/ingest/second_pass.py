"""The second pass of an import: the blocks are merged into slots, encoded and written."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.ingest.carried import Carried, IdIndex
from autodal_mpi.ingest.first_pass import FirstPass
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.storage.pool_file import DatasetShapes, lay_out, version_for
from autodal_mpi.storage.schema import NUMBER, TEXT, UNUSED
from autodal_mpi.storage.sorting import RaggedSorter, Sorter, Span, Stored, as_bytes, scramble

MERGE_CELLS = 1 << 22
_LABELS = ("label", "outcome")


class _Slots(NamedTuple):
    span: Span
    rows: np.ndarray
    arrays: dict[str, np.ndarray]  # by dataset name
    ragged: dict[str, tuple[np.ndarray, np.ndarray]]  # lengths and bytes


class SecondPass:
    def __init__(self, taken: FirstPass) -> None:
        self._taken, self._reader, self._schema = taken, taken.reader, taken.schema
        positions = self._reader.positions(self._schema.numbers)  # besides these and cycles, features are 0 or 1
        self._dtype = np.dtype(np.float32) if self._schema.cyclic else taken.ranges.smallest_type(positions)
        self._ragged = {"sparse": taken.sparse} if self._schema.matrix_columns else {}
        for index, column in enumerate(self._schema.columns):
            if column.kind == TEXT:
                self._ragged[f"texts/{index}"] = self._shuffled(taken.carried[column.name])

    def write(self, path: Path, descriptor: int) -> Iterator[int]:
        """Yields the number of rows written at each step."""
        taken, count = self._taken, self._reader.rows
        datasets = self._lay_out(path, descriptor)
        row_cells = max(len(self._schema.feature_names), len(self._reader.inputs), 8)
        row_cells += sum(sorter.size for sorter in self._ragged.values()) // (4 * count)
        fingerprints, inverse = _Fingerprints(taken, self._dtype), Sorter(taken.scratch)
        filled = dict.fromkeys(self._ragged, 0)
        spans = taken.shuffle.plan(max(MERGE_CELLS // row_cells, 64))
        for slots in map_ahead(lambda span: self._merge(span, datasets), spans):
            span, rows = slots.span, slots.rows
            taken.shuffle.forget_before(span)
            fingerprints.add(slots)
            for name, (lengths, data) in slots.ragged.items():
                datasets[f"{name}/start"].write(span.start, filled[name] + np.append(0, np.cumsum(lengths)))
                datasets[f"{name}/bytes"].write(filled[name], data)
                filled[name] += len(data)
            inverse.add(rows.astype(np.uint64) * np.uint64((2**64 - 1) // count), span.start + np.arange(len(rows)))
            yield len(rows)
        datasets["slot"].fill(found for _, (_, found) in map_ahead(inverse.merge, inverse.plan(MERGE_CELLS // 8)))
        datasets["fingerprints"].write(0, np.array(fingerprints.digests()))

    def _lay_out(self, path: Path, descriptor: int) -> dict[str, Stored]:
        """Create the file, and write all that is not in the order of slots."""
        taken, schema, count = self._taken, self._schema, self._reader.rows
        facts = {
            "label_counts": taken.label_counts,
            "outcomes": taken.outcome_count,
            "written": taken.written.stretches(),
        }
        header = json.dumps({"schema": schema.to_json()} | facts).encode()
        layout: DatasetShapes = {"header": (f"S{len(header)}", (1,)), "fingerprints": ("S64", (2,))}
        layout |= {"row": (np.int64, (count,)), "slot": (np.int64, (count,)), "label": (np.int16, (count,))}
        layout |= {name: (dtype, (count,)) for name, dtype in taken.extras.items()}
        layout["features"] = self._dtype, (count, len(schema.feature_names))
        if schema.wide:
            layout["marks"] = np.int32, (count, len(schema.wide))
        for name, sorter in self._ragged.items():
            layout |= {f"{name}/bytes": (np.uint8, (sorter.size,)), f"{name}/start": (np.int64, (count + 1,))}
        carried = self._carried()
        for name, column in carried.items():
            layout |= column.layout(name)
        datasets = lay_out(path, layout, descriptor, version_for(schema))
        datasets["header"].write(0, np.array([header]))
        for name, column in carried.items():
            column.write(name, datasets)
        return datasets

    def _merge(self, span: Span, datasets: dict[str, Stored]) -> _Slots:
        """Encode a block of slots, and write the datasets in which every slot has the same size."""
        taken, schema = self._taken, self._schema
        _, (keys, rows, values, codes, *extras) = taken.shuffle.merge(span)
        values, clocks = self._reader.recode(values), {}
        for column in schema.cyclic:
            _, (own_keys, clock) = taken.clocks[column.name].merge(span)
            clocks[column.name] = np.full(len(keys), np.nan)
            clocks[column.name][np.searchsorted(keys, own_keys)] = clock
        plain = len(schema.numbers) == len(schema.feature_names) == values.shape[1] and not schema.offsets.any()
        features = (values if plain else schema.encode(values, clocks)).astype(self._dtype, copy=False)
        arrays = {"features": features, "label": taken.label_lookup[codes]}
        arrays |= dict(zip(taken.extras, extras, strict=True)) | (
            {"marks": schema.marks(values)} if schema.wide else {}
        )
        for name, array in (*arrays.items(), ("row", rows)):
            datasets[name].write(span.start, array)
        return _Slots(span, rows, arrays, {name: sorter.merge(span) for name, sorter in self._ragged.items()})

    def _shuffled(self, column: Carried) -> RaggedSorter:
        """Only the whole of a column shows that it is free text, so the first pass left it in input order."""
        sorter, row = RaggedSorter(self._taken.scratch), 0
        for text in column.texts():
            sorter.add(scramble(np.arange(row, row + len(text.lengths))), text.lengths, text.data)
            row += len(text.lengths)
        return sorter

    def _carried(self) -> dict[str, Carried | IdIndex]:
        """What the pool holds in input order, by dataset name."""
        taken, columns = self._taken, enumerate(self._schema.columns)
        carried: dict[str, Carried | IdIndex]
        carried = {f"columns/{i}": taken.carried[c.name] for i, c in columns if c.kind not in (NUMBER, TEXT, UNUSED)}
        if self._schema.id:
            carried["id"] = taken.ids
        if taken.shown.parts:
            carried["shown"] = taken.shown
        if taken.written.stretches():
            carried["written"] = taken.written.lines
        positions = self._reader.positions(self._schema.numbers)
        if positions and any(not np.can_cast(block.dtype, np.float32) for block in taken.exact):
            carried["numbers"] = numbers = Carried(taken.scratch)
            for block in taken.exact:
                numbers.add(block.take(positions, 1).astype(block.dtype if block.dtype.kind in "iu" else float))
        return carried


class _Fingerprints:
    """Of the ids and all that is learnt from, and of the labels. Run files hold them, so they must never change."""

    def __init__(self, taken: FirstPass, dtype: np.dtype) -> None:
        schema = taken.schema
        columns = [(column.offset, column.categories) for column in schema.learnt + schema.wide]
        encoding = [taken.reader.rows, len(schema.feature_names), dtype.name, taken.ids.digest(), columns]
        self._hashes: dict[str, Any] = defaultdict(hashlib.sha256)  # one for each dataset, so that blocks do not matter
        self._hashes["features"].update(json.dumps(encoding).encode())
        self._hashes["label"].update(json.dumps(taken.label_counts).encode())

    def add(self, slots: _Slots) -> None:
        for name, array in slots.arrays.items():
            self._hashes[name].update(as_bytes(array))
        for name, (lengths, data) in slots.ragged.items():
            self._hashes[f"{name}/start"].update(as_bytes(lengths.astype(np.int64)))
            self._hashes[f"{name}/bytes"].update(as_bytes(data))

    def digests(self) -> list[str]:
        data, labels = self._hashes.pop("features"), self._hashes.pop("label")
        for name, part in self._hashes.items():
            (labels if name in _LABELS else data).update(part.digest())
        return [data.hexdigest(), labels.hexdigest()]
