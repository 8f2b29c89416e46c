"""A whole run in memory. docs/run-file.md describes each part. A row is a position in the user's input."""

# ruff: noqa: RUF009 (column() returns a dataclass field)

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from autodal_mpi.settings import Settings
from autodal_mpi.storage.columns import Cell, Records, Table, column
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.row_features import BLOCK_CELLS, TEXT_CELLS, FeatureCopy, blocks_of, read_features
from autodal_mpi.storage.text import as_text


@dataclass
class DataSource:
    fingerprint: str
    rows: int
    columns: int
    paths: list[str] = field(default_factory=list)  # what the user gave; none for data in memory
    pool: str = ""  # the pool file that the ranks read
    options: dict[str, Any] = field(default_factory=dict)  # how the data was imported
    schema: dict[str, Any] = field(default_factory=dict)  # how its columns became features


@dataclass
class Rows(Table):
    """Pool rows, with all that is needed to take an answer about them without the pool."""

    id: np.ndarray = column(str)
    feature_source: np.ndarray = column(object)  # a FeatureSource, shared by many rows
    digest: np.ndarray = column(np.uint64)  # of its text and sparse content; 0 if it has none
    round: np.ndarray = column(np.int32)  # the fit that asked about the row; 0 for a given label
    chosen: np.ndarray = column(bool)  # picked by a query strategy, not given or drawn at random
    source: np.ndarray = column(str)  # who answers: given, oracle, audit or self

    @classmethod
    def of(cls, row: Any = (), **columns: Any) -> Self:
        if "features" in columns:
            columns["feature_source"] = FeatureCopy(np.asarray(row), np.asarray(columns["features"], np.float32))
        return super().of(row, **columns)

    @classmethod
    def in_pool(cls, pool: Pool, rows: np.ndarray, **columns: Any) -> Self:
        """A batch takes a copy of its features, so that its answers can be saved even if the pool is lost."""
        few = len(rows) * pool.columns <= BLOCK_CELLS
        source = FeatureCopy(rows, pool.features_at(rows)) if few else pool
        if pool.schema.digested and len(rows):
            blocks = blocks_of(len(rows), max(pool.columns, TEXT_CELLS))
            columns["digest"] = np.concatenate([pool.digests_at(rows[block]) for block in blocks])
        return cls.of(rows, id=pool.ids(rows), feature_source=source, **columns)

    @property
    def features(self) -> np.ndarray:
        """Read into memory, float32. Of a table that may be long, take a block of rows at a time."""
        return read_features(self.row, self.feature_source)


@dataclass
class Labels(Rows):
    class_: np.ndarray = column(np.int32)  # index into Run.classes; 0 where outcomes are numbers
    value: np.ndarray = column(np.float64, np.nan)  # the number


@dataclass
class Questions(Rows):
    guess: np.ndarray = column(str)  # a class name or a number; "" if there is none or it is hidden
    confidence: np.ndarray = column(np.float32, np.nan)  # of a number, its standard deviation


@dataclass
class History(Table):
    """Every answer that changed something, in the order received. It only ever grows."""

    action: np.ndarray = column(str)  # label, correct, skip, fail or undo
    label: np.ndarray = column(str)  # the class name or the number; "" for skip and fail
    round: np.ndarray = column(np.int32)
    source: np.ndarray = column(str)
    time: np.ndarray = column(np.float64)  # seconds since 1970, UTC
    who: np.ndarray = column(str)
    why: np.ndarray = column(str)


@dataclass
class VoteTable(Table):
    """Every answer about a row that a named person has answered. The row's label is weighed from them."""

    action: np.ndarray = column(str)  # label, skip, undo or settle
    label: np.ndarray = column(str)
    who: np.ndarray = column(str)  # "" if nobody was named
    time: np.ndarray = column(np.float64)
    why: np.ndarray = column(str)
    seen: np.ndarray = column(np.int64)  # the history's length before it


@dataclass
class Readings(Table):
    """Every answer read from a person, also one that changed nothing. They tell a newer answer from an older."""

    label: np.ndarray = column(str)  # "" for a skip, or for an answer undone on the page
    sheet: np.ndarray = column(str)  # the queries file or the browser that it came from, if that is known
    order: np.ndarray = column(np.int64)  # among a browser's answers; else 0
    who: np.ndarray = column(str)  # "" if nobody was named


