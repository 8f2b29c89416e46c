"""The speed benchmark's inputs, each built once and kept among the results."""

from pathlib import Path

import h5py

from benchmarks.speed.synthetic import Mixture
from data import noisy
from data.arrays import write_arrays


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
        if not (path := self.folder / f"{mixture.name}{suffix}").exists():
            mixture.write(path, mixture.rows)
        return path
