"""Answers, audits and the run file where outcomes are numbers."""

import csv

import h5py
import numpy as np
import pytest
from small_runs import asking, labels_of, run_on

from autodal_mpi.campaign.auditing import start_audit
from autodal_mpi.errors import InputError
from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.labels.answers import has_unrecorded, record_answers
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.carry import carry_labels
from autodal_mpi.labels.marks import Mark, export_marks, value_checksums
from autodal_mpi.labels.queries_file import csv_text
from autodal_mpi.oracles.hidden_numbers import compared, number_figures
from autodal_mpi.oracles.simulation import Simulation
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Audit, Estimates, LastFit, Predicted, Questions, Rows

X = np.random.default_rng(0).normal(size=(200, 2))
Y = 1e9 + X[:, 0]
ESTIMATES = Estimates(Y + 0.5, np.ones(200), Y - X[:, 1], Y + 2, above=np.ones(200))


def numeric(run, **settings):
    run.settings = Settings(task="number", **settings)
    return run


def write(path, lines):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(lines)
    return path


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "pool.h5"
    return import_pool([{"X": X, "y": Y}], path, DataOptions(task="number"), Progress(quiet=True))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.50", "-2e-7", "+3", "1.5D+03", "−4", "-0.0", "[2.5]"], ["1.5", "-2e-07", "3", "1500", "-4", "0", "2.5"]),
        (["3,5", "1,234", "1.200,25", "1 200,5"], ["3.5", "1.234", "1200.25", "1200.5"]),
        (["3.5", "1,234", "1.234"], ["3.5", "1234", "1.234"]),
        (["3.5", "2,25"], ["3.5", "2.25"]),
        (["0.1234567890123456", "nan", "#DIV/0!", "-", "skip", "-1"], ["0.1234567890123456", "-1"]),
        *(
            (["1", cell], "line 3: .* is no finite number")
            for cell in ("3 mm", "5%", "$4", "inf", "1e999", "high", "1-2")
        ),
        (["1", "1,234"], "line 3: .*decimal mark or a thousands separator"),
        (["1,5", "1.234"], "line 3: .*decimal mark or a thousands separator"),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, numbers):
    run = numeric(asking(list("abcdefg")))
    path = write(tmp_path / "answers.csv", [("id", "label"), *zip("abcdefg", cells, strict=False)])
    if isinstance(numbers, str):
        with pytest.raises(InputError, match=numbers):
            record_answers(run, path)
    else:
        record_answers(run, path)
        assert (list(labels_of(run).values()), run.labels.value.tolist()) == (numbers, list(map(float, numbers)))
    assert run.classes == [] and not len(run.class_counts)


def test_corrections_skips_and_a_spreadsheets_rounding(tmp_path):
    run = numeric(asking(list("abc")))
    record_answers(run, {"a": 0.1234567890123, "b": np.float32(2.5), "c": 7})
    record_answers(run, write(tmp_path / "a.csv", [("id", "label"), ("a", "0.123456789"), ("b", "3"), ("c", "skip")]))
    assert (run.labels.value.tolist(), run.excluded.tolist()) == ([0.1234567890123, 3], [2])


def test_the_queries_file_and_an_export_come_back_through_a_spreadsheet(pool, tmp_path):
    run, rows = numeric(run_on(pool)), np.arange(3)
    guesses = run.names([1e9 + 0.123456789, 1.23456789e-7, 3.00001])
    run.ask(Questions.in_pool(pool, rows, source="oracle", guess=guesses, confidence=[0.1, 1e-8, 1]))
    lines = list(csv.reader(csv_text(run, pool, run.waiting, True).splitlines()))
    assert [line[2] for line in lines] == ["guess", "1000000000.123", "1.2346e-07", "3"] and lines[0][3] == "deviation"
    lines[2][2] = "1.23E-07"
    assert not has_unrecorded(run, write(tmp_path / "run.queries.csv", lines))
    lines[3][2] = "3.4"
    with pytest.raises(InputError, match="written in the column 'guess'"):
        record_answers(run, write(tmp_path / "run.queries.csv", lines))

    marks = export_marks(Mark.of(run), list("012"), value_checksums(run, run.labels), np.array([1 / 3, 2 / 3, 3.2]))
    export = zip("012", ["0.333333333", "0.666666667", "3"], ["predicted"] * 3, marks, strict=True)
    record_answers(run, write(tmp_path / "out.csv", [("id", "label", "source", "autodal_pool"), *export]))
    assert labels_of(run) == {"2": "3"}


