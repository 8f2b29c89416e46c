"""What the benchmarks' figures share: a grid of panels, and one legend for all of them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure


@contextmanager
def panels(path: Path, titles: Sequence[str], columns: int) -> Iterator[list[Axes]]:
    columns = min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = Figure((max(9.5, 3.4 * columns), 2.6 * rows + 0.7), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1, title=title) for index, title in enumerate(titles)]
    yield axes
    entries: dict[str, Artist] = {}
    for panel in axes:
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
        panel.spines[["top", "right"]].set_visible(False)
        handles, names = panel.get_legend_handles_labels()
        entries.update(zip(names, handles, strict=True))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