@dataclass
class Outputs(Table):
    """What an oracle printed besides the label: one entry for each row and column."""

    name: np.ndarray = column(str)
    text: np.ndarray = column(str)


@dataclass
class Doubts(Table):
    """Labels as the last fit saw them when each was held out."""

    label: np.ndarray = column(str)
    doubt: np.ndarray = column(np.float32, np.nan)  # the probability that the label is wrong
    suggested: np.ndarray = column(str)


@dataclass
class Map(Table):
    """A 2-D overview of a sample of the pool and of the labelled rows."""

    position: np.ndarray = column(np.float32)  # rows x 2
    class_: np.ndarray = column(np.int32, -1)
    value: np.ndarray = column(np.float64, np.nan)  # where outcomes are numbers
    deviation: np.ndarray = column(np.float64, np.nan)


@dataclass
class LastFit:
    events: int  # how many entries of the history it had seen
    best: dict[str, Cell]
    state_before: dict[str, Any]  # the learner's state that it started from
    state: dict[str, Any]  # and the one it ended in


@dataclass(frozen=True)
class Predictions:
    """Consecutive rows. A row that was labelled at the fit has its own label, with probability 1."""

    classes: np.ndarray  # int32, -1 while no class is known
    probability: np.ndarray  # float32, one column for each of Run.classes
    unreached: np.ndarray  # bool: no path in the graph leads from this row to a label
    failing: np.ndarray | None = None  # the chance that the oracle fails on the row, once any call has

    def __len__(self) -> int:
        return len(self.classes)


@dataclass(frozen=True)
class Estimates:
    """Consecutive rows, where outcomes are numbers: float64, NaN while none is known. A labelled row has its answer."""

    value: np.ndarray
    deviation: np.ndarray
    low: np.ndarray  # of the 90% interval
    high: np.ndarray
    above: np.ndarray | None = None  # the chance of exceeding --level
    failing: np.ndarray | None = None  # the chance that the oracle fails on the row, once any call has

    def __len__(self) -> int:
        return len(self.value)


@dataclass
class Predicted:
    """What the run file's predictions are. The arrays themselves stay on disk."""

    round: int
    events: int
    counts: dict[str, int]  # rows per predicted class, in the order of the probabilities' columns
    unreached: int


@dataclass
class Audit:
    round: int  # of the predictions under test
    events: int  # the history's length when the sample was drawn
    per_class: bool
    population: dict[str, int]  # rows that could have been drawn, per predicted class
    rows: list[int]
    predicted: list[str]
    # Kept current as answers arrive: size, answered, correct, accuracy (None before any answer), low, high, and
    # "classes", which holds the same per predicted class. For numbers: rmse in place of accuracy, mae and covered.
    result: dict[str, Any] = field(default_factory=dict)
    intervals: list[list[float]] = field(default_factory=list)  # for numbers: each row's low and high
    groups: list[str] = field(default_factory=list)  # each row's, if the sample was split over the groups


