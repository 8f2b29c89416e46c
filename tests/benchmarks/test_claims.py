import json

import pytest

from benchmarks.reproduce.claims import ABLATIONS, COMPARISONS, claim_rows
from benchmarks.reproduce.measured import Measured
from benchmarks.reproduce.protocol import AUTOML, DELAYS, METHODS, Protocol, Task, schedule

FULL = Protocol()


def invented(folder, accuracy, runs=1):
    """Results for the full protocol, with `accuracy(task)` as each one's score; None leaves the task out."""
    (folder / "tasks").mkdir()
    for task in schedule(FULL, list(DELAYS), METHODS, runs, runs):
        if (value := accuracy(task)) is not None:
            areas = {f"area_{name}": value for name in "SVFQ"}
            record = {"task": task, "accuracy": value, **areas, "h": 20, "sigma": 30, "mu": 0.75}
            (folder / "tasks" / f"{task.name}.json").write_text(json.dumps(record))
    return Measured(folder, FULL)


def verdicts(measured, claims=COMPARISONS, method="paper"):
    return {claim: tuple(finding) for claim, *finding in claim_rows(measured, claims, (method,))}


def test_claims_hold_for_a_winner_and_fail_for_a_loser(tmp_path):
    ahead = {"paper-knn": 0.9, "paper-rbf": 0.1, "default": 0.5, "tune-sigma": 0.85, "tune-h": 0.83, "tune-mu": 0.81}
    measured = invented(
        tmp_path, lambda t: ahead.get(t.method, 0.8) + t.shards * (-1e-4 if t.method == "default" else 1e-4)
    )
    assert {verdict for _, verdict in verdicts(measured, COMPARISONS | ABLATIONS).values()} == {"holds"}
    assert {verdict for _, verdict in verdicts(measured, method="default").values()} == {"fails"}


@pytest.mark.parametrize(("lost", "expected"), [(2, ("23 of 25 cells", "holds")), (3, ("22 of 25 cells", "fails"))])
def test_two_cells_may_be_lost(tmp_path, lost, expected):
    def accuracy(task):
        if task.method == "aer" and task.data == "image" and task.share in FULL.shares[:lost]:
            return 0.9
        return 0.8 if task.method == "paper-rbf" else 0.7

    assert verdicts(invented(tmp_path, accuracy))["Best in 23 of 25 cells"] == expected


def test_a_missing_rival_or_part_is_said_to_be_missing(tmp_path):
    found = verdicts(invented(tmp_path, lambda t: 0.8 if t.method != "usdm" and t.data in FULL.sets else None))
    assert found["Best in 23 of 25 cells"] == ("25 of 25 cells, 25 of them tied", "holds on a partial run")
    assert found["2 points over DAL"] == ("+0.0 points on average, from +0.0 to +0.0", "fails")
    assert found["3 points ahead on the heartbeats"] == ("", "not measured")


def test_the_interval_is_students(tmp_path):
    measured = invented(tmp_path, lambda task: 0.7 + task.run / 10 if task.data == "image" else None, runs=3)
    assert measured.cell_text(Task("image", "", 0.1), "aer") == "80.0 ± 24.8 (3)"  # 4.303 × 10 / √3


def test_every_method_gets_the_same_number_of_labels():
    assert Task("banana", "aer", 0.1).labels(5300) == (106, 530)
    assert Task("banana", "flaml", 0.1).labels(5300) == (530, 530)
    assert Task("breast_cancer", "default", 0.001).labels(569) == (1, 2)


def test_every_small_cell_has_one_run_before_any_has_two():
    tasks = schedule(FULL, list(DELAYS), METHODS, runs=10, slow_runs=3)
    assert len(set(tasks)) == len(tasks)
    assert tasks[: 25 * 9] == FULL.cells("cells")
    assert max(task.run for task in tasks if task.method in AUTOML) == 2
    assert tasks[-1].data == "noisy"
