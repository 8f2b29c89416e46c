"""The two pages on which a person labels rows: the offline one, which holds a batch, and the live one."""

import hashlib
import json
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from autodal_mpi.report.deck import Deck
from autodal_mpi.report.markup import Markup, asset, document, tag
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.storage.csv_writing import FORMULA
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import MAYBE_MISSING, MISSING

SHARED_SCRIPTS = ("drawing.js", "keys.js", "names.js", "view.js", "input.js")


class Saving(NamedTuple):
    """What the offline page writes into a file of answers, besides ids and labels."""

    run: str  # tells this run's files from others' by their names
    column: str
    mark: str  # the start of each line's cell in `column`; the page adds where and in what order it was answered
    suffixes: list[str]  # the end of that cell, for each waiting row


def offline_page(run: Run, run_path: Path, deck: Deck, saving: Saving, skip: str) -> str:
    """`skip` is the label of a skipped row."""
    audit = deck["guesses"] is None
    batch = f"audit{len(run.audits)}" if audit else f"round{len(run.rounds) - 1}"
    place = hashlib.sha256(os.fsencode(run_path.absolute())).hexdigest()[:8]  # a copy of the run has its own progress
    sheet = deck | {
        # A run's batches share their progress, as a row left blank in one is asked again in the next.
        "progress": f"{place} {batch if audit else 'queries'}",
        "stem": f"{run_path.stem}.{batch}.{saving.run}",
        "command": shlex.join(["autodal", "answer", run_path.name]),
        "saving": saving._asdict(),
        "formula": FORMULA.pattern.replace(r"\Z", "$"),
    }
    return _page(run, f"{'Audit' if audit else 'Label'} {run_path.name}", sheet | {"skip": skip}, "offline")


def live_page(run: Run, run_path: Path, person: str, skip: str) -> str:
    title = f"Label {run_path.name}" + f" as {person}" * bool(person)
    return _page(run, title, {"person": person, "skip": skip}, "live")


def _page(run: Run, title: str, sheet: dict[str, Any], kind: str) -> str:
    sheet = sheet | {
        "storage": f"autodal {run.data.fingerprint} {run.created}",
        "classes": in_reading_order(run.classes),
        "closed": run.classes_fixed,
        "numeric": run.numeric,
        "missing": f"{MISSING.pattern}|{MAYBE_MISSING.pattern}",
    }
    # With no "<" in it, nothing in the data can end its element.
    data = Markup(json.dumps(sheet, separators=(",", ":")).replace("<", "\\u003c"))
    return document(
        title,
        "labelling.css",
        Markup(asset("labelling.html").replace("<!-- own -->", asset(f"{kind}.html"))),
        tag("script", data, id="sheet", type="application/json"),
        script="".join(map(asset, (*SHARED_SCRIPTS, f"{kind}.js"))),
        connects=kind == "live",
    )
