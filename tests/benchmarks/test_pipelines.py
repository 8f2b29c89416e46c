"""Each benchmark from its command line to its report, on tiny data. Peers run only where their environment exists."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.datasets import make_blobs

from benchmarks.process import PEER_PYTHON, ROOT
from benchmarks.reproduce.inputs import held_out_patients
from benchmarks.reproduce.methods import AUTOML_PYTHONS, Attempt, precisions
from benchmarks.reproduce.protocol import AUTOML, DELAYS, METHODS, QUICK, Protocol, Task, schedule
from benchmarks.rivals.dal import drawn_settings
from benchmarks.saving import read_curves, write_curves
from data.arrays import write_arrays

needs_peers = pytest.mark.skipif(not PEER_PYTHON.exists(), reason="`make .venv-bench` installs the peers")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    features, classes = make_blobs(400, n_features=6, centers=5, random_state=0)
    labels = np.array(list("NSVFQ"))[classes]
    write_arrays(folder / "heartbeats.h5", features, labels, record=np.arange(400) // 50 + 198)
    write_arrays(folder / "pools/blobs.h5", features, labels)
    pd.DataFrame(features).add_prefix("x").assign(label=classes % 2).to_csv(folder / "diabetes.csv", index=False)
    return folder


def benchmark(name, folder, results, *options, status=0):
    command = [sys.executable, "-m", f"benchmarks.{name}", folder, "--results", results, *options]
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_the_quick_reproduction_resumes_and_reports(data, tmp_path):
    methods = [method for method in METHODS if method not in AUTOML]
    options = ["--quick", "--jobs", 1, "--methods", *methods]
    benchmark("reproduce", data, tmp_path, *options[:4], "aer", "--parts", "cells")
    printed = benchmark("reproduce", data, tmp_path, *options)
    folder, tasks = tmp_path / "reproduce-quick", schedule(QUICK, list(DELAYS), methods, 1, 1)
    assert printed.split("# The paper")[0].count("accuracy") == len(tasks) - 2
    records = {task: json.loads((folder / "tasks" / f"{task.name}.json").read_text()) for task in tasks}
    assert {record["labels"] for task, record in records.items() if (task.data, task.share) == ("diabetes", 0.1)} == {
        20
    }
    assert records[Task("patients", "default", 0.05, 2)]["accuracy"] > 0.9
    page = (folder / "claims.md").read_text()
    assert "Reduced from the full protocol" in page
    assert "Not measured." not in page
    figures = [imread(path) for path in folder.glob("*.png")]
    assert len(figures) == 6
    assert all(np.ptp(pixels[..., :3], axis=2).max() > 0.3 for pixels in figures)  # only data is drawn in colour
    assert "other settings" in benchmark("reproduce", data, tmp_path, "--quick", "--automl-seconds", 9, status=1)


def test_the_ablation_frees_one_of_dals_draws(data, tmp_path):
    def settings(method):
        return Attempt(Task("diabetes", method, 0.1, run=4), QUICK, data / "heartbeats.h5", tmp_path).settings()

    drawn = drawn_settings(4)
    batch = drawn.pop("h")
    assert (settings("dal")["batch"], settings("dal")["overrides"]) == (batch, {"kernel": "knn", **drawn})
    assert (settings("tune-h")["batch"], settings("tune-h")["overrides"]) == ((1, 30), settings("dal")["overrides"])
    assert settings("tune-mu")["overrides"].keys() == {"kernel", "k", "sigma"}
    assert settings("paper-rbf")["overrides"] == {"kernel": "rbf"}


def test_each_patient_is_held_out_whole_and_once(data):
    folds = np.array([held_out_patients(data / "heartbeats.h5", run) for run in range(4)]).reshape(4, 8, 50)
    assert (folds.sum(axis=0) == 1).all()
    assert (folds == folds[:, :, :1]).all()
    assert (folds[:, 201 - 198] == folds[:, 202 - 198]).all()


def test_precision_is_read_where_each_recall_is_first_reached():
    curve = precisions(np.array([True, False, False, True, False]), np.array([0.9, 0.8, 0.7, 0.6, 0.5]))
    assert curve == [1] * 50 + [0.5] * 50


@pytest.mark.parametrize("tool", AUTOML)
def test_an_automl_rival_learns_from_its_labels(data, tmp_path, tool):
    if not AUTOML_PYTHONS[tool].exists():
        pytest.skip(f"`make {AUTOML_PYTHONS[tool].parents[1].name}` installs it")
    protocol = Protocol(automl_seconds=600)  # the evaluations end it
    figures = Attempt(Task("banana", tool, 0.25, evaluations=2), protocol, data / "heartbeats.h5", tmp_path).figures()
    assert (figures["labels"], figures["refused"]) == (100, False)
    assert figures["error"] < 0.3


def test_label_saving_against_given_curves(data, tmp_path):
    write_curves(tmp_path / "peers.csv", {"blobs": {"perfect-at-100": np.where(np.arange(30) < 9, 1.0, 0.0)}})
    printed = benchmark("labels", data / "pools", tmp_path, "--curves", tmp_path / "peers.csv", "--seeds", 1)
    assert "strongest peer 4.64" in printed  # five far-apart blobs take one batch: the cube root of 1 × 10 × 10
    assert (tmp_path / "labels/pools-noise-0/autodal/learning-curves.png").exists()


@needs_peers
def test_peers_keep_the_wrong_answers_that_they_get(data, tmp_path):
    options = ["--peers", "herding-margin-svm", "laplace-margin", "--peers-only", "--seeds", 1, "--noise", 0.1]
    benchmark("labels", data / "pools", tmp_path, *options)
    for curve in read_curves(tmp_path / "labels/pools-noise-0.1/peers.csv")["blobs"].values():
        assert 0.04 < curve[-1] < 0.15  # about 30 of the 400 rows were given a wrong label


@needs_peers
def test_the_speed_benchmark_scores_both_sides(data, tmp_path):
    benchmark("speed", data, tmp_path, "--only", "one-fit", "--repeats", 1)
    for name in ("autodal-one-fit", "label-spreading", "faiss-graphlearning"):
        figures = json.loads((tmp_path / f"speed/{name}.0.json").read_text())
        assert figures["labels"] == 4
        assert 0.15 < figures["error"] < 0.7  # four labels miss at least one of the five classes
