"""A small table with known labels, and the means to answer about it and to read the results without autodal."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest


class Blobs:
    """240 rows in three overlapping classes, whose names and ids are the kind that careless code loses."""

    def __init__(self):
        random = np.random.default_rng(0)
        codes = np.repeat([0, 1, 2], [120, 80, 40])
        self.X = (2.6 * np.eye(4)[codes] + random.normal(size=(240, 4))).round(3)
        self.y = np.array(["cat", "None", "0"])[codes]
        self.ids = [f"{row + 5:04d}" for row in range(240)]
        self.truth = dict(zip(self.ids, self.y.tolist(), strict=True))

    def write(self, path="data.csv", known=(), rows=range(240)):
        lines = [
            {"name": self.ids[row], "site": f"s{row % 3}", **dict(zip("abcd", self.X[row], strict=True))}
            | {"label": self.y[row] if row in known else ""}
            for row in rows
        ]
        return Files.write(path, lines)

    def answer(self, path="answers.csv", queries="run.queries.csv", which=slice(None)):
        return Files.write(path, [line | {"label": self.truth[line["id"]]} for line in Files.read(queries)[which]])

    def oracle(self, queries):
        return self.y[queries.rows]


class Files:
    @staticmethod
    def read(path):
        with open(path, newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    @staticmethod
    def write(path, lines):
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, lines[0])
            writer.writeheader()
            writer.writerows(lines)
        return Path(path)

    @staticmethod
    def get(path, name):
        with h5py.File(path) as file:
            dataset = file[name]
            return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[:]

    def predicted(self, path):
        return self.get(path, "classes")[self.get(path, "predictions/class")]

    def bits(self, path):
        """All that a run has asked and learnt."""
        names = ("classes", "labels/row", "labels/class", "labels/round", "rounds/labels", "search/loss")
        found = {name: self.get(path, name).tolist() for name in names}
        return found | {"probability": self.get(path, "predictions/probability").tobytes()}


@pytest.fixture
def blobs():
    return Blobs()


@pytest.fixture
def files():
    return Files()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
