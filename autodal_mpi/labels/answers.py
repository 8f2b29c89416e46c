"""Taking a person's answers into a run: all of them or none, and where possible without the pool."""

import getpass
import socket
from pathlib import Path

from autodal_mpi.errors import InputError
from autodal_mpi.labels import wrong_files
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import refuse
from autodal_mpi.labels.ids import IdIndex, find_rows
from autodal_mpi.labels.lines import Answers, Line, Sheet, sheet_of
from autodal_mpi.labels.review import PoolFinder, Receipt, Review, one_each
from autodal_mpi.storage import journal
from autodal_mpi.storage.run import Rows, Run


def this_user() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers run as users with no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def record_answers(
    run: Run,
    answers: Answers,
    find_pool: PoolFinder | None = None,
    prefer: str | None = None,
    *,
    by: str | None = None,
    typed: bool = True,
    journal_of: Path | None = None,
) -> Receipt:
    """Record the answers that are newer than the run's. On InputError the run is as it was.

    `find_pool` gives the rows that the run has not asked about. `prefer` is "file" or "run", where it is unclear which
    is newer. `by` names the person. With `journal_of`, a run file that another job owns, they go to its journal.
    """
    if prefer not in (None, "file", "run"):
        raise InputError(f"--prefer takes file or run, not {prefer!r}")
    if by is not None and not by.strip():
        raise InputError("--by needs a name")
    answered, receipt = Review(run, sheet_of(answers, run), find_pool, typed, by or "").outcome(prefer, this_user())
    if journal_of and (len(answered.rows) or len(answered.readings)):
        journal.append(journal_of, run, answered)
        journal.catch_up(journal_of, run)
    else:
        answered.apply(run)
    score_audits(run)
    return receipt


def has_unrecorded(run: Run, path: str | Path, if_refused: bool = True) -> bool:
    """Whether overwriting this file could lose an answer. One that was recorded and later corrected is not lost."""
    try:
        return Path(path).exists() and Review(run, sheet_of(path, run), None, False, "").has_news()
    except InputError:
        return if_refused


def batch_answers(run: Run, sheet: Sheet, batch: Rows) -> dict[int, Line]:
    """A program's line for each row of `batch` that it answered."""
    refuse(wrong_files.foreign_marks(run, sheet.lines))
    lines, ids = [line for line in sheet.lines if line.label], batch.id.tolist()
    rows, problems = find_rows(lines, IdIndex(ids, batch.row.tolist()), ids, lambda _: IdIndex((), ()))
    unknown = [line for at, line in enumerate(lines) if rows[at] < 0 and at not in problems]
    refuse([*problems.values(), *(f"{line.place}: unknown id {line.id!r}: it was not asked about" for line in unknown)])
    return {row: lines[at] for row, at in one_each(lines, rows.tolist(), [line.label for line in lines]).items()}
