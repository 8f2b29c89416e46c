"""The speed benchmark's inputs, each built once and kept among the results."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv

from autodal_mpi.storage.atomic import replacing
from data import noisy
from data.arrays import creating, write_arrays

BLOCK = 50_000
LATENT = 16


@dataclass(frozen=True)
class Mixture:
    """Three overlapping Gaussian clusters for each class, on a curved surface of at most 16 dimensions."""

    rows: int
    columns: int
    classes: int = 10
    copies: int = 1  # of each distinct row

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        random = np.random.default_rng(0)
        latent = min(LATENT, self.columns)
        centres = random.standard_normal((3 * self.classes, latent))
        mixing = random.standard_normal((latent, self.columns)) / (2 * math.sqrt(latent))
        for start in range(0, self.rows, BLOCK):
            size = min(BLOCK, self.rows - start)
            clusters = random.integers(len(centres), size=math.ceil(size / self.copies))
            points = np.tanh((centres[clusters] + 0.6 * random.standard_normal((len(clusters), latent))) @ mixing)
            points += 0.02 * random.standard_normal(points.shape)
            rows = np.arange(size) // self.copies
            yield points[rows].astype(np.float32), np.char.add("c", (clusters[rows] % self.classes).astype("U4"))

    def write_hdf5(self, path: Path) -> None:
        with creating(path) as file:
            features = file.create_dataset("X", (self.rows, self.columns), np.float32)
            labels = file.create_dataset("y", self.rows, "S5")
            for index, (points, names) in enumerate(self.blocks()):
                rows = slice(index * BLOCK, index * BLOCK + len(names))
                features[rows], labels[rows] = points, names.astype("S")

    def write_csv(self, path: Path) -> None:
        header = [*(f"x{column}" for column in range(self.columns)), "label"]
        with replacing(path) as temporary, temporary.open("wb") as file:
            for index, (points, names) in enumerate(self.blocks()):
                table = pa.table([*points.T, names], header)
                pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=index == 0))


class Inputs:
    """`scale` below 1 shrinks every input, to check the benchmark itself."""

    def __init__(self, data: Path, folder: Path, scale: float) -> None:
        self.data, self.folder, self.scale = data, folder, scale
        folder.mkdir(parents=True, exist_ok=True)

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.scale))

    def heartbeats(self) -> Path:
        whole, part = self.data / "heartbeats.h5", self.folder / "heartbeats.h5"
        if self.scale == 1:
            return whole
        if not part.exists():
            with h5py.File(whole) as file:
                step = round(1 / self.scale)
                write_arrays(part, file["X"][::step], file["y"][::step])
        return part

    def noisy_heartbeats(self) -> Path:
        if not (path := self.folder / "noisy-heartbeats.h5").exists():
            noisy.build(self.heartbeats(), path)
        return path

    def mixture(self, mixture: Mixture, suffix: str = ".h5") -> Path:
        path = self.folder / f"mixture-{mixture.rows}x{mixture.columns}-{mixture.classes}-{mixture.copies}{suffix}"
        if not path.exists():
            (mixture.write_csv if suffix == ".csv" else mixture.write_hdf5)(path)
        return path
