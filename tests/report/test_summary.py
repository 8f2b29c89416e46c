import json

import numpy as np
import pytest

from autodal_mpi.report import wording
from autodal_mpi.report.summary import doubted, summarise
from autodal_mpi.report.text import summary_text
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.run import Doubts, Labels, Questions, Rows


def rows(numbers, source):
    return Rows.of(numbers, id=list(map(str, numbers)), features=np.zeros((len(numbers), 2)), source=source)


def test_the_four_states(invent, saved):
    run, predictions = invent(["a", "b"], rounds=3)
    assert summarise(saved(run, predictions))["state"] == "done"
    run.finished = ""
    run.ask(Questions.of(**vars(rows([100, 101], "oracle"))))
    path = saved(run)
    assert "waiting: 2 rows to label" in summary_text(summarise(path))
    with Lease(path):
        assert summarise(path)["state"] == "running"
    run.record(run.pending, ["a", "b"], "test", "test")
    assert summarise(saved(run))["state"] == "ready"


def test_labels_are_counted_by_source_and_the_models_own_are_marked(invent, saved):
    run, _ = invent(["a", "b"], rounds=1)
    run.record(rows([10, 11, 12], "self"), ["a", "a", "b"], "test", "test")
    run.record(rows([1, 13], "oracle"), ["a", ""], "test", "test")
    run.record(rows([14, 15], "oracle"), ["", ""], "test", "test", blank="fail")
    summary = summarise(saved(run))
    assert summary["sources"] == {"given": 0, "oracle": 4, "audit": 0, "self": 3}
    assert (summary["skipped"], summary["failed"], summary["corrections"]) == (1, 2, 1)
    assert [(each["name"], each["labels"], each["self"]) for each in summary["classes"]] == [("a", 5, 2), ("b", 2, 1)]
    assert "7 (4 answered, 3 the model's own)" in summary_text(summary)


@pytest.mark.parametrize("answer", ["b", ""])
def test_a_doubt_ends_when_its_label_is_corrected_or_withdrawn(invent, saved, answer):
    run, _ = invent(["a", "b"], rounds=2)
    expected = {"row": 0, "id": "a#0", "label": "a", "source": "oracle", "suggested": "b", "doubt": 0.9}
    assert summarise(saved(run))["doubted"] == [expected]
    run.record(rows([0], "oracle"), [answer], "test", "test")
    assert summarise(saved(run))["doubted"] == []


def test_what_mattered_and_where_the_time_went(invent, saved):
    summary = summarise(saved(*invent(["a", "b"], rounds=10)))
    assert summary["importances"]["k"] > 0.9
    assert (summary["seconds"], summary["phases"]) == (15, {"search": 10, "spread": 5})


def test_the_first_predictions_do_not_count_as_movement(invent, saved):
    run, _ = invent(["a", "b"], rounds=3)
    run.rounds.columns |= {"labels": np.array([0, 6, 12]), "moved": np.array([np.nan, 1, 0.25])}
    assert summarise(saved(run))["moved"] == [0.25]


def test_accuracy_is_only_shown_where_it_was_measured(invent, saved):
    unknown = summarise(saved(*invent(["a", "b"], rounds=3)))
    assert unknown["truth"] is None
    assert "accuracy" not in summary_text({**unknown, "file": "run.h5"})
    known = summarise(saved(*invent(["a", "b"], rounds=3, truth=True)))
    assert "87.5% accuracy on the unlabelled rows" in summary_text(known)


@pytest.mark.parametrize("rounds", [0, 1])
def test_the_summary_is_strict_json(invent, saved, rounds):
    run, predictions = invent(["a", "b"], rounds, truth=True)
    if rounds:
        run.rounds.amend({"accuracy": np.nan, "moved": np.nan})
    summary = summarise(saved(run, predictions))
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_a_name_cannot_steer_the_terminal(invent, saved):
    text = summary_text(summarise(saved(*invent(["\x1b[2Jred", "心室"], rounds=1))))
    assert "\x1b" not in text
    assert r"\x1b[2Jred" in text
    assert "心室" in text


def test_rounding_never_flatters():
    assert wording.interval({"low": 0.90199, "high": 0.97001}) == "90.1% to 97.1%"
    assert [wording.percent(share) for share in (0, 1e-5, 0.99999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


def test_nothing_heavy_is_imported(python):
    modules = ", ".join(f"autodal_mpi.report.{name}" for name in ("text", "page", "labelling", "curves"))
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert not {"numba", "sklearn", "mpi4py", "scipy", "pandas"} & set(loaded)


@pytest.mark.parametrize(
    ("best", "words"),
    [
        ({"k": 5}, []),
        ({"features": "raw", "scale": 2, "cells": 4}, ["the columns as they are"]),
        ({"features": "spectrum", "scale": 1, "cells": 1}, ["the strength of frequency bands, anywhere in the row"]),
    ],
)
def test_the_features_that_won_are_told_in_words(best, words):
    assert wording.features(best) == words


@pytest.mark.parametrize(
    ("likely", "possible", "listed"), [(0, 0, 0), (0, 40, 5), (3, 40, 5), (7, 40, 20), (30, 9, 39)]
)
def test_the_more_labels_are_clearly_wrong_the_more_others_are_listed(invent, likely, possible, listed):
    run, _ = invent(["a", "b"], rounds=2)
    doubts = np.r_[np.full(200 - likely - possible, 0.05), np.linspace(0.2, 0.4, possible), np.full(likely, 0.9)]
    run.labels = Labels.of(**vars(rows(range(200), "oracle")), class_=0)
    run.doubts = Doubts.of(range(200), label="a", doubt=doubts, suggested="b")
    assert sorted(each["row"] for each in doubted(run)) == list(range(200 - listed, 200))
