"""Some rows as the labelling pages show them: text and pictures first, then notes and drawings."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.report.panels import Panel, array_panel, columns_panel
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Questions, Run

Deck = dict[str, Any]

PICTURE_SIDE = 800
_PICTURE_FORMATS = {
    "PNG": ("png",),
    "JPEG": ("jpg", "jpeg"),
    "GIF": ("gif",),
    "WEBP": ("webp",),
    "BMP": ("bmp",),
    "TIFF": ("tif", "tiff"),
}
_PICTURE_ENDINGS = tuple(f".{ending}" for endings in _PICTURE_FORMATS.values() for ending in endings)
_SENTENCE_WORDS = 4


def deck_of(run: Run, pool: Pool, questions: Questions, guesses: list[str]) -> Deck:
    """As JSON. A row in an audit has no guess."""
    cells = pool.originals(questions.row)
    leading = leading_columns(pool, cells)
    notes = [name for name in pool.schema.kept if name not in leading]
    audit = "audit" in questions.source
    return {
        "ids": questions.id.tolist(),
        "guesses": None if audit else guesses,
        "confidence": None if audit else [float(f"{each:.2g}") for each in np.nan_to_num(questions.confidence)],
        "leading": [
            {"name": name, "cells": cells[name], "pictures": _pictures(run, pool, name, cells[name])}
            for name in leading
        ],
        "notes": [(name, cells[name]) for name in notes],
        "panels": _panels(
            pool, questions.row, {name: own for name, own in cells.items() if name not in (*leading, *notes)}
        ),
    }


def leading_columns(pool: Pool, cells: Mapping[str, list[str]]) -> list[str]:
    """What a person judges a row by: the column named by --show, free text, and the paths of pictures."""
    texts = {column.name for column in pool.schema.texts}
    found = [
        name
        for name in cells
        if name in texts or (name in pool.schema.kept and (_is_shown(pool, name) or _is_for_people(cells[name])))
    ]
    return sorted(found, key=lambda name: not _is_shown(pool, name))


def _is_shown(pool: Pool, name: str) -> bool:
    return name.casefold() == (pool.schema.options.show or "").casefold()


def _is_for_people(cells: list[str]) -> bool:
    telling = sum(len(cell.split()) >= _SENTENCE_WORDS or cell.lower().endswith(_PICTURE_ENDINGS) for cell in cells)
    return 2 * telling >= len(cells)


def _panels(pool: Pool, rows: np.ndarray, columns: dict[str, list[str]]) -> list[Panel]:
    shown = pool.shown(rows)
    panels = [] if shown is None else [array_panel(str(pool.schema.options.show), shown)]
    if pool.schema.shape:
        return [*panels, array_panel("features", pool.numbers(rows).reshape(-1, *pool.schema.shape))]
    return [*panels, columns_panel("features", columns, pool.numbers(rows))] if columns else panels


def _pictures(run: Run, pool: Pool, name: str, cells: list[str]) -> list[str | None]:
    """Paths start from the data's folder. Data from a stranger must not put just any picture on the page, so only a
    column named by --show may lead out of it."""
    folder = Path(run.data.paths[0]).parent.resolve() if run.data.paths else Path.cwd()
    paths = [
        (folder / cell).resolve() if cell.lower().endswith(_PICTURE_ENDINGS) and "\0" not in cell else None
        for cell in cells
    ]
    return [
        _picture(path) if path and (_is_shown(pool, name) or path.is_relative_to(folder)) else None for path in paths
    ]


def _picture(path: Path) -> str | None:
    """Shrunk, and as a data URL. None if it is no picture."""
    from PIL import Image, ImageOps

    try:
        if not path.is_file():
            return None
        with Image.open(path, formats=list(_PICTURE_FORMATS)) as stored:
            stored.draft("RGB", (PICTURE_SIDE, PICTURE_SIDE))
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # deeper than a screen, as a microscope's pictures are
            values = np.nan_to_num(np.asarray(image, float))
            image = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
        image = image.convert("RGBA")
        image.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        image.save(encoded := io.BytesIO(), "WEBP", quality=90, lossless=max(image.size) < PICTURE_SIDE / 4)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
