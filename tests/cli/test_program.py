"""A command or a Python function answers."""

import shlex
import sys
from pathlib import Path

import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError, Stopped

OPTIONS = {"id": "name", "keep": "site", "batch": 5, "evaluations": 6}
ORACLE = f"{shlex.quote(sys.executable)} -S oracle.py"


@pytest.fixture(autouse=True)
def script(blobs, in_own_folder):
    blobs.write()
    Path("oracle.py").write_text(f"""
import csv, sys
print("id,label")
for line in csv.DictReader(sys.stdin):
    assert line["label"] == "" and line["site"] and line["a"]
    print(line["id"], {blobs.truth!r}[line["id"]], sep=",")
""")


def test_a_command_per_batch_per_row_and_a_function_give_one_run(autodal, blobs, files):
    api.run("data.csv", "function.h5", budget=10, oracle=blobs.oracle, **OPTIONS)
    api.run("data.csv", "batch.h5", budget=10, oracle=ORACLE, **OPTIONS)
    words = "run data.csv -o rows.h5 --id name --keep site --budget 10 --batch 5 --evaluations 6 --oracle-jobs 3"
    autodal(*words.split(), "--oracle", ORACLE, "--oracle-timeout", 600, ranks=2)
    assert files.bits("rows.h5") == files.bits("batch.h5") == files.bits("function.h5")


def test_a_broken_command_stops_the_run_until_it_is_mended(blobs, files):
    with pytest.raises(Stopped, match=r"(?s)no licence.*autodal resume run\.h5"):
        api.run("data.csv", "run.h5", budget=10, oracle="echo no licence >&2; exit 3", **OPTIONS)
    assert api.resume("run.h5", oracle=ORACLE).labels == 10
    api.run("data.csv", "whole.h5", budget=10, oracle=blobs.oracle, **OPTIONS)
    assert files.bits("run.h5") == files.bits("whole.h5")


def test_resume_and_audit_use_the_stored_command_from_any_folder_but_run_does_not(monkeypatch, tmp_path):
    api.run("data.csv", "run.h5", budget=5, oracle=ORACLE, **OPTIONS)
    Path("below").mkdir()
    monkeypatch.chdir("below")
    assert api.resume("../run.h5", budget=10).labels == 10
    assert api.audit("../run.h5", 8).audit["answered"] == 8
    assert api.run("../data.csv", "../run.h5", budget=15, **OPTIONS).state == "waiting"


def test_a_function_may_skip_rows_or_answer_a_few_at_a_time(blobs):
    def one_by_one(queries):
        return {queries.ids[0]: None if queries.rows[0] % 2 else blobs.y[queries.rows[0]]}

    api.run("data.csv", "run.h5", budget=10, oracle=one_by_one, **OPTIONS)
    summary = api.inspect("run.h5")
    assert summary["labels"] + summary["skipped"] == 10 and summary["skipped"] and summary["rounds"] == 3


@pytest.mark.parametrize(("answers", "message"), [(["cat"], "1 labels for 5 rows"), ({}, "gave no label")])
def test_a_function_that_does_not_answer_leaves_the_batch_waiting(answers, message):
    with pytest.raises(InputError, match=message):
        api.run("data.csv", "run.h5", budget=10, oracle=lambda _: answers, **OPTIONS)
    assert api.inspect("run.h5")["waiting"] == 5


def test_the_models_own_labels_replace_a_waiting_batch(blobs, files):
    api.run(blobs.write(known=(0, 1, 130, 131)), "run.h5", **OPTIONS)
    assert api.resume("run.h5", oracle="self", budget=10).state == "done"
    assert files.get("run.h5", "labels/source").tolist() == ["given"] * 4 + ["self"] * 10
    assert len(api.audit("run.h5", 6).waiting) == len(files.read("run.queries.csv")) == 6
