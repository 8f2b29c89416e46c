"""The model stands alone, and a user's own plug-ins are never run on a file's word."""

import json
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.query.ranked import MARGIN
from autodal_mpi.report.text import summary_text

KNOWN = range(0, 240, 4)
OPTIONS = {"id": "name", "keep": "site", "evaluations": 2}
PLUGINS = """
from pathlib import Path
from sklearn.tree import DecisionTreeClassifier
from autodal_mpi.query.ranked import MARGIN as strategy
Path("imported").touch()
tree = DecisionTreeClassifier(max_depth=3)
"""


def as_lists(table):
    return {name: cells.tolist() for name, cells in table.items()}


@pytest.fixture
def exported(blobs):
    api.run(blobs.write(known=KNOWN), "run.h5", budget=0, **OPTIONS)
    api.export("run.h5", "model.h5", what="model")
    blobs.write("new.csv", known=range(240), rows=range(1, 240, 2))


def test_a_run_and_its_model_file_predict_alike_without_the_data(exported, blobs):
    Path("data.csv").unlink()
    shutil.rmtree("run.cache")
    table, score = as_lists(api.predict("run.h5", "new.csv")), api.score("run.h5", "new.csv")
    model = api.load("run.h5")
    Path("run.h5").unlink()

    assert as_lists(api.predict("model.h5", "new.csv")) == as_lists(model.predict("new.csv")) == table
    assert api.score("model.h5", "new.csv") == score and score["accuracy"] > 0.8
    assert sorted(model.classes) == sorted(set(blobs.y))
    assert "model: to label new rows: autodal predict model.h5" in summary_text(api.inspect("model.h5"))
    with pytest.raises(InputError, match="would replace the input"):
        api.load("model.h5").predict("new.csv", "model.h5")


def test_loading_leaves_signal_handlers_alone(exported, monkeypatch):
    monkeypatch.setattr(signal, "signal", None)
    assert len(api.load("model.h5").predict("new.csv")["label"]) == 120


def test_the_file_holds_no_id_kept_cell_or_path(exported, blobs):
    content = Path("model.h5").read_bytes()
    assert [text for text in (*blobs.ids[:50:4], "data.csv", '"s1"') if text.encode() in content] == []


def test_the_model_has_learnt_from_answers_that_were_only_recorded(exported, blobs):
    api.answer("run.h5", {blobs.ids[row]: "dog" for row in KNOWN if blobs.y[row] == "cat"}, record_only=True)
    api.export("run.h5", "model.h5", what="model")
    table = api.predict("model.h5", "new.csv")
    assert as_lists(table) == as_lists(api.predict("run.h5", "new.csv"))
    assert "p_cat" not in table and np.mean(table["label"][:60] == "dog") > 0.8


def test_a_damaged_or_newer_file_is_refused_and_never_predicts_otherwise(exported):
    whole, expected = Path("model.h5").read_bytes(), as_lists(api.predict("model.h5", "new.csv"))
    refused = 0
    for at in np.random.default_rng(0).integers(len(whole), size=20):
        Path("bad.h5").write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        try:
            assert as_lists(api.predict("bad.h5", "new.csv")) == expected
        except InputError:
            refused += 1
    assert refused > 10
    with h5py.File("model.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(InputError, match="Upgrade autodal"):
        api.load("model.h5")


def test_members_and_strategies_as_objects_are_asked_for_again(blobs):
    own = {"members": {"tree": DecisionTreeClassifier(max_depth=3)}, "query": MARGIN}
    standing = api.run(
        blobs.write(known=KNOWN), "run.h5", batch=5, overrides={"tree.max_depth": (2, 4)}, **own, **OPTIONS
    )
    answers = {id: blobs.truth[id] for id in standing.waiting}

    with pytest.raises(InputError, match="pass it again"):
        api.answer("run.h5", answers)
    assert api.inspect("run.h5")["labels"] == 65
    api.export("run.h5", "model.h5", what="model", members=own["members"])
    with pytest.raises(InputError, match="fixed for the life of a run"):
        api.resume("run.h5", search="random", **own)
    assert api.resume("run.h5", **own).state == "waiting"

    with pytest.raises(InputError, match="pass it again"):
        api.load("model.h5")
    assert np.mean(api.load("model.h5", members=own["members"]).predict("data.csv")["label"] == blobs.y) > 0.85


def test_plug_ins_from_the_working_folder_on_two_ranks(autodal, blobs):
    blobs.write(known=KNOWN)
    Path("mine.py").write_text(PLUGINS)
    own = "--member mine:tree --query mine:strategy"
    said = autodal(*f"run data.csv -o run.h5 --id name --evaluations 1 --shards 2 {own}".split(), ranks=2).stdout
    assert f"autodal answer run.h5 {own}" in said

    Path("imported").unlink()
    api.export("run.h5", "model.h5", what="model")
    assert "--member MODULE:tree --query MODULE:NAME" in summary_text(api.inspect("run.h5"))
    refusal = autodal("predict", "model.h5", "data.csv", "-o", "out.csv", status=2).stderr
    assert "pass it again" in refusal and not Path("imported").exists()
    assert json.loads(autodal("score", "model.h5", "data.csv", "--member=mine:tree", "--json").stdout)["accuracy"] > 0.8
