"""A column of words: whether it holds categories, free text, or names and codes that say nothing about other rows."""

import math
import re
from collections import Counter
from statistics import fmean

import numpy as np

from autodal_mpi.ingest import cells
from autodal_mpi.storage.schema import CATEGORY, KEPT, OTHER, TEXT, UNUSED, WIDE, Column

DENSE_CATEGORIES = 64
MOST_CATEGORIES = 10_000
_MOST_COUNTED = 50_000  # different values; counting on would cost time and memory for each row
_SAMPLE = 2_000
_FEW = 20
_ROWS_PER_ID = 4  # with fewer, an id column numbers the rows of a few files

_WORD = re.compile(r"[^\W\d_]{2}")
_TAG_SEPARATOR = re.compile(r" ?[|;] ?|,(?! )")  # Action|Drama
_SEQUENCE_NAME = re.compile(r"(.*[\W_])?(seq|sequence|dna|rna|protein|peptide|smiles)", re.I)
_NUMBERED = re.compile(r"\d{4}")  # an accession number, not the sequence itself
_BASES = re.compile(r"[acgtun]{8,}", re.I)
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")  # scripts without spaces
_PATH = re.compile(r"([a-z]:|~|\.{0,2})[/\\].*|\w+://\S*|[^\s/\\]+[/\\].*\.\w{2,4}", re.I)
_MEDIA_FILE = re.compile(r"\S\.(jpe?g|png|gif|bmp|webp|svg|tiff?|dcm|wav|mp[34]|flac|pdf)$", re.I)
_PEOPLE = re.compile(
    r"((full|first|last|sur|given|family|user|customer|client|patient|passenger|employee|student|contact|person)\W?_?)?"
    r"name|author|customer|client|patient|passenger|employee|student|contact|person|owner",
    re.I,
)
_WRITING = re.compile(r"text|title|descr|product|item|subject|comment|note|message|headline|review|query|summary", re.I)


