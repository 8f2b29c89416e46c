"""Columns on their way into a pool file that stay in input order: ids, kept columns and original text."""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.streaming import map_ahead
from autodal_mpi.storage.pool_file import DatasetShapes, gather_text
from autodal_mpi.storage.sorting import Scratch, Sorter, Stored, as_bytes
from autodal_mpi.storage.text import Text, quoted

_MERGE_ROWS = 1 << 19


class Carried:
    """An array becomes the dataset NAME. Text becomes NAME/bytes, and NAME/start for where each cell begins."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self.parts: list[Stored] = []
        self._ends: list[Stored] = []
        self._size = 0

    def add(self, cells: Text | np.ndarray) -> None:
        if isinstance(cells, Text):
            self._ends.append(self._scratch.put(self._size + np.cumsum(cells.lengths, dtype=np.int64)))
            cells = cells.data
        self.parts.append(self._scratch.put(cells))
        self._size += len(cells)

    def texts(self) -> Iterator[Text]:
        """The cells again, as they were added."""
        size = 0
        for ends, part in zip(self._ends, self.parts, strict=True):
            yield Text(np.diff(ends.read(), prepend=size), part.read())
            size += part.shape[0]

    def layout(self, name: str) -> DatasetShapes:
        if not self._ends:
            dtype = np.result_type(*{part.dtype for part in self.parts})
            return {name: (dtype, (self._size, *self.parts[0].shape[1:]))}
        rows = sum(ends.shape[0] for ends in self._ends)
        return {f"{name}/bytes": (np.uint8, (self._size,)), f"{name}/start": (np.int64, (rows + 1,))}

    def write(self, name: str, datasets: dict[str, Stored]) -> None:
        datasets[f"{name}/bytes" if self._ends else name].fill(part.read() for part in self.parts)
        if self._ends:
            datasets[f"{name}/start"].write(0, np.zeros(1))
            datasets[f"{name}/start"].fill((ends.read() for ends in self._ends), start=1)


class WrittenNumbers:
    """One line for each row, with the text of those numbers that came as text. Which columns do can change."""

    def __init__(self, scratch: Scratch) -> None:
        self.lines = Carried(scratch)
        self._stretches: list[tuple[int, list[str]]] = []
        self._rows = 0  # that have a line

    def add(self, rows: np.ndarray, written: tuple[list[str], Text] | None) -> None:
        names = written[0] if written else []
        if not self._stretches or self._stretches[-1][1] != names:
            self._stretches.append((int(rows[0]), names))
        if written:
            for start in range(self._rows, rows[0], _MERGE_ROWS):
                self.lines.add(Text(np.zeros(min(_MERGE_ROWS, rows[0] - start), int), np.empty(0, np.uint8)))
            self.lines.add(written[1])
            self._rows = int(rows[-1]) + 1

    def stretches(self) -> list[tuple[int, list[str]]]:
        """The first row of each stretch, and the columns in its lines. Rows after the last line have no columns."""
        return self._stretches if self._rows else []


class IdIndex:
    """The ids, and their rows in the order of their hashes: that finds a row by its id, and any repeated id."""

    def __init__(self, scratch: Scratch, cell: Callable[[int], str]) -> None:
        self._text, self._sorter, self._cell = Carried(scratch), Sorter(scratch), cell
        self._hashes = hashlib.sha256(), hashlib.sha256()
        self._rows = 0

    def add(self, ids: Text, rows: np.ndarray) -> None:
        if not ids.lengths.all():
            raise InputError(f"{self._cell(rows[ids.lengths.argmin()])}: the id is missing")
        self._text.add(ids)
        self._sorter.add(ids.keys(), rows)
        self._hashes[0].update(as_bytes(ids.lengths.astype(np.int32)))
        self._hashes[1].update(as_bytes(ids.data))
        self._rows += len(rows)

    def digest(self) -> str:
        return "".join(part.hexdigest() for part in self._hashes)

    def layout(self, name: str) -> DatasetShapes:
        index: DatasetShapes = {f"{name}/key": (np.uint64, (self._rows,)), f"{name}/row": (np.int64, (self._rows,))}
        return self._text.layout(name) | index

    def write(self, name: str, datasets: dict[str, Stored]) -> None:
        self._text.write(name, datasets)
        for start, (keys, rows) in map_ahead(self._sorter.merge, self._sorter.plan(_MERGE_ROWS)):
            same = np.flatnonzero(keys[1:] == keys[:-1])
            suspects = np.union1d(rows[same], rows[same + 1])
            seen: dict[str, int] = {}
            for row, text in zip(suspects.tolist(), gather_text(datasets, name, suspects), strict=True):
                if seen.setdefault(text, row) != row:
                    raise InputError(
                        f"{self._cell(row)}: the id {quoted(text)} is repeated from {self._cell(seen[text])}. "
                        "Each row needs an id of its own. Without --id, that is its position."
                    )
            datasets[f"{name}/key"].write(start, keys)
            datasets[f"{name}/row"].write(start, rows)
