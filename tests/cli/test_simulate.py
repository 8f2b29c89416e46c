import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.report.text import summary_text

QUICK = {"batch": 10, "evaluations": 6}


def test_every_fit_is_a_round_and_the_last_error_is_that_of_the_predictions(blobs, files):
    standing = api.simulate((blobs.X, blobs.y), "run.h5", budget=35, noise=0.3, **QUICK)

    assert files.get("run.h5", "rounds/labels").tolist() == [0, 10, 20, 30, 35]
    assert files.get("run.h5", "rounds/batch").tolist() == [10, 10, 10, 5, 0]
    assert np.isnan(files.get("run.h5", "rounds/moved")).tolist() == [True, True, False, False, False]
    rows, wrong = files.get("run.h5", "labels/row"), files.predicted("run.h5") != blobs.y
    given = files.get("run.h5", "classes")[files.get("run.h5", "labels/class")]
    assert (files.predicted("run.h5")[rows] == given).all() and wrong[rows].any()
    errors = files.get("run.h5", "rounds/error")
    assert errors[0] == 1 and errors[-1] == standing.error == wrong.mean()
    rest = np.setdiff1d(range(240), rows)
    recalls = [1 - wrong[rest][blobs.y[rest] == name].mean() for name in set(blobs.y)]
    assert files.get("run.h5", "rounds/accuracy")[-1] == pytest.approx(1 - wrong[rest].mean())
    assert files.get("run.h5", "rounds/balanced_accuracy")[-1] == pytest.approx(np.mean(recalls))
    assert files.get("run.h5", "truth/confusion").sum() == len(rest)
    assert (standing.state, standing.labels, standing.rounds) == ("done", 35, 5)


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_labels_that_were_not_asked_for_change_nothing(blobs, files, method):
    options = {"budget": 20, "initial": 6, "method": method, "shards": 2, **QUICK}
    api.simulate((blobs.X, blobs.y), "true.h5", **options)
    asked = files.get("true.h5", "labels/row")
    lies = np.random.default_rng(1).choice(["cat", "None", "A first", "zebra"], 240)
    lies[asked] = blobs.y[asked]

    api.simulate((blobs.X, lies), "lies.h5", **options)

    assert files.bits("lies.h5") == files.bits("true.h5")
    assert files.get("lies.h5", "rounds/error")[-1] > files.get("true.h5", "rounds/error")[-1]


@pytest.mark.parametrize("options", [{}, {"shards": 12}, {"shards": 12, "metric": "balanced"}, {"method": "paper"}])
def test_a_simulation_does_what_a_real_run_on_unlabelled_data_would(blobs, files, options):
    api.simulate((blobs.X, blobs.y), "simulated.h5", budget=40, **options, **QUICK)
    for budget in (20, 40):
        api.run(blobs.X, "real.h5", budget=budget, oracle=blobs.oracle, **options, **QUICK)
    assert files.bits("real.h5") == files.bits("simulated.h5")


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_budget_raised_in_steps_gives_the_unbroken_run(blobs, files, method):
    api.simulate((blobs.X, blobs.y), "whole.h5", budget=30, method=method, **QUICK)
    api.simulate((blobs.X, blobs.y), "steps.h5", budget=10, method=method, **QUICK)
    api.resume("steps.h5", budget=20)
    api.simulate((blobs.X, blobs.y), "steps.h5", budget=30, method=method, **QUICK)
    assert files.bits("steps.h5") == files.bits("whole.h5")
    assert files.get("steps.h5", "rounds/batch").tolist() == [10, 10, 10, 0]


def test_a_run_stopped_after_every_batch_gives_the_unbroken_run(blobs, files):
    def interrupted(queries):
        os.kill(os.getpid(), signal.SIGUSR1)
        return blobs.oracle(queries)

    api.run(blobs.X, "whole.h5", budget=30, oracle=blobs.oracle, **QUICK)
    for labels in (10, 20, 30):
        with pytest.raises(Stopped, match=r"autodal resume run\.h5"):
            api.run(blobs.X, "run.h5", budget=30, oracle=interrupted, **QUICK)
        assert len(files.get("run.h5", "labels/row")) == labels
    assert api.resume("run.h5").state == "done"
    assert files.bits("run.h5") == files.bits("whole.h5")


def test_initial_labels_are_outside_the_budget(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=0, initial="5%", **QUICK)
    assert files.get("run.h5", "rounds/labels").tolist() == [12]
    api.resume("run.h5", budget=7, batch=4)
    assert files.get("run.h5", "rounds/labels").tolist() == [12, 16, 19]
    assert files.get("run.h5", "labels/source").tolist() == ["given"] * 12 + ["oracle"] * 7


