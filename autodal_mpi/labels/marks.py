"""The column `autodal_pool` of the files that autodal writes: which run a line is about, and when it was written."""

import hashlib
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from autodal_mpi.storage.row_features import blocks_of
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.spellings import is_fragile, is_missing
from autodal_mpi.storage.text import as_text

POOL_COLUMN = "autodal_pool"
_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")
_MARK = re.compile(
    r"pool-(\w+)(?:/run-(\w+)/seen-(\d{1,18}))?(?:/page-(\w+)/order-(\d{1,18}))?(?:/values-(\w+))?"
    r"(?:/estimate-([-+.\w]+))?(?:/id-(.+))?",
    re.S,
)


class Mark(NamedTuple):
    """Written as pool-P/run-R/seen-N/..., which no spreadsheet changes. Release 0.2.0 wrote the pool alone."""

    pool: str = ""
    run: str = ""
    seen: int = 0  # the length of the run's history when the file or page was written
    page: str = ""  # the browser in which the answer was given
    order: int = 0  # among that browser's answers
    values: str = ""  # in an export: a checksum of a labelled row
    estimate: str = ""  # in an export of numbers: the label of a predicted row
    id: str = ""  # the row's id, if a spreadsheet would change it

    @classmethod
    def of(cls, run: Run) -> "Mark":
        name = hashlib.sha256(f"{run.data.fingerprint} {run.created!r}".encode()).hexdigest()[:8].translate(_LETTERS)
        return cls(run.data.fingerprint[-10:], name, len(run.history))

    @classmethod
    def parse(cls, cell: str) -> "Mark":
        """Any other text is taken for another pool's mark."""
        if not (match := _MARK.fullmatch(cell)):
            return cls() if is_missing(cell) else cls(cell)
        pool, run, seen, page, order, values, estimate, id = match.groups("")
        return cls(pool, run, int(seen or 0), page, int(order or 0), values, estimate, id)

    def __str__(self) -> str:
        return "/".join(f"{name}-{value}" for name, value in self._asdict().items() if value or name == "seen")


def line_marks(run: Run, ids: Sequence[str]) -> list[str]:
    mark = str(Mark.of(run))
    return [mark + id_suffix(id) for id in ids]


def value_checksums(run: Run, labelled: Rows, first_row: int = 0) -> dict[int, str]:
    """Where ids are positions, these show whether a labelled row still has its place in other data."""
    if run.data.schema.get("id"):
        return {}
    return dict(zip((labelled.row - first_row).tolist(), checksums(run, labelled), strict=True))


def export_marks(
    mark: Mark, ids: Sequence[str], values: Mapping[int, str], estimates: np.ndarray | None = None
) -> list[str]:
    """`values` are `value_checksums`. `estimates`, the exported numbers, later show which were changed by hand."""
    start, middles = str(mark), [""] * len(ids)
    if estimates is not None:
        middles = [f"/estimate-{value}" * bool(value) for value in as_text(estimates)]
    for place, checksum in values.items():
        middles[place] = f"/values-{checksum}{middles[place]}"
    return [start + middle + id_suffix(id) for middle, id in zip(middles, ids, strict=True)]


def id_suffix(id: str) -> str:
    return f"/id-{id}" if is_fragile(id) else ""


def checksums(run: Run, rows: Rows) -> list[str]:
    blocks = (rows[block] for block in blocks_of(len(rows), run.data.columns))
    contents = (pair for block in blocks for pair in zip(block.features, block.digest, strict=True))
    return [f"{zlib.crc32(features.tobytes() + digest.tobytes()):08x}" for features, digest in contents]
