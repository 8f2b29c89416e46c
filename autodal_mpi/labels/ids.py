"""Finding the row that a line is about, also after a spreadsheet has turned 007 into 7, but never the wrong row."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal

import numpy as np

from autodal_mpi.labels.lines import Line
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.spellings import could_be_saved_as, is_fragile, number_of, plain_number

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.I)
_MOST_ZEROS = 9


class IdIndex:
    """Some rows by id, and by what a spreadsheet may make of the id."""

    def __init__(self, ids: Iterable[str], rows: Iterable[int]) -> None:
        self.rows = dict(zip(ids, rows, strict=True))
        self._by_number: dict[Decimal | None, list[str]] = defaultdict(list)
        self._fragile = list(filter(is_fragile, self.rows))
        for id in self._fragile:
            self._by_number[number_of(id)].append(id)

    def candidates(self, saved: str) -> dict[str, int]:
        """The ids that may have been saved as this, and their rows."""
        number = number_of(saved)
        ids = [saved]
        if saved not in self.rows or not is_fragile(saved):
            if number is not None:
                ids += [plain_number(number), *self._by_number.get(number, ())]
            if (number is None and is_fragile(saved)) or _ROUNDED.fullmatch(saved):
                ids += [id for id in self._fragile if could_be_saved_as(id, saved)]
        return {id: self.rows[id] for id in ids if id in self.rows}


def index_in(pool: Pool, lines: Sequence[Line]) -> IdIndex:
    """The pool's rows that these lines may be about."""
    wanted = {line.id for line in lines}
    for number in {number_of(line.id) for line in lines if pool.schema.id and not line.exact_id} - {None}:
        assert number is not None
        plain = plain_number(number)
        wanted.update("0" * zeros + plain for zeros in range(_MOST_ZEROS))
        wanted.update(plain + "." * ("." not in plain) + "0" * zeros for zeros in range(1, 4))
    rows = np.unique(pool.find(list(wanted)))
    return IdIndex(pool.ids(rows[rows >= 0]), rows[rows >= 0].tolist())


def find_rows(
    lines: Sequence[Line], own: IdIndex, waiting: Collection[str], in_pool: Callable[[Sequence[Line]], IdIndex]
) -> tuple[np.ndarray, dict[int, str]]:
    """The row of each line, or -1; and what is wrong with the lines that could be about several rows.

    `in_pool` is called only for lines that are not plainly about rows of the run.
    """
    found = [own.candidates(line.id) for line in lines]
    is_batch = set(waiting) <= {id for ids in found for id in ids}
    doubtful = []
    for at, (line, ids) in enumerate(zip(lines, found, strict=True)):
        asked = {id: row for id, row in ids.items() if id in waiting}
        if line.exact_id and line.id in ids:
            found[at] = {line.id: ids[line.id]}
        elif len(asked) == 1 and (is_batch or list(ids) == [line.id]) and not line.exact_id:
            found[at] = asked
        elif line.label:
            doubtful.append(at)
    if doubtful:
        others = in_pool([lines[at] for at in doubtful])
        for at in doubtful:
            found[at] |= others.candidates(lines[at].id)

    # One id that a spreadsheet would have changed shows that none has.
    intact = any(
        not line.exact_id and line.id in ids and is_fragile(line.id) for line, ids in zip(lines, found, strict=True)
    )
    rows, problems = np.full(len(lines), -1), {}
    for at, (line, ids) in enumerate(zip(lines, found, strict=True)):
        if line.id in ids and (line.exact_id or intact):
            rows[at] = ids[line.id]
        elif len(ids) == 1 and not _ROUNDED.fullmatch(line.id):
            rows[at] = next(iter(ids.values()))
        elif _ROUNDED.fullmatch(line.id):
            problems[at] = f"unknown id {line.id!r}; a spreadsheet has rounded it. Open the id column as text."
        elif ids:
            problems[at] = (
                f"id {line.id!r} could be {' or '.join(map(repr, ids))}, as spreadsheets drop zeros. Open the file "
                f"with the id column as text, or write the id that you mean as [{next(iter(ids))!r}]."
            )
    return rows, {at: f"{lines[at].place}: {problem}" for at, problem in problems.items() if lines[at].label}
