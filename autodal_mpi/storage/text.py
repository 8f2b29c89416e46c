"""Columns of text, packed so that millions of cells cost no Python objects."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from autodal_mpi.storage.sorting import scramble


@dataclass(frozen=True)
class Text:
    lengths: np.ndarray  # of each cell, in bytes
    data: np.ndarray  # uint8: the cells' UTF-8, end to end

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Text":
        return cls.of_bytes([cell.encode(errors="replace") for cell in cells])

    @classmethod
    def of_bytes(cls, cells: list[bytes]) -> "Text":
        return cls(np.array([len(cell) for cell in cells], np.int32), np.frombuffer(b"".join(cells), np.uint8))

    def cells(self) -> list[str]:
        data, ends = self.data.tobytes(), np.cumsum(self.lengths).tolist()
        return [data[start:stop].decode() for start, stop in pairwise([0, *ends])]

    def keys(self) -> np.ndarray:
        """A 64-bit hash of each cell. Leading zeros do not count, since a spreadsheet drops them."""
        ends = np.cumsum(self.lengths)
        to_end = np.repeat(ends - 1, self.lengths) - np.arange(len(self.data))
        weights = scramble(np.arange(self.lengths.max(initial=0)))
        sums = np.zeros(len(self.data) + 1, np.uint64)
        np.cumsum(weights[to_end] * (self.data - np.uint8(ord("0"))), out=sums[1:])
        return scramble(sums[ends] - sums[ends - self.lengths])


def as_text(array: np.ndarray) -> list[str]:
    """Cells as a person would write them: the shortest digits that give each number back, and nothing for NaN."""
    if array.dtype.kind == "f":
        cells = map(repr, array.tolist()) if array.dtype.itemsize == 8 else array.astype(str).tolist()
        return ["" if cell == "nan" else cell.removesuffix(".0") for cell in cells]
    if array.dtype.kind == "M":
        return array.astype(str).tolist()
    return list(map(str if array.dtype.kind in "biu" else _cell_text, array.tolist()))


def _cell_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return cell if isinstance(cell, str) else "" if str(cell) in ("None", "nan", "<NA>") else str(cell)


def quoted(cell: str) -> str:
    """A cell, safe and short enough for a message."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    shown = [name if name.isprintable() and 0 < len(name) <= 60 else quoted(name) for name in names]
    return (
        ", ".join(shown) if len(shown) <= most else f"{', '.join(shown[: most - 1])} and {len(shown) - most + 1} more"
    )
