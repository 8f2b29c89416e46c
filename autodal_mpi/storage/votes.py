"""Weighing several people's answers about one row, by how often each is right elsewhere."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.storage.run import Run, VoteTable

SETTLE = "settle"  # the action of an answer that overrules the people's
_STEPS = 30
_USUAL_ACCURACY, _PRIOR_ANSWERS = 0.8, 4.0
_TIE = 1e-3  # in favour of the earlier answer


@dataclass(frozen=True)
class Weighing:
    votes: VoteTable  # those that stand and name a class or a number, oldest first
    labels: dict[int, str]  # by row
    confidence: dict[int, float]  # in that label; for numbers, it only ranks the rows
    reliability: dict[str, float]  # by person: the chance of being right, or the standard deviation of their numbers

    @property
    def disputed(self) -> list[int]:
        """Rows with differing answers that nobody has settled, the least certain first."""
        votes = self.votes[~np.isin(self.votes.row, self.votes.row[self.votes.action == SETTLE])]
        rows = {row for row, label in zip(votes.row.tolist(), votes.label, strict=True) if label != self.labels[row]}
        return sorted(rows, key=lambda row: (self.confidence[row], row))


def standing(votes: VoteTable) -> VoteTable:
    """Each person's last word on each row, unless they took it back."""
    last = {key: at for at, key in enumerate(zip(votes.row.tolist(), votes.who, strict=True))}
    votes = votes[np.array(sorted(last.values()), int)]
    return votes[votes.action != "undo"]


def weigh(run: Run) -> Weighing:
    votes = standing(run.votes)
    votes = votes[(votes.label != "") & ~np.isin(votes.row, votes.row[(votes.action == SETTLE) & (votes.label == "")])]
    if not len(votes):
        return Weighing(votes, {}, {}, {})
    rows, row = np.unique(votes.row, return_inverse=True)
    people, person = np.unique(votes.who, return_inverse=True)
    settled = votes.action == SETTLE
    informative = (np.bincount(row)[row] > 1) & ~settled
    if run.numeric:
        values, confidence, reliability = _weighed_numbers(votes.label.astype(float), row, person, informative, settled)
        labels = run.names(values)
    else:
        labels, confidence, reliability = _weighed_classes(votes.label, row, person, informative, settled)
    by_row = (dict(zip(rows.tolist(), each.tolist(), strict=True)) for each in (labels, confidence))
    return Weighing(votes, next(by_row), next(by_row), dict(zip(people, reliability.tolist(), strict=True)))


def _weighed_classes(
    labels: np.ndarray, row: np.ndarray, person: np.ndarray, informative: np.ndarray, settled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dawid and Skene's EM, with one accuracy for each person and errors spread evenly over the other classes."""
    names, name = np.unique(labels, return_inverse=True)
    classes = max(len(names), 2)
    _, first, option = np.unique(row * classes + name, return_index=True, return_inverse=True)
    row_of = row[first]  # an option is a class that someone gave a row
    unnamed = classes - np.bincount(row_of)
    accuracy = np.full(person.max() + 1, _USUAL_ACCURACY)
    for _ in range(_STEPS):
        weights = np.maximum(np.log(accuracy * (classes - 1) / (1 - accuracy)), _TIE)
        scores = np.bincount(option, np.where(settled, 1e6, weights[person]))
        top = np.zeros(len(unnamed))
        np.maximum.at(top, row_of, scores)
        odds = np.exp(scores - top[row_of])
        chance = odds / (np.bincount(row_of, odds) + unnamed * np.exp(-top))[row_of]
        right, judged = np.bincount(person, chance[option] * informative), np.bincount(person, informative)
        accuracy = (right + _USUAL_ACCURACY * _PRIOR_ANSWERS) / (judged + _PRIOR_ANSWERS)
    ranked = np.lexsort((first, scores < top[row_of] - _TIE, row_of))
    best = ranked[np.unique(row_of[ranked], return_index=True)[1]]
    return labels[first[best]], chance[best], accuracy


def _weighed_numbers(
    values: np.ndarray, row: np.ndarray, person: np.ndarray, informative: np.ndarray, settled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """EM for normal errors, with one variance for each person."""
    base = np.zeros(row.max() + 1)  # one of the row's answers, so that answers which agree are kept exactly
    base[row] = values
    base[row[settled]] = values[settled]
    offsets, is_open = values - base[row], np.bincount(row, settled) == 0
    usual = float(np.mean(offsets[informative] ** 2)) if offsets[informative].any() else 1.0
    variance = np.full(person.max() + 1, usual)
    for _ in range(_STEPS):
        precision = np.bincount(row, 1 / variance[person])
        mean = is_open * np.bincount(row, offsets / variance[person]) / precision
        squares = ((offsets - mean[row]) ** 2 + (is_open / precision)[row]) * informative
        variance = (np.bincount(person, squares) + usual) / (np.bincount(person, informative) + 1)
    spread = np.bincount(row, squares) / np.bincount(row) + 1 / precision
    return base + mean, 1 / (1 + is_open * spread / usual), np.sqrt(variance) * offsets.any()
