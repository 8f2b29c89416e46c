import sys

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from benchmarks.functions import FUNCTIONS, pool
from benchmarks.process import measure
from benchmarks.results import stored
from benchmarks.saving import error_ratio, headline, read_curves, saving, write_curves
from benchmarks.scores import Outcome, calibration_error, score

LABELS = np.arange(10, 301, 10)


def test_a_curve_that_falls_twice_as_fast_saves_half_the_labels():
    assert saving(0.9 - LABELS / 250, 0.9 - LABELS / 500) == pytest.approx(2)
    assert saving(0.9 - LABELS / 500, 0.9 - LABELS / 500) == pytest.approx(1)


def test_a_bump_is_averaged_with_its_neighbour():
    steady = 0.9 - LABELS / 500
    bumpy, flat = steady.copy(), steady.copy()
    bumpy[[8, 9]], flat[[8, 9]] = (0.68, 0.73), 0.705
    assert saving(bumpy, steady) == pytest.approx(saving(flat, steady))


def test_the_error_ratio_is_against_the_best_peer_from_the_third_round():
    ours = np.where(LABELS < 30, 1, 0.045)
    assert error_ratio(ours, [np.full(30, 0.095), np.full(30, 0.195)]) == pytest.approx(0.5)


def test_an_error_never_reached_counts_as_twice_the_budget():
    assert saving(np.ones(30), 0.9 - LABELS / 500) == pytest.approx(100 / 600)


def test_the_headline_takes_the_strongest_peer_overall_and_per_pool():
    expected = {"strongest peer": 2, "best per pool": 2**0.5, "worst pool": 1}
    assert headline(np.array([[1, 8], [4, 2]])) == pytest.approx(expected)


def test_curves_survive_their_file(tmp_path):
    write_curves(tmp_path / "peers.csv", {"pool": {"forest": np.array([0.5, 0.25])}})
    assert (tmp_path / "peers.csv").read_text() == "pool,peer,10,20\npool,forest,0.5,0.25\n"
    assert read_curves(tmp_path / "peers.csv")["pool"]["forest"].tolist() == [0.5, 0.25]


def test_over_and_under_confidence_do_not_cancel():
    confidence, correct = np.array([1, 1, 0.5, 0.5]), np.array([True, False, True, True])
    assert calibration_error(confidence, correct) == pytest.approx(0.5)


def test_scores_go_by_class_name_and_count_a_class_never_met():
    truth, predicted = np.array(list("aabbc")), np.array(list("abbba"))
    probability = np.array([[0, 1], [0.6, 0.4], [0.9, 0.1], [0.8, 0.2], [0.3, 0.7]])
    scores = score(Outcome(np.array(["b", "a"]), predicted, probability, labelled=np.array([0])), truth)
    assert scores["error"] == pytest.approx(0.4)
    assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, predicted))
    assert [scores[f"area_{name}"] for name in "abc"] == pytest.approx([(1 + 2 / 3) / 2, 1, 1 / 5])
    assert scores["calibration_error"] == pytest.approx((0.6 + 0.1 + 0.2 + 0.7) / 4)


def test_each_ranks_memory_is_measured_apart_from_the_launcher(tmp_path):
    hold = "import os, time; block = b'x' * (int(os.environ['PMI_RANK']) * 200 << 20); time.sleep(1.5)"
    usage = measure(["mpirun", "-n", 2, sys.executable, "-c", hold], tmp_path / "log")
    small, large = sorted(usage["rank_mib"])
    assert large - small == pytest.approx(200, abs=5)
    assert usage["total_mib"] > small + large


def test_a_failure_is_never_stored_as_a_result(tmp_path):
    with pytest.raises(RuntimeError, match=r"status 1:\nbroken"):
        stored(tmp_path / "result.json", lambda: measure([sys.executable, "-c", "exit('broken')"], tmp_path / "log"))
    assert stored(tmp_path / "result.json", lambda: 1) == stored(tmp_path / "result.json", lambda: 2) == 1


def test_no_side_runs_with_the_variables_that_slow_blas(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    measure(["sh", "-c", "echo ${OPENBLAS_CORETYPE-unset}"], tmp_path / "log")
    assert (tmp_path / "log").read_text() == "unset\n"


@pytest.mark.parametrize(
    ("name", "place", "least"),
    [
        ("branin-2", [(np.pi + 5) / 15, 2.275 / 15], 0.397887),
        ("camel-2", [3.0898 / 6, 1.2874 / 4], -1.0316),
        ("hartmann-3", [0.114614, 0.555649, 0.852547], -3.86278),
        ("rosenbrock-4", [0.4] * 4, 0),
        ("ackley-5", [0.4] * 5, 0),
        ("hartmann-6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
        ("levy-7", [0.55] * 7, 0),
        ("styblinski-tang-8", [0.2096466] * 8, -39.16617 * 8),
    ],
)
def test_the_standard_functions_have_their_published_minima(name, place, least):
    assert FUNCTIONS[name][0](np.array([place])) == pytest.approx([least], abs=1e-3)
    assert pool(name, 0)[1].min() > least
