"""Deals rows to the open pages and takes their answers. Any thread may call it, and no call waits for a fit."""

import dataclasses
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import this_user
from autodal_mpi.labels.class_names import resolve
from autodal_mpi.labels.lines import Line
from autodal_mpi.labels.numbers import shown_guesses
from autodal_mpi.report.deck import deck_of
from autodal_mpi.serve.messages import Given, Visit
from autodal_mpi.serve.snapshot import Snapshot
from autodal_mpi.storage import journal
from autodal_mpi.storage.answered import Answered, history_of
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Questions, Readings, Rows, Run

ROWS_AHEAD = 5
ABSENT_SECONDS = 15.0  # after which a page's rows go to others
_RESERVE = 200  # rows of earlier queues, in case a fit takes long


@dataclass
class _Tab:
    seen: float = 0.0
    holding: list[str] = field(default_factory=list)  # shown, and not yet answered
    passed: list[str] = field(default_factory=list)  # left for later
    ahead: list[str] = field(default_factory=list)


class _Heard(NamedTuple):
    time: float
    tab: str = ""
    order: int = 0
    label: str | None = None
    number: int = -1  # among this server's answers


class Desk:
    def __init__(self, run_path: Path, run: Run, pool: Pool, people: list[str], overlap: float) -> None:
        self._path, self._pool, self._people, self._overlap = run_path, pool, people, overlap
        self._lock, self.news = threading.Lock(), threading.Event()
        self._tabs: dict[tuple[str, str], _Tab] = {}  # by person and tab
        self._cards: dict[str, Questions] = {}  # one row each, by id
        self._queue: list[str] = []
        self._heard = {key: heard for person in people for key, heard in _last_answers(run, person).items()}
        self._recent: dict[tuple[str, str], _Heard] = {}  # by person and id: not yet in the snapshot
        self._dealt: set[str] = set()
        self.answers = 0  # so far
        self.publish(run, 0)

    def publish(self, run: Run, answers: int) -> None:
        """Deal from `run`, which holds at least the first so many `answers`."""
        snapshot = Snapshot.of(run, self._people, self._overlap)
        tables = (snapshot.queue, snapshot.doubted, *snapshot.seconds.values())
        cards = {id: table[at : at + 1] for table in tables for at, id in enumerate(table.id)}
        older = [id for id in self._queue if id not in cards][:_RESERVE]
        still_open = (
            run.is_open([self._cards[id].row[0] for id in older]) & snapshot.queue.chosen.all()
        )  # a random sample is answered alone
        with self._lock:
            self._snapshot = snapshot
            self._queue = [*snapshot.queue.id, *np.array(older, object)[still_open]]
            self._cards = {id: self._cards[id] for id in {*self._dealt, *self._queue} - cards.keys()} | cards
            self._recent = {key: heard for key, heard in self._recent.items() if heard.number >= answers}

    def held(self) -> Questions:
        """The rows that are on someone's screen, or were left for later."""
        with self._lock:
            ids = {id for tab in self._present() for id in (*tab.holding, *tab.passed)}
            return self._together(sorted(ids & self._cards.keys()))

    def spare_rows(self) -> int:
        """How many rows of the queue nobody has been given."""
        with self._lock:
            return len(set(self._queue) - self._taken() - {id for tab in self._present() for id in tab.passed})

    def rows_wanted(self, answers: int) -> int:
        """Enough to outlast the next fit, if so many `answers` came during the last."""
        with self._lock:
            return max(2 * ROWS_AHEAD * max(len(self._present()), 1), min(2 * answers, _RESERVE))

    def sync(self, person: str, visit: Visit) -> dict[str, Any]:
        """When this returns, the visit's answers are on disk."""
        with self._lock:
            refused = [{"id": given.id, "why": why} for given in visit.answers if (why := self._take(person, given))]
            self._tabs[person, visit.tab] = tab = _Tab(time.monotonic(), visit.holding, visit.passed)
            tab.ahead = self._deal(person, tab)
            snapshot, standing = self._snapshot, self._standing()
            self._dealt.update(tab.ahead, snapshot.doubted.id)
            new = self._together(
                [id for id in dict.fromkeys([*tab.ahead, *snapshot.doubted.id]) if id not in visit.have]
            )
        parts = filter(len, (new[new.source == "audit"], new[new.source != "audit"]))
        decks = [deck_of(snapshot.run, self._pool, part, shown_guesses(snapshot.run, part)) for part in parts]
        return {"refused": refused, "ahead": tab.ahead, "decks": decks, "standing": standing}

    def _take(self, person: str, given: Given) -> str | None:
        """Returns why the answer is refused, if it is. One that has been heard, or outdated, is dropped."""
        card = self._cards.get(given.id) or self._found(given.id)
        if card is None:
            return f"the data has no row with the id {given.id!r}"
        row, now = int(card.row[0]), time.time() - given.age / 1000
        last = self._heard.get((person, row), _Heard(-np.inf))
        if given.order <= last.order if given.tab == last.tab else now < last.time:
            return None
        try:
            label = None if given.label is None else self._read(given)
        except InputError as error:
            return str(error).splitlines()[-1].strip()
        readings = Readings.of([row], label=label or "", sheet=f"page {given.tab}", order=given.order, who=person)
        rows = Rows.of(**vars(card))
        if self._snapshot.room <= 0 and last.number < 0 and given.id not in self._asked_again():
            rows = Rows.of(**vars(card) | {"source": "given"})  # dealt long ago, and the budget has gone to others
        answered = Answered(rows, [label], [person], readings, this_user(), "answered live", now)
        journal.append(self._path, self._snapshot.run, answered)
        self._heard[person, row] = self._recent[person, given.id] = _Heard(
            now, given.tab, given.order, label, self.answers
        )
        self.answers += 1
        self.news.set()
        return None

    def _read(self, given: Given) -> str:
        run = dataclasses.replace(self._snapshot.run, classes=self._classes())
        assert given.label is not None
        (label,) = resolve(run, [Line(f"id {given.id}", given.id, given.label.strip())], sure=[given.label.strip()])
        if label is None:
            raise InputError(f"id {given.id}: {given.label!r} marks a missing value")
        return label

    def _found(self, id: str) -> Questions | None:
        """A page may still hold an answer about a row that an earlier server dealt."""
        rows = self._pool.find([id])
        if rows[0] < 0 or self._pool.ids(rows) != [id]:
            return None
        present = max(len(self._snapshot.run.rounds) - 1, 0)
        return Questions.in_pool(self._pool, rows, round=present, chosen=True, source="oracle")

    def _deal(self, person: str, tab: _Tab) -> list[str]:
        snapshot, taken = self._snapshot, self._taken()
        second_ids = {id for table in snapshot.seconds.values() for id in table.id}
        seconds = [
            id for id in snapshot.seconds.get(person, Questions.of()).id if id not in taken and id not in tab.passed
        ]
        seconds = seconds[: max(snapshot.seconds_due - len(taken & second_ids), 0)]
        passed = {id for other in self._present() for id in other.passed}
        free = sorted((id for id in self._queue if id not in taken), key=passed.__contains__)
        room = snapshot.room - len(taken - self._asked_again())
        # With few rows left, each page gets its share.
        return (seconds + free[: max(-(-room // len(self._present())), 0)])[:ROWS_AHEAD]

    def _asked_again(self) -> set[str]:
        return {id for table in (self._snapshot.doubted, *self._snapshot.seconds.values()) for id in table.id}

    def _taken(self) -> set[str]:
        answered = {id for (_, id), heard in self._recent.items() if heard.label is not None}
        return answered.union(*(tab.holding + tab.ahead for tab in self._present()))

    def _present(self) -> list[_Tab]:
        self._tabs = {key: tab for key, tab in self._tabs.items() if time.monotonic() - tab.seen < ABSENT_SECONDS}
        return list(self._tabs.values())

    def _classes(self) -> list[str]:
        run = self._snapshot.run
        return (
            []
            if run.numeric
            else list(dict.fromkeys([*run.classes, *filter(None, (h.label for h in self._recent.values()))]))
        )

    def _standing(self) -> dict[str, Any]:
        """Counts the answers that the model has yet to see, too."""
        standing, classes, queued = self._snapshot.standing, self._classes(), set(self._queue)
        fresh = [heard.label for (_, id), heard in self._recent.items() if id in queued and heard.label is not None]
        counts = Counter(dict(zip(standing["classes"], standing["counts"], strict=True))) + Counter(fresh)
        return standing | {
            "classes": classes,
            "counts": [counts[name] for name in classes],
            "labels": standing["labels"] + sum(map(bool, fresh)),
            "spent": standing["spent"] + len(fresh),
        }

    def _together(self, ids: list[str]) -> Questions:
        return sum((self._cards[id] for id in ids), Questions.of())


def _last_answers(run: Run, person: str) -> dict[tuple[str, int], _Heard]:
    history, readings = history_of(run, person)[0], run.readings[run.readings.who == person]
    history = history[history.source != "given"]
    pages = {
        row: (sheet.removeprefix("page "), order)
        for row, sheet, order in zip(readings.row.tolist(), readings.sheet, readings.order.tolist(), strict=True)
    }
    times = zip(history.row.tolist(), history.time.tolist(), strict=True)
    return {(person, row): _Heard(when, *pages.get(row, ("", 0))) for row, when in times}
