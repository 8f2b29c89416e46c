"""The paper's figures 2 to 5, and its ablation, drawn from whatever has been measured."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from benchmarks.plots import panels
from benchmarks.reproduce.claims import gains
from benchmarks.reproduce.measured import NAMES, SHOWN, Measured
from benchmarks.reproduce.protocol import ABNORMAL, RECALLS, Task

COLOURS = dict(zip(SHOWN, ("black", "C3", "C0", "C1", "C2", "C4", "C5", "C9"), strict=True))


def style(method: str) -> dict[str, Any]:
    return {"color": COLOURS[method], "label": NAMES[method]}


def lines(panel: Axes, measured: Measured, cells: list[Task], along: str, key: str = "accuracy") -> None:
    cells = sorted(cells, key=lambda cell: getattr(cell, along))
    positions = [getattr(cell, along) for cell in cells]
    for method in SHOWN:
        if any(measured.runs(cell, method) for cell in cells):
            means, intervals = 100 * np.array(
                [[f(c, method, key) for c in cells] for f in (measured.mean, measured.interval)]
            )
            panel.errorbar(positions, means, intervals, marker="o", markersize=3, elinewidth=0.6, **style(method))
    ticks = [f"{100 * x:g}%" if along == "share" else str(x) for x in positions]
    panel.set(xscale="log", xlim=(positions[0] / 1.3, positions[-1] * 1.3), ylabel=f"{key}, %")
    panel.set_xlabel("labelled" if along == "share" else along)
    panel.set_xticks(positions, ticks)
    panel.minorticks_off()


def by_set(path: Path, measured: Measured, part: str, along: str, key: str) -> None:
    with panels(path, measured.protocol.sets, columns=3) as axes:
        for panel, name in zip(axes, measured.protocol.sets, strict=True):
            lines(panel, measured, [cell for cell in measured.settings(part) if cell.data == name], along, key)


def bars(path: Path, measured: Measured) -> None:
    cells = [cell for cell in measured.settings("cells") if cell.share == measured.protocol.shares[1]]
    with panels(path, [f"{cell.data}, {cell.share:.0%} labelled" for cell in cells], columns=3) as axes:
        for panel, cell in zip(axes, cells, strict=True):
            for index, method in enumerate(name for name in SHOWN if measured.runs(cell, name)):
                mean, interval = 100 * measured.mean(cell, method), 100 * measured.interval(cell, method)
                panel.bar(index, mean, yerr=interval, ecolor="grey", **style(method))
            panel.set(xticks=[], ylabel="accuracy, %", ylim=(0, 100))


def precision_recall(axes: list[Axes], measured: Measured, part: str) -> None:
    cell = measured.curve_setting(part)
    for panel, name in zip(axes, ABNORMAL, strict=False):
        for method in SHOWN:
            if curves := measured.values(cell, method, f"precision_{name}"):
                panel.plot(RECALLS, np.mean(curves, axis=0), linewidth=1.2, **style(method))
        panel.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))


def ablation(path: Path, measured: Measured) -> None:
    cells = measured.settings("ablation")
    with panels(path, [cell.data for cell in cells], columns=3) as axes:
        for panel, cell in zip(axes, cells, strict=True):
            for index, (name, gain) in enumerate(gains(measured, cell).items()):
                panel.bar(index, gain, color=f"C{index}", label=f"{name} tuned")
            panel.set(xticks=[], ylabel="points over DAL")


def draw_all(folder: Path, measured: Measured) -> None:
    by_set(folder / "figure-2.png", measured, "cells", "share", "accuracy")
    bars(folder / "figure-3.png", measured)
    by_set(folder / "figure-4.png", measured, "iterations", "evaluations", "error")
    classes = [f"class {name}" for name in ABNORMAL]
    with panels(folder / "figure-5.png", [*classes, "by share labelled", "by shards"], columns=3) as axes:
        precision_recall(axes, measured, "heartbeats")
        lines(axes[4], measured, measured.settings("heartbeats"), "share")
        lines(axes[5], measured, measured.settings("shards"), "shards")
    with panels(folder / "figure-5-noisy.png", classes, columns=2) as axes:
        precision_recall(axes, measured, "noisy")
    ablation(folder / "ablation.png", measured)
