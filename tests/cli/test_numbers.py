"""Outcomes that are numbers, through every command."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.report.number_scores import number_score_text
from autodal_mpi.report.text import summary_text

QUICK = {"batch": 15, "evaluations": 1}
X, NEW = np.random.default_rng(0).uniform(-1, 1, (2, 300, 2))


def outcome(rows):
    return 1e6 + np.sin(3 * rows[:, 0]) + rows[:, 1] ** 2


def test_a_simulation_exports_scores_and_reports_its_true_error(files):
    y, new = outcome(X), (NEW, outcome(NEW))
    standing = api.simulate((X, y), "run.h5", budget=45, level=1e6 + 0.5, test=new, **QUICK)

    api.export("run.h5", "out.csv")
    lines, table = files.read("out.csv"), api.export("run.h5")
    assert list(lines[0])[:7] == ["id", "label", "low", "high", "deviation", "source", "above"]
    assert [float(line["label"]) for line in lines] == table["label"].tolist()
    assert standing.error == pytest.approx(metrics.root_mean_squared_error(y, table["label"])) and standing.error < 0.1
    assert (table["label"] == y)[table["source"] == "oracle"].sum() == 45

    api.export("run.h5", "model.h5", what="model")
    found, score = api.predict("model.h5", NEW), api.score("model.h5", new)
    assert found["label"].tolist() == api.predict("run.h5", NEW)["label"].tolist()
    references = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    assert {key: score[key] for key in references} == pytest.approx(
        {k: f(new[1], found["label"]) for k, f in references.items()}
    )
    assert score["covered"] == np.mean((found["low"] <= new[1]) & (new[1] <= found["high"]))
    assert score["wrong_side"] == np.mean((found["above"] > 0.5) != (new[1] > 1e6 + 0.5))
    assert score["baseline"]["rmse"] == pytest.approx(new[1].std()) and "root mean square" in number_score_text(score)

    audit = api.audit("run.h5", 30).audit
    assert audit["low"] < audit["rmse"] < audit["high"]
    assert files.get("run.h5", "rounds/test_rmse")[3] == pytest.approx(score["rmse"])
    assert "wrong side of the level" in summary_text(json.loads(json.dumps(api.inspect("run.h5"), allow_nan=False)))
    assert "task number" in summary_text(api.inspect("model.h5"))
    api.report("run.h5", "report.html")
    assert all(
        title in Path("report.html").read_text() for title in ("Predicted against true", "Map of doubt", "Audits")
    )


@pytest.mark.parametrize(("goal", "sign"), [("minimise", 1), ("maximise", -1)])
def test_a_person_looks_for_the_best_row(goal, sign):
    y = outcome(X)
    standing = api.run(X, "run.h5", budget=30, **{goal: True}, **QUICK)
    api.report("run.h5", "report.html")
    while standing.state == "waiting":
        standing = api.answer("run.h5", {id: y[int(id)] for id in standing.waiting})
    api.report("run.h5", "report.html")

    best, ranked = api.inspect("run.h5")["best_answer"], api.export("run.h5", what="ranked")
    assert best["value"] == y[int(best["id"])] and np.mean(sign * y < sign * best["value"]) < 0.02
    assert (np.diff(sign * ranked["label"]) >= 0).all()
    assert ranked["label"].tolist() == api.export("run.h5")["label"][ranked["id"].astype(int)].tolist()


def test_a_programs_further_columns_and_failures_are_exported(autodal, files):
    files.write("grid.csv", [{"a": a, "b": b, "label": ""} for a, b in X[:100].round(3)])
    Path("oracle.sh").write_text(
        """awk -F, 'NR == 2 { if ($5 > 0.5) exit 1; print "id,label,steps"; print $1 "," $5 + $6 ",007" }'"""
    )
    words = "run grid.csv -o run.h5 --level -1e-3 --budget 30 --batch 15 --evaluations 1 --oracle-jobs 2"
    autodal(*words.split(), "--oracle", "sh oracle.sh", ranks=2)

    table = api.export("run.h5")
    assert table["steps"].tolist() == np.where(table["source"] == "oracle", "007", "").tolist()
    assert table["failing"][X[:100, 0] > 0.6].mean() > 0.5 > table["failing"][X[:100, 0] < 0].mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minimise": True, "level": 0}, "one goal"),
        ({"task": "number", "find": "a"}, "does not go with --task number"),
        ({"task": "classes", "maximise": True}, "does not go with --task classes"),
        ({"task": "number", "classes": "1,2"}, "--classes"),
        ({"task": "number", "metric": "balanced"}, "--metric"),
        ({"level": float("nan")}, "finite"),
        ({"task": "numbers"}, "task must be"),
    ],
)
def test_goals_that_do_not_fit_together_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        api.simulate((X, outcome(X)), "run.h5", budget=10, **options)
    assert not Path("run.h5").exists()


def test_a_pool_of_numbers_needs_the_task_again():
    api.import_data((X, outcome(X)), "pool.h5", task="number")
    with pytest.raises(InputError, match="imported with --task number"):
        api.run("pool.h5", "run.h5")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_answers_that_are_all_alike_are_warned_of_and_do_not_settle():
    assert api.simulate((X, np.full(300, 2.5)), "run.h5", budget=60, task="number", settle=0.1, **QUICK).labels == 60
    api.export("run.h5", "model.h5", what="model")
    api.report("run.h5", "report.html")
    assert "all alike" in api.inspect("model.h5")["warnings"][0] and "up to nan" not in Path("report.html").read_text()
