"""The waiting rows as a CSV for a spreadsheet or a program, the labelling page beside it, and what comes back."""

import glob
import io
import itertools
from functools import partial
from pathlib import Path

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answer_tables import read_cells
from autodal_mpi.labels.answers import has_unrecorded, record_answers
from autodal_mpi.labels.class_names import skip_word
from autodal_mpi.labels.files import RunFiles, write_text
from autodal_mpi.labels.lines import Answers, Line, sheet_of
from autodal_mpi.labels.marks import POOL_COLUMN, Mark, id_suffix, line_marks
from autodal_mpi.labels.numbers import shown_guesses
from autodal_mpi.labels.review import PoolFinder
from autodal_mpi.labels.sheet_columns import HINTS
from autodal_mpi.report.deck import deck_of, leading_columns
from autodal_mpi.storage.csv_writing import Cells, write_csv
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Questions, Rows, Run
from autodal_mpi.storage.spellings import could_be_saved_as, folded_name, is_missing, number_of, tidy

_READABLE_NUMBERS = 32  # beside a text or a picture, more are its embedding


def answer_sheet(
    run: Run, pool: Pool, rows: Rows, hints: dict[str, Cells], for_person: bool = True
) -> list[tuple[str, Cells]]:
    """Named columns that `answer` takes back once the labels are filled in."""
    blank, marks = [""] * len(rows), line_marks(run, rows.id.tolist())
    originals = pool.originals(rows.row)
    originals.pop(POOL_COLUMN, None)  # the data may itself have been made from a queries file
    if for_person and (leading := leading_columns(pool, originals)):
        numbers = {column.name for column in pool.schema.numbers}
        left_out = numbers if len(numbers) > _READABLE_NUMBERS else ()
        originals = {name: originals[name] for name in (*leading, *originals) if name not in left_out}
    return [("id", rows.id), ("label", blank), *hints.items(), *originals.items(), (POOL_COLUMN, marks)]


def csv_text(run: Run, pool: Pool, questions: Questions, guarded: bool) -> str:
    """`guarded` against a spreadsheet running a cell as a formula; a program gets the cells as they are."""
    hints: dict[str, Cells] = {}
    if "audit" not in questions.source:
        doubt = {"deviation": questions.confidence} if run.numeric else {"confidence": questions.confidence.round(3)}
        hints = {"guess": shown_guesses(run, questions), **doubt}
    header, columns = zip(*answer_sheet(run, pool, questions, hints, guarded), strict=True)
    text = io.StringIO(newline="")
    write_csv(text, header, [columns], guarded)
    return text.getvalue()


def page_html(run: Run, pool: Pool, run_path: Path) -> str:
    from autodal_mpi.report.labelling import Saving, offline_page

    mark, waiting = Mark.of(run), run.waiting
    saving = Saving(mark.run, POOL_COLUMN, str(mark), list(map(id_suffix, waiting.id)))
    return offline_page(run, run_path, deck_of(run, pool, waiting, shown_guesses(run, waiting)), saving, skip_word(run))


def write(files: RunFiles, run: Run, pool: Pool) -> None:
    """Make the two files show the waiting rows, or remove them if there are none. Nothing typed into them is lost."""
    if not has_unrecorded(run, files.queries):
        _keep_remarks(files, run, pool)
        if len(run.waiting):
            text = csv_text(run, pool, run.waiting, guarded=True)
            # Excel reads anything beyond ASCII rightly only after a byte-order mark.
            write_text(files.queries, text if text.isascii() else "\ufeff" + text)
        else:
            files.queries.unlink(missing_ok=True)
    if len(run.waiting):
        write_text(files.page, page_html(run, pool, files.run))
    else:
        files.page.unlink(missing_ok=True)


def take_answers(
    files: RunFiles,
    run: Run,
    answers: Answers | None,
    find_pool: PoolFinder,
    prefer: str | None = None,
    by: str | None = None,
    journalled: bool = False,
) -> list[str]:
    """Record `answers`, or else what the queries file and the page's saves beside it hold. Returns what to say.

    `journalled`: another job owns the run file.
    """
    record = partial(
        record_answers, find_pool=find_pool, prefer=prefer, by=by, journal_of=files.run if journalled else None
    )
    if answers is not None:
        receipt = record(run, answers)
        return [str(receipt), *receipt.notes]
    lines = []
    saves = [] if by else _saves(files, f"*.{Mark.of(run).run}.*")  # these may be anyone's
    for path in filter(Path.exists, [*saves, files.queries]):
        receipt = record(run, path)
        if receipt.labelled or receipt.corrected or receipt.skipped or (receipt.notes and path == files.queries):
            lines += [f"{path}: {receipt}", *receipt.notes]
    return lines or ["there are no new answers"]


def refuse_unrecorded(files: RunFiles, run: Run) -> None:
    if has_unrecorded(run, files.queries):
        raise InputError(
            f"the next batch would overwrite {files.queries}, which holds answers that are not recorded or cannot be "
            f"read. Record them with `{files.command('answer')}`, or move the file away and use "
            f"`{files.command('resume')}`."
        )


def forgotten(files: RunFiles, run: Run) -> Path | None:
    """A file of answers that awaits `answer`: the queries file, or one that the labelling page has saved beside it."""
    if has_unrecorded(run, files.queries):
        return files.queries
    return next((path for path in _saves(files, "*") if has_unrecorded(run, path, if_refused=False)), None)


def _saves(files: RunFiles, middle: str) -> list[Path]:
    """The page's files, the last saved first: their names end in the time."""
    paths = files.run.parent.glob(f"{glob.escape(files.run.stem)}.{middle}.answers*.csv")
    return sorted(paths, key=lambda path: path.name.split(".")[-3], reverse=True)


def _keep_remarks(files: RunFiles, run: Run, pool: Pool) -> None:
    """Set the queries file aside if someone has written in its other columns, as the run stores only the labels."""
    lines = sheet_of(files.queries, run).lines if files.queries.exists() else []
    if any(line.added for line in lines) or (lines and _has_words_over_data(files.queries, lines, pool)):
        names = (files.queries.with_suffix(f".old-{number}.csv") for number in itertools.count(1))
        files.queries.rename(next(name for name in names if not name.exists()))


def _has_words_over_data(path: Path, lines: list[Line], pool: Pool) -> bool:
    """Such as a label or a remark in the data's own empty column. Numbers that a spreadsheet rounded are none."""
    rows = pool.find([line.id for line in lines])
    written = [
        cells for (_, cells), row in zip(read_cells(path, str(path), (), others=True), rows, strict=True) if row >= 0
    ]
    return any(
        name in cells and cells[name] != original and _is_typed_over(tidy(original), tidy(cells[name]))
        for name, originals in pool.originals(rows[rows >= 0]).items()
        if name.casefold() not in ("id", "label", "deviation", *HINTS)
        for original, cells in zip(originals, written, strict=True)
    )


def _is_typed_over(old: str, new: str) -> bool:
    respelt = folded_name(old) == folded_name(new) or could_be_saved_as(old, new)
    return not (respelt or is_missing(new) or (old and number_of(new) is not None))
