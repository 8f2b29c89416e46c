"""People's answers, already checked, and what they do to a run."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from autodal_mpi.storage.run import History, Readings, Rows, Run, VoteTable
from autodal_mpi.storage.votes import SETTLE, standing, weigh

WEIGHED = "several people"  # in /history/who


@dataclass(frozen=True)
class Answered:
    rows: Rows  # a row stands once for each person
    labels: list[str | None]  # "" skips the row, and None takes the person's answer back
    people: list[str]  # "" if nobody is named
    readings: Readings
    user: str  # who recorded them
    why: str
    time: float

    def apply(self, run: Run) -> None:
        """A named person's answer is a vote. An unnamed one is the label, and so settles any votes on its row."""
        run.readings += self.readings
        named = np.array(self.people, object) != ""
        is_vote = np.isin(self.rows.row, np.concatenate([run.votes.row, self.rows.row[named]]))
        self._record(run, self.rows[~is_vote], [self.labels[at] for at in np.flatnonzero(~is_vote)], self.user)
        if is_vote.any():
            self._vote(run, np.flatnonzero(is_vote))
            self._follow_votes(run, set(self.rows.row[is_vote].tolist()))

    def _vote(self, run: Run, which: np.ndarray) -> None:
        rows, seen = self.rows.row[which], len(run.history)
        earlier = run.labels[np.isin(run.labels.row, np.setdiff1d(rows, run.votes.row)) & (run.labels.source != "self")]
        run.votes += VoteTable.of(earlier.row, action="label", label=run.answers_in(earlier), time=self.time, seen=seen)
        labels, people = [self.labels[at] for at in which], [self.people[at] for at in which]
        actions = [
            "undo" if label is None else SETTLE if not person else "label" if label else "skip"
            for label, person in zip(labels, people, strict=True)
        ]
        columns = {"who": people, "time": self.time, "why": self.why, "seen": seen}
        run.votes += VoteTable.of(rows, action=actions, label=[label or "" for label in labels], **columns)

    def _follow_votes(self, run: Run, rows: set[int]) -> None:
        """New answers also shift the people's reliabilities, and with them the labels of other disputed rows."""
        weighing, skipped = weigh(run), set(standing(run.votes).row.tolist())
        disputed = run.history[run.history.find(weighing.disputed)[run.history.find(weighing.disputed) >= 0]]
        rows = rows.union(disputed.row[np.isin(disputed.who, [WEIGHED, *filter(None, set(run.votes.who))])].tolist())
        authors = {
            (row, label): person or self.user
            for row, label, person in zip(self.rows.row.tolist(), self.labels, self.people, strict=True)
        }
        groups: dict[str, dict[int, str | None]] = defaultdict(dict)
        for row in sorted(rows):
            label = weighing.labels.get(row, "" if row in skipped else None)
            groups[authors.get((row, label), WEIGHED)][row] = label
        known = run.known_rows + self.rows
        for who, labels in groups.items():
            self._record(run, known[known.find(list(labels))], list(labels.values()), who)

    def _record(self, run: Run, rows: Rows, labels: list[str | None], who: str) -> None:
        undone = np.array([label is None for label in labels], bool)
        run.record(rows[~undone], [label for label in labels if label is not None], who, self.why, when=self.time)
        rows = rows[undone & ~run.is_open(rows.row)]
        run.record(rows, [""] * len(rows), who, self.why, blank="undo", when=self.time)


def history_of(run: Run, person: str) -> tuple[History, np.ndarray]:
    """A named person's own answers, or else the run's; and how long the run's history was before each."""
    if not person:
        return run.history, np.arange(len(run.history))
    votes = run.votes[run.votes.who == person]
    return History.of(**vars(votes)), votes.seen
