"""What the labelling page draws for a batch, and whether it first shows it as a trace, an image or a table."""

import base64
import math
import re
from typing import Any

import numpy as np

Panel = dict[str, Any]

SHORTEST_TRACE = 16
MOST_LINES = 32
SMALLEST_SIDE = 8
WIDEST_IMAGE = 8  # times its height; a wider array is a stack of signals, such as an ECG's leads
CHANNELS = (1, 3, 4)


def array_panel(name: str, values: np.ndarray) -> Panel:
    """`values` holds one array of any shape for each row."""
    values = values.reshape(len(values), *([side for side in values.shape[1:] if side > 1] or [1]))
    if values.ndim == 4 and values.shape[1] in CHANNELS and values.shape[3] not in CHANNELS:
        values = values.transpose(0, 2, 3, 1)
    if values.ndim == 3 and values.shape[2] <= MOST_LINES and _is_signals(*values.shape[:0:-1]):
        values = values.transpose(0, 2, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        flat = values.reshape(len(values), -1).astype("<f4")
        as_bytes = flat.astype(np.uint8)
    fits_bytes = bool((as_bytes == flat).all())
    return {
        "name": name,
        "views": ["trace", "image", "table"],
        "rows": [base64.b64encode(row.tobytes()).decode() for row in (as_bytes if fits_bytes else flat)],
        "bytes": fits_bytes,
        **{"lines": 1, "channels": 1} | _layout(values.shape[1:], flat),
    }


def columns_panel(name: str, columns: dict[str, list[str]], numbers: np.ndarray) -> Panel:
    """`columns` are as the user wrote them, and `numbers` holds those of them that are numeric."""
    table = {"columns": list(columns), "cells": list(zip(*columns.values(), strict=True))}
    if numbers.shape[1] < 2:
        return {"name": name, "views": ["table"], "view": "table", **table}
    panel = array_panel(name, numbers) | table
    # Columns such as t0, t1, ... are one measurement repeated. Age, weight and pulse make no curve.
    stems = {re.sub(r"[\d.]+", "", column) for column in columns}
    if numbers.shape[1] < len(columns) or len(stems) * SMALLEST_SIDE > len(columns):
        panel["view"] = "table"
    return panel


def _is_signals(lines: int, length: int) -> bool:
    return lines < SMALLEST_SIDE <= length / 2 or length > WIDEST_IMAGE * lines


def _layout(shape: tuple[int, ...], flat: np.ndarray) -> Panel:
    if len(shape) >= 3:
        coloured = shape[-1] in CHANNELS
        return {"view": "image", "width": shape[-1 - coloured], "channels": shape[-1] if coloured else 1}
    if len(shape) == 2:
        lines = shape[0] if shape[0] <= MOST_LINES else 1
        return {"view": "trace" if lines > 1 and _is_signals(*shape) else "image", "width": shape[1], "lines": lines}
    for channels in (1, 3):
        side = math.isqrt(shape[0] // channels)
        if side >= SMALLEST_SIDE and channels * side**2 == shape[0] and _looks_square(flat, side, channels):
            return {"view": "image", "width": side, "channels": channels}
    return {"view": "trace" if shape[0] >= SHORTEST_TRACE else "table", "width": math.isqrt(shape[0] - 1) + 1}


def _looks_square(flat: np.ndarray, side: int, channels: int) -> bool:
    """In a flattened image, a value is nearer to the one a whole line on than to the one half a line on."""
    sample = np.nan_to_num(flat[:64].astype(float))
    below, aside = (
        np.abs(sample[:, lag:] - sample[:, :-lag]).mean() for lag in (side * channels, side // 2 * channels)
    )
    return bool(below < 0.75 * aside)
