"""The stored results, as means over runs. Whatever has not been run is NaN."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.reproduce.protocol import KERNELS, RIVALS, Protocol, Task

SHOWN = ("default", "paper", *RIVALS)
NAMES = {
    "default": "autodal, default",
    "paper": "autodal, --method paper",
    "aer": "AER",
    "assl": "ASSL-style+US",
    "usdm": "USDM-style",
    "dal": "DAL",
    "flaml": "FLAML (for Auto-WEKA)",
    "auto-sklearn": "auto-sklearn",
}


class Measured:
    """A cell is a task's run 0, standing for all of its runs. `paper` is the kernel that did better there."""

    def __init__(self, folder: Path, protocol: Protocol) -> None:
        self.protocol = protocol
        self.records: dict[Task, list[dict[str, Any]]] = defaultdict(list)
        for path in sorted(folder.glob("tasks/*.json")):
            record = json.loads(path.read_text())
            self.records[Task(*record["task"])._replace(run=0)].append(record)

    def settings(self, part: str) -> list[Task]:
        """A part's cells with the method left blank."""
        return list(dict.fromkeys(task._replace(method="") for task in self.protocol.cells(part)))

    def curve_setting(self, part: str) -> Task:
        """Where precision and recall are compared: the heartbeats' second share, and the noisy set's only one."""
        return self.settings(part)[1 if part == "heartbeats" else 0]

    def runs(self, setting: Task, method: str) -> list[dict[str, Any]]:
        if method == "paper":
            done = [kernel for kernel in KERNELS if self.runs(setting, kernel)]
            method = max(done, key=lambda kernel: self.mean(setting, kernel), default=KERNELS[0])
        return self.records.get(setting._replace(method=method), [])

    def values(self, setting: Task, method: str, key: str = "accuracy") -> list[Any]:
        return [record[key] for record in self.runs(setting, method) if key in record]

    def mean(self, setting: Task, method: str, key: str = "accuracy") -> float:
        return float(np.mean(self.values(setting, method, key) or np.nan))

    def interval(self, setting: Task, method: str, key: str = "accuracy") -> float:
        """Half the width of the mean's 95% Student interval; 0 for a single run, which gives none."""
        values = self.values(setting, method, key)
        return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if len(values) > 1 else 0.0

    def best(self, setting: Task, methods: tuple[str, ...], key: str = "accuracy") -> str:
        return max(methods, key=lambda method: np.nan_to_num(self.mean(setting, method, key), nan=-1))

    def lead(self, setting: Task, method: str, others: tuple[str, ...], key: str = "accuracy") -> float:
        """In points, over the best of the others that have been run."""
        return round(
            100 * (self.mean(setting, method, key) - self.mean(setting, self.best(setting, others, key), key)), 9
        )

    def complete(self, settings: list[Task], methods: tuple[str, ...]) -> bool:
        return all(self.runs(setting, method) for setting in settings for method in methods)

    def cell_text(self, setting: Task, method: str, key: str = "accuracy") -> str:
        if not (count := len(self.values(setting, method, key))):
            return ""
        interval = f" ± {100 * self.interval(setting, method, key):.1f}" if count > 1 else ""
        refusals = "\\*" if any(self.values(setting, method, "refused")) else ""
        return f"{100 * self.mean(setting, method, key):.1f}{interval} ({count}){refusals}"