def test_a_budget_beyond_the_pool_labels_each_row_once(blobs, files):
    standing = api.simulate((blobs.X[::10], blobs.y[::10]), "run.h5", budget=1000, **QUICK)
    assert sorted(files.get("run.h5", "labels/row")) == list(range(24))
    assert (standing.state, standing.error) == ("done", 0)


def test_the_default_batch_is_within_the_papers_range(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=40, evaluations=6)
    batches = files.get("run.h5", "rounds/batch")[:-1]
    assert batches.sum() == 40 and batches.min() >= 1 and batches.max() <= 30


def test_a_run_stops_when_its_predictions_settle(blobs, files):
    apart = blobs.X + 30 * (blobs.y == "cat")[:, None]
    api.simulate((apart, blobs.y == "cat"), "run.h5", budget=200, settle=0.01, **QUICK)
    assert api.inspect("run.h5")["finished"] == "the predictions have settled"
    assert files.get("run.h5", "rounds/labels")[-1] < 100
    assert files.get("run.h5", "rounds/drift")[-1] < 0.01
    assert api.resume("run.h5", settle=0, budget=100, batch=100).labels == 100


def test_the_models_own_labels_are_marked(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=20, initial=12, oracle="self", **QUICK)
    assert files.get("run.h5", "labels/source").tolist() == ["given"] * 12 + ["self"] * 20
    table = api.export("run.h5")
    assert np.count_nonzero(table["source"] == "self") == 20
    assert np.mean(table["label"] != blobs.y) == files.get("run.h5", "rounds/error")[-1]


def test_an_audit_of_every_row_finds_the_true_accuracy(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=10, **QUICK)
    accuracy = files.get("run.h5", "rounds/accuracy")[-1]
    standing = api.audit("run.h5", 1000)
    assert standing.audit["accuracy"] == pytest.approx(accuracy)
    assert (standing.state, standing.labels, standing.error) == ("done", 240, 0)


def test_a_warm_start_tries_the_other_runs_winner(blobs, files):
    api.simulate((blobs.X, blobs.y), "old.h5", budget=0, initial=30, **QUICK)
    api.simulate((blobs.X, blobs.y), "new.h5", budget=0, initial=20, seed=1, warm_start=["old.h5"], **QUICK)
    history, winner = api.export("new.h5", what="search"), api.inspect("old.h5")["best"]
    assert api.inspect("new.h5")["settings"]["warm_starts"] == [winner]
    assert np.isclose(history["params/mu"], winner["mu"]).any()


def test_an_optuna_sampler_is_used_and_must_be_passed_again(blobs):
    samplers = pytest.importorskip("optuna.samplers")
    drawn = []

    class Counting(samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            drawn.append(name)
            return super().sample_independent(study, trial, name, distribution)

    api.simulate((blobs.X, blobs.y), "run.h5", budget=0, initial=20, sampler=Counting(0), **QUICK)
    assert "mu" in drawn
    with pytest.raises(InputError, match="sampler=Counting"):
        api.resume("run.h5", budget=10)
    assert api.resume("run.h5", budget=10, sampler=Counting(0)).labels == 30


def test_simulate_under_mpirun_speaks_once_and_matches_one_process(autodal, blobs, files):
    blobs.write(known=range(240))
    words = "data.csv --id name --keep site --classes -1,0,cat,None --budget 20 --batch 10 --evaluations 6 --shards 3"
    options = {"id": "name", "keep": "site", "classes": [-1, 0, "cat", "None"], "shards": 3, **QUICK}

    out = autodal("simulate", *words.split(), "--set", "k=5:9", "-o", "two.h5", ranks=2).stdout
    api.simulate("data.csv", "one.h5", budget=20, overrides={"k": (5, 9)}, **options)

    assert files.bits("two.h5") == files.bits("one.h5")
    assert set(files.get("two.h5", "search/params/k")) <= set(range(5, 10))
    assert re.findall(r"^round (\d): (\d+) labels", out, re.M) == [("0", "0"), ("1", "10"), ("2", "20")]
    assert f"error {files.get('two.h5', 'rounds/error')[-1]:.2%}" in out
    assert out.count("240 rows, 4 features") == 1
    held = re.findall(r"^rank \d holds shards? ([\d, ]+) of 3", out, re.M)
    assert len(held) == 2 and set(", ".join(held).split(", ")) == {"0", "1", "2"}


def test_the_api_works_under_mpirun(python, blobs, files):
    np.savez("data.npz", X=blobs.X, y=blobs.y)
    Path("script.py").write_text("""
import os, numpy as np
from autodal_mpi import api
data = np.load("data.npz")
standing = api.run(data["X"], "two.h5", budget=20, batch=10, evaluations=6, oracle=lambda asked: data["y"][asked.rows])
try:
    api.resume("two.h5", batch=0)
except api.InputError:
    np.save(f"rank{os.environ['PMI_RANK']}-{standing.labels}", api.export("two.h5")["label"].astype(str))
""")
    python("script.py", ranks=2)
    api.run(blobs.X, "one.h5", budget=20, oracle=blobs.oracle, **QUICK)
    for rank in (0, 1):
        assert np.load(f"rank{rank}-20.npy").tolist() == files.predicted("one.h5").tolist()


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_run_with_a_budget_in_seconds_is_replayed_by_its_counts(blobs, files, method):
    options = {"budget": 40, "batch": 10, "method": method}
    api.simulate((blobs.X, blobs.y), "timed.h5", search_seconds=0.03, **options)
    summary = api.inspect("timed.h5")
    assert len(summary["searches"]) > 1 and sum(summary["searches"]) == summary["evaluations"]

    counts = re.search(r"--evaluations (\S+)", summary_text(summary))[1]
    api.simulate((blobs.X, blobs.y), "replayed.h5", evaluations=counts, **options)

    assert files.bits("replayed.h5") == files.bits("timed.h5")


def test_each_search_takes_the_next_count_and_the_last_one_stays(blobs):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=20, batch=10, evaluations=[7, 3, 5])
    api.resume("run.h5", budget=90)
    first, second, *later = api.inspect("run.h5")["searches"]
    assert (first, second, set(later)) == (7, 3, {5}) and len(later) > 1


