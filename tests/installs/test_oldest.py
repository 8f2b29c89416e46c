"""The oldest version of every library that setup.cfg allows really works."""

import configparser
import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from packaging.requirements import Requirement
from small_campaign import LEARNING, lay_out, true_label

ROOT = Path(__file__).parents[2]


def oldest_pins():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    extras = setup["options.extras_require"]
    for line in filter(None, (setup["options"]["install_requires"] + extras["mpich"] + extras["optuna"]).splitlines()):
        requirement = Requirement(line)
        bounds = [each.version for each in requirement.specifier if each.operator == ">="]
        assert bounds, f"{line} has no lower bound"
        yield f"{requirement.name}=={bounds[0]}"


@pytest.fixture(scope="module")
def oldest(new_environment):
    return new_environment(*oldest_pins(), borrows=False)


@pytest.fixture
def run_oldest(oldest, python, tmp_path):
    def run(*words, ranks=1):
        launcher = [oldest / "mpirun", "-n", ranks, oldest / "python"]
        return type(python)(launcher, folder=tmp_path)(*words, env={"PYTHONPATH": str(ROOT)}).stdout

    return run


def accuracy(path):
    with path.open(encoding="utf-8-sig") as file:
        right = [row["label"] == true_label(int(row["id"])) for row in csv.DictReader(file)]
    assert len(right) == 300
    return sum(right) / len(right)


def test_a_campaign_its_export_and_its_predictions(run_oldest, tmp_path):
    table = pyarrow.csv.read_csv(lay_out(tmp_path) / "labelled.csv")
    table = table.set_column(0, "x", pa.array(table["x"].to_numpy().astype("float16")))
    pyarrow.parquet.write_table(table, tmp_path / "labelled.parquet")

    def autodal(*words, ranks=1):
        return run_oldest("-m", "autodal_mpi", *words, ranks=ranks)

    assert "BLAS: openblas" in autodal("doctor")
    autodal("simulate", "labelled.parquet", "-o", "run.h5", *LEARNING, "--search", "tpe", ranks=2)
    autodal("export", "run.h5", "-o", "labels.csv")
    autodal("predict", "run.h5", "data.csv", "-o", "predicted.csv")
    autodal("report", "run.h5", "-o", "report.html")
    # Without the half-precision column the best possible is 0.85.
    assert min(accuracy(tmp_path / "labels.csv"), accuracy(tmp_path / "predicted.csv")) > 0.88


def test_the_estimators_learn_classes_and_numbers(run_oldest):
    program = """
import numpy as np
from autodal_mpi.estimator import AutoDALClassifier, AutoDALRegressor
X = np.random.default_rng(0).normal(size=(200, 2))
y = X.sum(axis=1)
for estimator, outcome in (AutoDALClassifier(), y > 0), (AutoDALRegressor(), y):
    print(estimator.fit(X[:60], outcome[:60]).score(X, outcome))"""
    assert min(map(float, run_oldest("-c", program).split())) > 0.85


def test_every_module_imports(run_oldest):
    program = """
import importlib, pkgutil, autodal_mpi
for module in pkgutil.walk_packages(autodal_mpi.__path__, "autodal_mpi."):
    if module.name != "autodal_mpi.__main__":
        print(importlib.import_module(module.name).__name__)"""
    assert "autodal_mpi.api" in run_oldest("-c", program).split()
