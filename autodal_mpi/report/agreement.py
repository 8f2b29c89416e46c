"""How well the people who answered agree."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from autodal_mpi.storage.run import Run
from autodal_mpi.storage.votes import SETTLE, weigh


def agreement(run: Run) -> dict[str, Any] | None:
    """As plain JSON; None if no answer names its person."""
    weighing = weigh(run)
    votes = weighing.votes[weighing.votes.action != SETTLE]
    if not len(votes):
        return None
    by_row = defaultdict(list)
    for row, person, label in zip(votes.row.tolist(), votes.who, votes.label, strict=True):
        by_row[row].append((person, label))
    shared = defaultdict(list)
    for answers in by_row.values():
        for (first, one), (second, other) in combinations(sorted(answers), 2):
            shared[first, second].append((one, other))
    judged = {person for pair in shared for person in pair}
    return {
        "people": [
            {
                "name": name or None,
                "answers": int(count),
                "reliability": weighing.reliability[name] if name in judged else None,
            }
            for name, count in zip(*np.unique(votes.who, return_counts=True), strict=True)
        ],
        "pairs": [
            {"names": [name or None for name in pair], "rows": len(labels), **_compared(np.array(labels), run.numeric)}
            for pair, labels in sorted(shared.items())
        ],
        "disputed": len(weighing.disputed),
        "settled": len(weighing.votes) - len(votes),
    }


def _compared(labels: np.ndarray, numeric: bool) -> dict[str, float | None]:
    """Of two columns: the root mean square difference; or the share that agree, and Cohen's kappa."""
    if numeric:
        return {"difference": float(np.sqrt(np.mean(np.diff(labels.astype(float)) ** 2)))}
    same = float(np.mean(labels[:, 0] == labels[:, 1]))
    chance = float(sum(np.prod(np.mean(labels == name, axis=0)) for name in np.unique(labels)))
    return {"agreement": same, "kappa": (same - chance) / (1 - chance) if chance < 1 else None}