class Words:
    """Counts a column's different cells, and gives each a code in the order met."""

    def __init__(self, column: Column, endless: bool) -> None:
        self.column, self._endless = column, endless
        self.counts: Counter[str] = Counter()
        self.first_rows: dict[str, int] = {}
        self.sample: list[str] = []  # of different cells, as written
        self._sample_size: float = _SAMPLE
        self.full = False  # it has stopped counting
        self._codes: dict[str, int] = {}

    def code(self, spelling: str, count: int, row: int) -> float:
        cell = cells.folded(spelling)
        return math.nan if cell in cells.MISSING else self._count(cells.whole_number(cell), spelling, count, row)

    def absorb(self, other: "Words", first_row: int) -> np.ndarray:
        """Count the cells of a block that was read elsewhere. Returns our code for each of its codes; and last, NaN."""
        met = zip(other.counts.items(), other.sample, other.first_rows.values(), strict=True)
        codes = [self._count(cell, spelling, count, first_row + row) for (cell, count), spelling, row in met]
        return np.array([*codes, np.nan], np.float32)

    def blank_copy(self, column: Column) -> "Words":
        other = Words(column, endless=True)
        other.full, other._sample_size = self.full, math.inf
        return other

    def positions(self) -> np.ndarray:
        """For each code, the position among the column's categories; and last, NaN."""
        known = {category: position for position, category in enumerate(self.column.categories)}
        if self.column.categories == ("no", "yes"):
            known |= {spelling: known[answer] for spelling, answer in cells.YES_NO.items()}
        return np.array([*(known.get(cell, OTHER) for cell in self._codes), np.nan], np.float32)

    def unseen(self) -> list[str]:
        return [cell for cell, position in zip(self._codes, self.positions(), strict=False) if position == OTHER]

    def decide(self, chosen: bool, declared: bool) -> None:
        """Settle the column's kind. The user has `chosen` to learn from it, or its file has `declared` categories."""
        column, different, rows = self.column, len(self.counts), self.counts.total()
        few = different <= DENSE_CATEGORIES and not self.full
        unique = self.full or different > max(_FEW, rows / 2) or different == rows >= 8
        if column.kept and not chosen:  # named like an id
            if self.full or different < 2 or different * _ROWS_PER_ID > rows:
                column.kind, column.note = KEPT, "named like an id"
            else:
                self._choose_categories()
        elif not chosen and sum(bool(_MEDIA_FILE.search(cell)) for cell in self.sample) > 0.9 * len(self.sample):
            column.kind, column.note, column.kept = KEPT, "file names, which often give the class away", True
        elif declared and few:
            self._choose_categories()
        elif self._is_free_text(unique) or (chosen and unique and not (few and self._are_codes())):
            self.learn_as_text()
        elif unique:
            column.kind = KEPT
            column.note = f"more than {_MOST_COUNTED:,} different values" if self.full else "differs in most rows"
        else:
            self._choose_categories()

    def learn_as_text(self) -> None:
        column = self.column
        column.kind, column.note, column.missing, column.kept = TEXT, "", 0, True

    def is_lettered(self) -> bool:
        text = "".join(self.sample)
        return sum(map(str.isalpha, text)) > 0.7 * len(text)

    def _count(self, cell: str, spelling: str, count: int, row: int) -> int:
        if cell not in self._codes:
            if len(self._codes) >= _MOST_COUNTED and not self._endless:
                self.full = True
                return 0
            self._codes[cell], self.first_rows[cell] = len(self._codes), row
            self.sample += [spelling.strip()] * (len(self.sample) < self._sample_size)
        self.counts[cell] += count
        return self._codes[cell]

    def _are_codes(self) -> bool:
        return all(map(cells.is_number, self.sample))

    def _are_sequences(self) -> bool:
        """Of bases, amino acids or atoms."""
        named = _SEQUENCE_NAME.fullmatch(self.column.name) and fmean(map(len, self.sample)) >= 8
        return bool(named and not any(map(_NUMBERED.search, self.sample))) or all(map(_BASES.fullmatch, self.sample))

    def _are_tags(self) -> bool:
        """Lists drawn from a few words."""
        tags = [tag for cell in self.sample for tag in _TAG_SEPARATOR.split(cell)]
        return len(tags) > 1.5 * len(self.sample) and 5 * len(set(tags)) < len(tags)

    def _is_free_text(self, unique: bool) -> bool:
        """Sentences are free text. Shorter phrases are if they seldom repeat, and are not people's names or paths."""
        if 2 * sum(bool(_PATH.fullmatch(cell)) for cell in self.sample) >= len(self.sample):
            return False
        if unique and (self._are_sequences() or self._are_tags()):
            return True
        words = [[word for word in cell.split() if _WORD.search(word)] for cell in self.sample]
        length = max(fmean(map(len, words)), len(_UNSPACED.findall("".join(self.sample))) / 2.5 / len(words))
        capitals = [next(filter(str.isalpha, word), "").isupper() for cell in words for word in cell]
        titled = sum(capitals) > 0.8 * len(capitals)
        if _WRITING.search(self.column.name):
            shortest = 1.5
        elif _PEOPLE.fullmatch(self.column.name):
            shortest = 6 if titled else 4
        else:
            shortest = 3.5 if titled else 1.9
        once = sum(count == 1 for count in self.counts.values())
        if unique or once > max(DENSE_CATEGORIES, len(self.counts) / 2):
            return length >= shortest
        return len(self.counts) > _FEW and length >= max(shortest, 4)

    def _choose_categories(self) -> None:
        column, counts = self.column, self.counts
        if set(counts) <= set(cells.YES_NO):
            answers: Counter[str] = Counter()
            for cell, count in counts.items():
                answers[cells.YES_NO[cell]] += count
            counts = answers if len(answers) == 2 else counts
        if len(counts) == 1 and not column.missing:
            column.kind, column.note = UNUSED, "the same in every row"
            return
        common = sorted(counts, key=lambda cell: (-counts[cell], cell))[:MOST_CATEGORIES]
        column.kind = CATEGORY if len(common) <= DENSE_CATEGORIES else WIDE
        column.categories = tuple(sorted(common))
        column.fill = float(column.categories.index(common[0]))
        if len(counts) > len(common):
            column.note = f"{len(counts) - len(common):,} rarer ones count as none of these"