def test_a_simulation_is_stored_scored_and_carried(pool, tmp_path):
    run = numeric(run_on(pool), level=1e9)
    run.options["initial"] = "20"
    Simulation(run, pool).give_initial()
    assert np.array_equal(run.labels.value, Y[run.labels.row])
    assert number_figures(run, pool, 180 * 0.25) == pytest.approx({"error": np.sqrt(45 / 200), "rmse": 0.5})
    run.add_round(LastFit(20, {}, {}, {}), {}, [], np.array([0.0, 2]))
    run.add_round(LastFit(20, {}, {}, {}), {}, [], np.array([0.5, 2.5]))
    with Lease(tmp_path / "run.h5") as lease:
        runfile.save(lease, run, compared(run, pool, [ESTIMATES]))
        runfile.save(lease, runfile.load(lease.path))
    unlabelled = run.labels.find(np.arange(200)) < 0
    with h5py.File(lease.path) as file:
        assert (file.attrs["format_version"], file["rounds/moved"][1]) == (2, 0.5)
        assert (
            set(file["predictions"]) == {"value", "deviation", "low", "high", "above"} and "class" not in file["labels"]
        )
        assert np.array_equal(file["predictions/value"], Y + 0.5) and np.array_equal(file["truth/true"], Y[unlabelled])
        assert file["truth/coverage"][()] == np.mean(X[unlabelled, 1] >= 0)
        assert file["truth/wrong_side"][()] == np.mean(X[:, 0] <= 0)
    carry_labels(new := numeric(run_on(pool)), pool, lease.path)
    assert np.array_equal(new.labels.value, run.labels.value)
    with pytest.raises(InputError, match="--task number"):
        carry_labels(run_on(pool), pool, lease.path)


def test_noise_mixes_up_that_share_of_the_outcomes(pool):
    run = numeric(run_on(pool))
    run.options |= {"initial": "200", "noise": 0.25}
    Simulation(run, pool).give_initial()
    assert np.isin(run.labels.value, Y).all() and 35 < np.count_nonzero(run.labels.value != Y) < 65


def test_an_audit_scores_the_estimates(pool):
    run = numeric(run_on(pool))
    run.predicted = Predicted(0, 0, {}, 0)
    start_audit(run, pool, [ESTIMATES], 30, False)
    rows = run.pending.row[:20]
    record_answers(run, dict(zip(rows, Y[rows], strict=True)))
    result = run.audits[0].result
    assert (result["answered"], result["rmse"], result["covered"]) == (20, 0.5, np.mean(X[rows, 1] >= 0))


@pytest.mark.parametrize(("errors", "least"), [("standard_normal", 0.9), ("laplace", 0.88)])
def test_the_interval_of_the_error_covers(errors, least):
    random, covered = np.random.default_rng(0), []
    rows, truth = np.arange(50), np.sqrt(2) if errors == "laplace" else 1
    for _ in range(300):
        run = numeric(asking([]))
        run.audits = [Audit(0, 0, False, {"": 10**6}, rows.tolist(), ["0"] * 50, intervals=[[0, 0]] * 50)]
        run.record(Rows.of(rows, source="audit"), run.names(getattr(random, errors)(size=50)), "", "")
        score_audits(run)
        covered.append(run.audits[0].result["low"] <= truth <= run.audits[0].result["high"])
    print(f"{errors}: {np.mean(covered):.1%}")
    assert least < np.mean(covered) < 0.99