def test_the_costs_of_a_round_are_parts_of_its_time(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=30, **QUICK)
    summary = api.inspect("run.h5")
    assert set(summary["phases"]) == {"propose", "search", "members", "spread", "select"}
    assert min(summary["phases"].values()) > 0 and sum(summary["phases"].values()) < summary["seconds"]
    assert summary["phases"]["propose"] < summary["alone"] < summary["seconds"]


def test_after_given_labels_an_automatic_batch_adds_at_most_half_as_many_again(blobs, files):
    api.simulate((blobs.X, blobs.y), "run.h5", budget=60, initial=1, evaluations=2)
    labels, batches = (files.get("run.h5", f"rounds/{name}") for name in ("labels", "batch"))
    assert (batches <= np.maximum(labels // 2, 2)).all() and batches.max() > 4


def test_a_test_file_is_scored_each_round_as_score_would_and_changes_nothing(blobs, files):
    blobs.write(known=range(240), rows=range(0, 240, 2))
    blobs.write("test.csv", known=range(240), rows=range(1, 240, 2))
    api.simulate("data.csv", "run.h5", budget=10, id="name", test="test.csv", **QUICK)
    early = api.score("run.h5", "test.csv")
    api.resume("run.h5", budget=20)
    api.simulate("data.csv", "plain.h5", budget=20, id="name", **QUICK)

    late = api.score("run.h5", "test.csv")
    assert files.get("run.h5", "rounds/test_accuracy")[1:].tolist() == [early["accuracy"], late["accuracy"]]
    assert api.inspect("run.h5")["test"] == {name: late[name] for name in ("accuracy", "balanced_accuracy")}
    assert files.bits("run.h5") == files.bits("plain.h5")


def test_a_search_for_a_class_stops_at_its_recall_after_random_draws(blobs, files):
    blobs.y[200:230] = "None"
    apart = blobs.X + 30 * (blobs.y == "0")[:, None]
    options = {"find": 0, "recall": 0.6, "batch": 20, "evaluations": 1}
    api.simulate((apart, blobs.y), "run.h5", budget=240, **options)
    api.simulate((apart, blobs.y), "broken.h5", budget=100, **options)
    api.resume("broken.h5", budget=240)

    summary = api.inspect("run.h5")
    assert summary["finished"] == "with 95% confidence, at least 60% of the '0' rows are found"
    assert summary["finding"]["found"] >= 6 and summary["finding"]["least_recall"] >= 0.6 and summary["spent"] < 240
    assert summary["finding"]["drawn"] == np.count_nonzero(~files.get("run.h5", "labels/chosen")) > 0
    assert files.bits("run.h5") == files.bits("broken.h5")
    ranked = api.export("run.h5", what="ranked")
    assert (np.diff(ranked["p_0"]) <= 0).all() and sorted(ranked["id"][:10].astype(int)) == list(range(230, 240))