@dataclass
class Run:
    settings: Settings
    data: DataSource
    options: dict[str, Any] = field(default_factory=dict)  # of the campaign: budget, batch, oracle, ...
    versions: dict[str, str] = field(default_factory=dict)  # of the libraries that computed the last fit
    created: float = field(default_factory=time.time)
    finished: str = ""  # why the run is done; empty while it is not
    classes: list[str] = field(default_factory=list)
    classes_fixed: bool = False  # by --classes
    labels: Labels = field(default_factory=Labels.of)  # the current ones, in the order first labelled
    history: History = field(default_factory=History.of)
    readings: Readings = field(default_factory=Readings.of)
    votes: VoteTable = field(default_factory=VoteTable.of)
    journalled: list[str] = field(default_factory=list)  # the journal's entries that the run already holds
    outputs: Outputs = field(default_factory=Outputs.of)
    pending: Questions = field(default_factory=Questions.of)  # the last batch, answered rows included
    unlabelled: Questions = field(default_factory=Questions.of)  # from before it: unanswered, skipped or failed
    rounds: Records = field(default_factory=lambda: _records("labels", "batch", "seconds"))
    search: Records = field(default_factory=lambda: _records("round", "loss"))
    fit: LastFit | None = None
    sample_classes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    doubts: Doubts = field(default_factory=Doubts.of)
    overview: Map = field(default_factory=Map.of)
    audits: list[Audit] = field(default_factory=list)
    truth: dict[str, np.ndarray] = field(default_factory=dict)  # simulate: confusion matrix, curves; by name
    evidence: dict[str, np.ndarray] = field(default_factory=dict)  # what the stopping rules go by
    model: dict[str, np.ndarray] = field(default_factory=dict)  # the fitted model, as a model file holds it
    predicted: Predicted | None = None  # None: the next save holds no predictions

    @property
    def numeric(self) -> bool:
        return self.settings.task == "number"

    @property
    def waiting(self) -> Questions:
        """The rows of the last batch that have no answer yet."""
        last = self.history.find(self.pending.row)
        answered = ~self.is_open(self.pending.row)
        # An audit may ask about a row that the model labelled itself.
        own = self.history.source[last[answered]] == "self"
        answered[answered] = ~own | (self.pending.source[answered] == "self")
        return self.pending[~answered]

    @property
    def excluded(self) -> np.ndarray:
        """Skipped and failed rows, which are never asked about again."""
        rows = np.setdiff1d(self.history.row, self.labels.row)
        return rows[~self.is_open(rows)]

    @property
    def known_rows(self) -> Rows:
        """Every row that the run has asked about or holds a label for, once each, the pending batch first."""
        others = self.labels[self.pending.find(self.labels.row) < 0]
        return Rows.of(**vars(self.pending)) + Rows.of(**vars(self.unlabelled)) + Rows.of(**vars(others))

    @property
    def spent(self) -> int:
        """Rows that count against the budget: asked about in a round, then answered, skipped or failed."""
        first = self.history[np.unique(self.history.row, return_index=True)[1]]
        asked = first.row[(first.source == "oracle") | (first.source == "self")]
        return int(np.count_nonzero(~self.is_open(asked)))

    @property
    def fit_is_current(self) -> bool:
        return self.fit is not None and self.fit.events == len(self.history)

    @property
    def status(self) -> str:
        """Waiting for answers, ready to compute, or done. `lease.holder` says whether it is running."""
        if not self.fit_is_current:
            return "ready"
        if len(self.waiting):
            return "waiting"
        return "done" if self.finished else "ready"

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.labels.class_, minlength=len(self.classes))[: len(self.classes)]

    def is_open(self, rows: Any) -> np.ndarray:
        """Whether each row has never been answered, or its answer was taken back."""
        last = self.history.find(rows)
        is_open: np.ndarray = last < 0
        is_open[~is_open] = self.history.action[last[~is_open]] == "undo"
        return is_open

    def names(self, classes: Any) -> np.ndarray:
        """The names of class indices, "" for -1; or, where outcomes are numbers, the text of values."""
        if self.numeric:
            return np.array(as_text(np.asarray(classes, float)), object)
        return np.array([*self.classes, ""], object)[classes]

    def answers_in(self, labels: Labels) -> np.ndarray:
        """As text, whatever the task."""
        return self.names(labels.value if self.numeric else labels.class_)

    def outputs_at(self, rows: np.ndarray) -> dict[str, list[str]]:
        """The oracle's further columns, "" where it printed none."""
        tables = {name: self.outputs[self.outputs.name == name] for name in sorted(set(self.outputs.name))}
        return {name: np.append(table.text, "")[table.find(rows)].tolist() for name, table in tables.items()}

    def ask(self, questions: Questions) -> None:
        """Make `questions` the pending batch. Rows left open in the last one can still be answered later."""
        earlier = self.unlabelled + self.pending
        self.unlabelled = earlier[(self.labels.find(earlier.row) < 0) & (questions.find(earlier.row) < 0)]
        self.pending = questions

    def record(
        self, rows: Rows, names: Sequence[str] | np.ndarray, who: str, why: str, blank: str = "skip", when: float = 0
    ) -> History:
        """Take one checked answer for each of distinct `rows`, and return the entries that this adds to the history.

        A name is a class, new or not, or a number; "" records the action `blank` and withdraws the row's label.
        An answer that repeats the current one changes nothing.
        """
        answers = np.asarray(names, object)
        slot, last = self.labels.find(rows.row), self.history.find(rows.row)
        action = np.array([blank, "label", "correct"], object)[np.where(answers == "", 0, 1 + (slot >= 0))]
        seen = last >= 0
        before = self.history[last[seen]]
        confirmed = (before.source == "self") & (rows.source[seen] != "self")
        changed = ~seen
        changed[seen] = (
            (before.label != answers[seen])
            | confirmed
            | ((before.label == "") & (before.action != blank) & (blank != "fail" or before.action == "undo"))
        )
        if not changed.all():
            rows, answers, slot, action = rows[changed], answers[changed], slot[changed], action[changed]

        classes, values = self._encoded(answers.tolist())
        known = slot >= 0
        self.labels.class_[slot[known]] = classes[known]
        self.labels.value[slot[known]] = values[known]
        self.labels.source[slot[known]] = rows.source[known]
        if (withdrawn := self.labels.class_ < 0).any():
            self.labels = self.labels[~withdrawn]
        self.labels += Labels.of(**vars(rows), class_=classes, value=values)[~known & (classes >= 0)]
        set_aside = Questions.of(**vars(rows[(classes < 0) & (self.pending.find(rows.row) < 0)]))
        self.unlabelled = self.unlabelled[rows.find(self.unlabelled.row) < 0] + set_aside

        events = History.of(**vars(rows), action=action, label=answers, time=when or time.time(), who=who, why=why)
        self.history += events
        return events

    def _encoded(self, answers: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The class, -1 for "", and the value of each answer. New classes are added."""
        if self.numeric:
            values = np.array([float(answer or "nan") for answer in answers])
            return -np.isnan(values).astype(np.int32), values
        self.classes += [name for name in dict.fromkeys(answers) if name and name not in self.classes]
        index = {name: position for position, name in enumerate(self.classes)}
        return np.array([index.get(name, -1) for name in answers], np.int32), np.full(len(answers), np.nan)

    def add_round(
        self, fit: LastFit, figures: Mapping[str, Cell], evaluations: Sequence[Any], sample_classes: np.ndarray
    ) -> None:
        """Record a fit of the current labels, which makes the stored predictions and model obsolete.

        `figures` go to /rounds: seconds, batch, error, "phase/NAME", ... Each evaluation has params, loss and terms.
        """
        moved = self._moved(sample_classes) if len(sample_classes) == len(self.sample_classes) > 0 else np.nan
        self.search.extend(
            [
                {"round": len(self.rounds), "loss": each.loss, **each.terms, **_within("params", each.params)}
                for each in evaluations
            ]
        )
        self.rounds.extend([{"labels": len(self.labels), "moved": moved, **figures, **_within("best", fit.best)}])
        self.fit, self.sample_classes, self.predicted, self.model = fit, sample_classes, None, {}
        self.doubts = Doubts.of(self.labels.row, label=self.answers_in(self.labels))  # scored after the last fit

    def _moved(self, sample: np.ndarray) -> float:
        """The share of the sample that changed class; or how far its values moved, as a share of their spread."""
        if not self.numeric:
            return float(np.mean(sample != self.sample_classes))
        spread = max(float(np.std(sample)), float(np.std(self.sample_classes)))
        return float(np.sqrt(np.mean((sample - self.sample_classes) ** 2)) / spread) if spread > 0 else np.nan

    def set_classes(self, names: list[str]) -> None:
        """Reorder, add or remove classes, keeping every stored index true. Each label's class must stay."""
        if names[: len(self.classes)] != self.classes:
            renumbered = np.array(
                [names.index(name) if name in names else -1 for name in self.classes] + [-1], np.int32
            )
            self.labels.class_ = renumbered[self.labels.class_]
            self.overview.class_ = renumbered[self.overview.class_]
            self.sample_classes = renumbered[self.sample_classes]
            self.model = {}  # it knows the classes by their old numbers
        self.classes = names

    def drop_unused_classes(self) -> None:
        """Before a fit: forget names, such as corrected typos, that no label has any more."""
        if not self.classes_fixed:
            self.set_classes([name for name, count in zip(self.classes, self.class_counts, strict=True) if count])


def _records(*names: str) -> Records:
    return Records({name: np.empty(0) for name in names})


def _within(group: str, values: Mapping[str, Cell]) -> dict[str, Cell]:
    return {f"{group}/{name}": value for name, value in values.items()}
