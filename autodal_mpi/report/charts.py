"""Charts as inline SVG, whose size is bounded by their pixels and not by their data."""

import math

import numpy as np

from autodal_mpi.report.markup import Markup, tag

WIDTH, HEIGHT = 520, 310
# The margins leave room for the larger lettering that makes up for a phone's smaller picture.
LEFT, RIGHT, TOP, BOTTOM = 64, 28, 32, 52
MOST_X_LABELS = 6
MAP_MARGIN = 8
PALETTE = ["#3b7dd8", "#f08c1e", "#2ca25f", "#e0434b", "#9467d0", "#17b0c4", "#e573b9", "#a3a914", "#96633f", "#7d8796"]


def colour(index: int) -> str:
    return PALETTE[index] if index < len(PALETTE) else f"hsl({index * 137.5 % 360:.0f} 60% {38 + index % 3 * 11}%)"


def ticks(low: float, high: float, whole: bool = False) -> np.ndarray:
    """Round values that span low to high."""
    if high - low <= 1e-9 * abs(high):
        high = low + (1 if whole else abs(low) or 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 8.001)
    step = max(step, 1) if whole else step
    return np.arange(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1) * step


def dots(x: np.ndarray, y: np.ndarray, **attributes: object) -> Markup:
    """One path for all points, each pixel once. The stroke's width is the dots' size."""
    pixels = np.unique(_pixels(x, y, 0) @ [1, 1j])
    return tag("path", d="".join(f"M{each.real:.0f} {each.imag:.0f}h0" for each in pixels.tolist()), **attributes)


def spread(values: np.ndarray, length: int) -> np.ndarray:
    """Pixels on a map. A few far rows are drawn at the edge, or they would squeeze all others together."""
    low, high = np.quantile(values.astype(float), [0.005, 0.995])
    low, high = max(values.min(), low - (high - low) / 4), min(values.max(), high + (high - low) / 4)
    if low >= high:
        return np.full(len(values), length / 2)
    return np.interp(values, [low, high], [MAP_MARGIN, length - MAP_MARGIN])


def _pixels(x: np.ndarray, y: np.ndarray, decimals: int) -> np.ndarray:
    points = np.column_stack([x, y]).astype(float).round(decimals)
    return points[np.isfinite(points).all(axis=1)]


class Chart:
    """Axes that end at their outer ticks. Values that are not finite are left out; those above the top sit on it."""

    def __init__(self, x_ticks: np.ndarray, y_ticks: np.ndarray, x_title: str, y_title: str, shares: str = "") -> None:
        """`shares` names the axes, "x" or "y", that show percentages."""
        self._x_ticks, self._y_ticks, self._title = x_ticks, y_ticks, f"{y_title} against {x_title}"
        bottom = HEIGHT - BOTTOM
        (x_origin, x_title), (y_origin, y_title) = _counted_from(x_ticks, x_title), _counted_from(y_ticks, y_title)
        self._parts = [
            tag("text", x_title, x=(LEFT + WIDTH - RIGHT) / 2, y=HEIGHT - 5, text_anchor="middle"),
            tag("text", y_title, x=0, y=15),
        ]
        labelled = x_ticks[:: 1 if len(x_ticks) <= MOST_X_LABELS else 2]
        for tick, x in zip(labelled, self._x(labelled).round(1), strict=True):
            self._parts.append(tag("path", d=f"M{x} {bottom}v4", class_="grid"))
            self._parts.append(
                tag("text", _number(tick - x_origin, "x" in shares), x=x, y=bottom + 24, text_anchor="middle")
            )
        for tick, y in zip(y_ticks, self._y(y_ticks).round(1), strict=True):
            self._parts.append(tag("path", d=f"M{LEFT} {y}H{WIDTH - RIGHT}", class_="grid"))
            self._parts.append(
                tag("text", _number(tick - y_origin, "y" in shares), x=LEFT - 6, y=y, dy=4, text_anchor="end")
            )

    def line(self, x: np.ndarray, y: np.ndarray, stroke: str) -> None:
        points = _pixels(self._x(x), self._y(y), 1)
        if len(points) > 2 * WIDTH:
            # The highest and lowest point of each pixel column draw the same line.
            groups = np.split(points, np.flatnonzero(np.diff(points[:, 0].round())) + 1)
            points = np.concatenate([group[sorted({group[:, 1].argmin(), group[:, 1].argmax()})] for group in groups])
        written = " ".join(f"{across:g},{down:g}" for across, down in points.tolist())
        self._parts.append(tag("polyline", points=written, stroke=stroke, stroke_width=2 if len(points) < 200 else 1))
        if len(points) <= 40:
            self._parts.append(
                tag("path", d="".join(f"M{at}h0" for at in written.split()), stroke=stroke, class_="mark")
            )

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, fill: str) -> None:
        outline = _pixels(self._x(np.r_[x, x[::-1]]), self._y(np.r_[low, high[::-1]]), 1)
        written = " ".join(f"{across:g},{down:g}" for across, down in outline.tolist())
        self._parts.append(tag("polygon", points=written, fill=fill, opacity=0.15))

    def dots(self, x: np.ndarray, y: np.ndarray, stroke: str) -> None:
        self._parts.append(dots(self._x(x), self._y(y), stroke=stroke, stroke_width=4, opacity=0.45))

    def interval(self, x: float, middle: float, low: float, high: float, stroke: str) -> None:
        across, (at, start, end) = self._x(np.array(x)).round(1), self._y(np.array([middle, low, high])).round(1)
        self._parts.append(tag("path", d=f"M{across} {start}h-4h8h-4V{end}h-4h8", stroke=stroke, stroke_width=1.5))
        self._parts.append(tag("path", d=f"M{across} {at}h0", stroke=stroke, stroke_width=8))

    def svg(self) -> Markup:
        return tag("svg", *self._parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=self._title)

    def _x(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(values, self._x_ticks[[0, -1]], [LEFT, WIDTH - RIGHT]))

    def _y(self, values: np.ndarray) -> np.ndarray:
        finite = np.where(np.isfinite(values), values, np.nan)
        return np.interp(finite, self._y_ticks[[0, -1]], [HEIGHT - BOTTOM, TOP])


def _counted_from(marks: np.ndarray, title: str) -> tuple[float, str]:
    """An origin for an axis whose ticks would differ only in their last digits, and a title that names it."""
    if abs(marks[0]) < 1000 * (marks[-1] - marks[0]):
        return 0, title
    return marks[0], f"{title}, counted from {marks[0]:.12g}"


def _number(tick: float, share: bool) -> str:
    if share:
        return f"{100 * tick:g}%"
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(tick) < 1e4 * size and tick % (size / 10) == 0:
            return f"{tick / size:g}{suffix}"
    return f"{tick:,g}"
