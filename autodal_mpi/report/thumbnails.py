"""Small pictures of rows that are signals or images, for a page without scripts."""

import base64
import struct
import zlib

import numpy as np

from autodal_mpi.report.markup import Markup, tag
from autodal_mpi.report.panels import array_panel, columns_panel
from autodal_mpi.storage.run import DataSource
from autodal_mpi.storage.schema import Schema

SIDE = 48  # pixels kept of an image
POINTS = 160  # kept of a trace
MOST_LINES = 3


def thumbnails(source: DataSource, features: np.ndarray) -> list[Markup | None]:
    """A picture for each row of `features`, in the labelling page's view of them. None for a plain table's."""
    schema = Schema.from_json(source.schema) if source.schema else None
    if not schema or not 0 < len(schema.numbers) == len(schema.learnt) <= features.shape[1]:
        return [None] * len(features)
    numbers = features[:, : len(schema.numbers)] + schema.offsets
    if schema.shape:
        panel = array_panel("", numbers.reshape(-1, *schema.shape))
    else:
        panel = columns_panel("", {column.name: [] for column in schema.numbers}, numbers)
    if panel["view"] == "table":
        return [None] * len(features)
    rows = np.array([np.frombuffer(base64.b64decode(row), "u1" if panel["bytes"] else "<f4") for row in panel["rows"]])
    if panel["view"] == "trace":
        return [_trace(row.reshape(panel["lines"], -1)) for row in rows]
    return [_image(row.reshape(-1, panel["width"], panel["channels"])) for row in rows]


def _stretched(values: np.ndarray, top: int) -> np.ndarray:
    return np.interp(values, [values.min(), max(values.max(), np.nextafter(float(values.min()), np.inf))], [0, top])


def _trace(lines: np.ndarray) -> Markup:
    x = np.unique(np.linspace(0, lines.shape[1] - 1, POINTS).astype(int))
    drawn = [
        tag("polyline", points=" ".join(f"{a},{40 - b:.0f}" for a, b in enumerate(line.tolist())))
        for line in _stretched(lines[:MOST_LINES, x], 40)
    ]
    return tag("svg", *drawn, viewBox=f"0 -1 {len(x)} 42", preserveAspectRatio="none", class_="thumbnail")


def _image(pixels: np.ndarray) -> Markup:
    step = -(-max(pixels.shape[:2]) // SIDE)
    pixels = _stretched(pixels[::step, ::step, :3], 255).astype(np.uint8)
    height, width, channels = pixels.shape
    lines = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each starts with 0, for no filter
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if channels == 3 else 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(lines.tobytes()), b"IEND")
    png = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    address = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + png).decode()
    return tag("div", style=f"background-image:url({address})", class_="thumbnail", role="img", aria_label="The row")
