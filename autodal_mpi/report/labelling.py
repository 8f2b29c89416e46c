"""The offline page on which a person labels the waiting rows."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autodal_mpi.report.markup import Markup, asset, document, tag
from autodal_mpi.report.panels import Panel, array_panel, columns_panel
from autodal_mpi.report.summary import in_reading_order
from autodal_mpi.storage.csv_writing import FORMULA
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import MAYBE_MISSING, MISSING

SCRIPTS = ("drawing.js", "keys.js", "names.js", "labelling.js")


class Saving(NamedTuple):
    """What the page writes into a file of answers, besides ids and labels."""

    run: str  # tells this run's files from others' by their names
    column: str
    mark: str  # the start of each line's cell in `column`; the page adds where and in what order it was answered
    suffixes: list[str]  # the end of that cell, for each waiting row
    skip: str  # the label of a skipped row


def labelling_page(run: Run, pool: Pool, run_path: Path, saving: Saving) -> str:
    waiting = run.waiting
    audit = "audit" in waiting.source
    batch = f"audit{len(run.audits)}" if audit else f"round{len(run.rounds) - 1}"
    storage = f"autodal {run.data.fingerprint} {run.created}"
    kept = pool.kept(waiting.row)
    sheet = {
        # A run's batches share their progress, as a row left blank in one is asked again in the next.
        "progress": f"{storage} {batch if audit else 'queries'}",
        "habits": f"{storage} habits",
        "stem": f"{run_path.stem}.{batch}.{saving.run}",
        "command": shlex.join(["autodal", "answer", run_path.name]),
        "saving": saving._asdict(),
        "missing": f"{MISSING.pattern}|{MAYBE_MISSING.pattern}",
        "formula": FORMULA.pattern.replace(r"\Z", "$"),
        "ids": waiting.id.tolist(),
        "classes": in_reading_order(run.classes),
        "closed": run.classes_fixed,
        "guesses": None if audit else waiting.guess.tolist(),
        "confidence": None if audit else np.nan_to_num(waiting.confidence.astype(float)).round(2).tolist(),
        "notes": list(kept.items()),
        "panels": _panels(pool, waiting.row, kept),
    }
    # With no "<" in it, nothing in the data can end its element.
    data = Markup(json.dumps(sheet, separators=(",", ":")).replace("<", "\\u003c"))
    return document(
        f"{'Audit' if audit else 'Label'} {run_path.name}",
        "labelling.css",
        asset("labelling.html"),
        tag("script", data, id="sheet", type="application/json"),
        script="".join(map(asset, SCRIPTS)),
    )


def _panels(pool: Pool, rows: np.ndarray, kept: Mapping[str, list[str]]) -> list[Panel]:
    shown = pool.shown(rows)
    panels = [] if shown is None else [array_panel(str(pool.schema.options.show), shown)]
    if pool.schema.shape:
        return [*panels, array_panel("features", pool.numbers(rows).reshape(-1, *pool.schema.shape))]
    columns = {name: cells for name, cells in pool.originals(rows).items() if name not in kept}
    return [*panels, columns_panel("features", columns, pool.numbers(rows))] if columns else panels
