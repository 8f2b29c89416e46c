"""Synthetic pools of any size, written a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from autodal_mpi.storage.atomic import replacing
from data.arrays import creating

BLOCK_VALUES = 5_000_000
LATENT = 16
VOCABULARY, WORDS = 30_000, 24


@dataclass(frozen=True)
class Mixture:
    """Three overlapping Gaussian clusters for each class, on a curved surface of at most 16 dimensions."""

    rows: int
    columns: int
    classes: int = 10  # 0: the outcome is a number
    copies: int = 1  # of each distinct row

    @property
    def name(self) -> str:
        return "-".join(map(str, [type(self).__name__.lower(), *vars(self).values()]))

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows, and their labels as text."""
        random, step = np.random.default_rng(0), min(BLOCK_VALUES // self.columns, 50_000)
        latent = min(LATENT, self.columns)
        centres = random.standard_normal((3 * (self.classes or 10), latent))
        mixing = random.standard_normal((latent, self.columns)) / (2 * math.sqrt(latent))
        for start in range(0, self.rows, step):
            size = min(step, self.rows - start)
            clusters = random.integers(len(centres), size=math.ceil(size / self.copies))
            hidden = centres[clusters] + 0.6 * random.standard_normal((len(clusters), latent))
            outcomes = (np.sin(hidden[:, 0]) + hidden[:, 1] * hidden[:, -1]).round(5).astype("U9")
            labels = np.char.add("c", (clusters % self.classes).astype("U4")) if self.classes else outcomes
            rows = np.arange(size) // self.copies
            yield self.shown(hidden, mixing, random)[rows], labels[rows]

    def shown(self, hidden: np.ndarray, mixing: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return (np.tanh(hidden @ mixing) + random.normal(0, 0.02, (len(hidden), self.columns))).astype(np.float32)

    def write(self, path: Path, known: int) -> None:
        """As HDF5 or CSV, with the labels of the first `known` rows."""

        def blocks() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            start = 0
            for rows, labels in self.blocks():
                yield start, rows, np.where(start + np.arange(len(rows)) < known, labels, "")
                start += len(rows)

        (_write_csv if path.suffix == ".csv" else _write_hdf5)(path, self.rows, blocks())


GIGABYTE = Mixture(900_000, 100)  # as CSV


class Signals(Mixture):
    """Each hidden value sets the strength of a wave, whose phase is random."""

    def shown(self, hidden: np.ndarray, mixing: np.ndarray, random: np.random.Generator) -> np.ndarray:
        angles = np.outer(np.geomspace(2, self.columns / 20, LATENT), np.linspace(0, 2 * np.pi, self.columns))
        waves = np.exp(hidden / 2 + 2j * np.pi * random.random(hidden.shape)) @ np.exp(1j * angles)
        return (waves.real + random.normal(0, 0.3, waves.shape)).astype(np.float32)


class Pictures(Mixture):
    """Square, in three colours. Each hidden value sets the brightness of a coloured blot."""

    def shown(self, hidden: np.ndarray, mixing: np.ndarray, random: np.random.Generator) -> np.ndarray:
        steps = np.linspace(-1, 1, math.isqrt(self.columns // 3))
        down, across = (np.exp(-np.square(steps - 6 * mixing[:, [axis]]) / 0.05) for axis in (0, 1))
        blots = np.einsum("ly,lx,lc->lyxc", down, across, 8 * mixing[:, 2:5])
        pixels = 128 + 40 * np.tensordot(hidden, blots, 1) + random.normal(0, 8, (len(hidden), *blots.shape[1:]))
        return pixels.clip(0, 255).astype(np.uint8)


class Texts(Mixture):
    """Words by Zipf's law. Half come from the vocabulary of a topic, drawn by the hidden values."""

    def shown(self, hidden: np.ndarray, mixing: np.ndarray, random: np.random.Generator) -> np.ndarray:
        letters = np.random.default_rng(1).integers(ord("a"), ord("z") + 1, (VOCABULARY, 6), np.uint8)
        words, shape = letters.view("S6").ravel().astype(str), (len(hidden), WORDS)
        topics = (2 * hidden[:, None] + random.gumbel(size=(*shape, LATENT))).argmax(axis=2)
        drawn = random.zipf(1.2, shape) + (random.random(shape) < 0.5) * (1 + topics) * (VOCABULARY // (LATENT + 1))
        return np.array([[" ".join(text)] for text in words[drawn % VOCABULARY].tolist()], object)


def _write_hdf5(path: Path, count: int, blocks: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
    with creating(path) as file:
        for start, rows, labels in blocks:
            file.require_dataset("X", (count, *rows.shape[1:]), rows.dtype)[start : start + len(rows)] = rows
            file.require_dataset("y", (count,), "S9")[start : start + len(rows)] = labels.astype("S")


def _write_csv(path: Path, count: int, blocks: Iterator[tuple[int, np.ndarray, np.ndarray]]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        for start, rows, labels in blocks:
            table = pa.table([*rows.T, labels], [*(f"x{column}" for column in range(rows.shape[1])), "label"])
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=start == 0))
