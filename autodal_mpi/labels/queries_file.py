"""The waiting rows as a CSV for a spreadsheet or a program, and the labelling page beside it."""

import glob
import io
from pathlib import Path

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import POOL_COLUMN, has_unrecorded, pool_mark
from autodal_mpi.labels.files import RunFiles, write_text
from autodal_mpi.storage.csv_writing import Cells, write_csv
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Questions, Rows, Run


def answer_sheet(run: Run, pool: Pool, rows: Rows, hints: dict[str, Cells]) -> list[tuple[str, Cells]]:
    """Named columns that `answer` takes back once the labels are filled in."""
    blank, mark = [""] * len(rows), [pool_mark(run)] * len(rows)
    originals = pool.originals(rows.row)
    originals.pop(POOL_COLUMN, None)  # the data may itself have been made from a queries file
    return [("id", rows.id), ("label", blank), *hints.items(), *originals.items(), (POOL_COLUMN, mark)]


def csv_text(run: Run, pool: Pool, questions: Questions) -> str:
    hidden = "audit" in questions.source
    hints: dict[str, Cells] = {} if hidden else {"guess": questions.guess, "confidence": questions.confidence.round(3)}
    header, columns = zip(*answer_sheet(run, pool, questions, hints), strict=True)
    text = io.StringIO(newline="")
    write_csv(text, header, [columns])
    return text.getvalue()


def write(files: RunFiles, run: Run, pool: Pool) -> None:
    """Make the two files show the waiting rows, or remove them if there are none. Unrecorded answers stay."""
    keep = has_unrecorded(run, files.queries)
    if not len(run.waiting):
        files.page.unlink(missing_ok=True)
        if not keep:
            files.queries.unlink(missing_ok=True)
        return
    from autodal_mpi.report.labelling import labelling_page

    if not keep:
        text = csv_text(run, pool, run.waiting)
        # Excel reads anything beyond ASCII rightly only after a byte-order mark.
        write_text(files.queries, text if text.isascii() else "\ufeff" + text)
    write_text(files.page, labelling_page(run, pool, files.run, {POOL_COLUMN: pool_mark(run)}))


def refuse_unrecorded(files: RunFiles, run: Run) -> None:
    if has_unrecorded(run, files.queries):
        raise InputError(
            f"the next batch would overwrite {files.queries}, which holds answers that are not recorded or cannot be "
            f"read. Record them with `{files.command('answer')}`, or move the file away and use "
            f"`{files.command('resume')}`."
        )


def forgotten(files: RunFiles, run: Run) -> Path | None:
    """A file of answers that awaits `answer`: the queries file, or one that the labelling page has saved beside it."""
    saved = files.run.parent.glob(f"{glob.escape(files.run.stem)}.*.answers.csv")
    recent = [path for path in saved if path.stat().st_mtime > run.history.time.max(initial=run.created)]
    return next((path for path in (files.queries, *recent) if has_unrecorded(run, path)), None)


def filled_in(files: RunFiles, run: Run) -> Path | None:
    """The queries file, unless it has been read before: reading it again would undo later corrections."""
    if not files.queries.exists():
        return None
    edited = files.queries.stat().st_mtime > run.history.time.max(initial=0)
    return files.queries if edited or has_unrecorded(run, files.queries) else None
