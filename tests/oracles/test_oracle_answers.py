"""What an oracle is given, and what stops it."""

import csv
from pathlib import Path

import numpy as np
import pandas
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.storage import runfile

X = np.random.default_rng(0).normal(size=(60, 2))
MEASURE = """awk -F, 'NR == 1 { print "id,label"; next } { printf "%s,%.2f\\n", $1, 3 + $1 / 7.3 }'"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "oracle", [{"oracle": MEASURE}, {"oracle": MEASURE, "oracle_jobs": 2}, {"oracle": lambda asked: X[asked.rows, 0]}]
)
def test_measurements_stop_the_run_after_one_batch_and_are_kept(oracle):
    with pytest.raises(InputError, match=r"(?s)looks like a measurement.*kept in") as refusal:
        api.run(X, "run.h5", budget=40, batch=6, evaluations=1, **oracle)
    kept = Path(str(refusal.value).partition("kept in ")[2].partition(", which")[0])
    labels = [line["label"] for line in csv.DictReader(kept.read_text().splitlines())]
    assert len(labels) == 6 and api.inspect("run.h5")["spent"] == 0
    assert api.answer("run.h5", kept, classes=labels, record_only=True).labels == 6


def test_codes_from_one_call_per_row_are_classes_once_they_repeat():
    codes = """awk -F, 'NR == 1 { print "id,label"; next } { print $1 "," ($1 % 2 ? "401.9" : "250.01") }'"""
    assert api.run(X, "run.h5", budget=6, batch=6, evaluations=1, oracle=codes, oracle_jobs=2).labels == 6


def test_a_program_gets_cells_as_they_were_and_a_spreadsheet_gets_them_guarded():
    ids = ["@user56", "=1+1", "'@quoted", "-x", "plain"]
    Path("data.csv").write_text("name,+note,x\n" + "".join(f"{id},{id},{row**2}\n" for row, id in enumerate(ids)))
    options = {"id": "name", "keep": ["+note"], "budget": 5, "batch": 5, "evaluations": 1}
    api.run("data.csv", "run.h5", **options)
    assert "'@user56" in Path("run.queries.csv").read_text()
    assert api.run("data.csv", "run.h5", oracle="tee seen.csv | sed '2,$s/,,/,a,/'", **options).labels == 5
    seen = list(csv.DictReader(Path("seen.csv").read_text().splitlines()))
    assert sorted(line["id"] for line in seen) == sorted(line["+note"] for line in seen) == sorted(ids)


@pytest.mark.parametrize("by_id", [True, False])
def test_a_function_may_return_a_series(by_id):
    truth = pandas.Series(np.where(X[:, 0] > 0, "right", "left"))

    def oracle(asked):
        return truth[asked.rows].sort_index() if by_id else truth[asked.rows].reset_index(drop=True)

    api.run(X, "run.h5", budget=12, batch=12, evaluations=1, oracle=oracle)
    table = api.export("run.h5")
    asked = table["source"] == "oracle"
    assert table["label"][asked].tolist() == truth[asked].tolist()


@pytest.mark.parametrize("by_function", [True, False])
def test_further_columns_are_kept(by_function):
    def function(asked):
        return pandas.DataFrame({"label": "a", "steps": asked.rows + 1, "low/high": None}, index=asked.rows)

    command = """awk -F, 'NR == 1 { print "id,x0,label,steps,low/high"; next } { print $1 "," $5 ",a," $1 + 1 "," }'"""
    api.run(X, "run.h5", budget=6, batch=3, evaluations=1, oracle=function if by_function else command)
    run = runfile.load("run.h5")
    expected = [str(row + 1) if row in run.labels.row else "" for row in range(60)]
    assert run.outputs_at(np.arange(60)) == {"steps": expected}
