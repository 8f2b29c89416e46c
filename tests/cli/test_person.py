"""A person answers, through files."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.storage import runfile

OPTIONS = {"id": "name", "keep": ["site"], "evaluations": 6}
KNOWN = (0, 1, 130, 131, 230)


@pytest.fixture
def waiting(blobs):
    return api.run(blobs.write(known=KNOWN), "run.h5", budget=25, batch=10, **OPTIONS)


def asked(files):
    return [line["id"] for line in files.read("run.queries.csv")]


def test_the_first_batch_of_unlabelled_data(blobs, files):
    standing = api.run(blobs.write(), "run.h5", **OPTIONS)

    lines = files.read("run.queries.csv")
    assert list(lines[0])[:9] == ["id", "label", "guess", "confidence", "site", *"abcd"]
    assert [line["id"] for line in lines] == standing.waiting and len(set(standing.waiting)) == 100
    for line in lines:
        assert line["label"] == line["guess"] == line["confidence"] == ""
        assert [float(line[name]) for name in "abcd"] == blobs.X[blobs.ids.index(line["id"])].tolist()
    assert standing.state == "waiting" and Path("run.queries.html").exists()
    with pytest.raises(InputError, match="no labels yet"):
        api.export("run.h5", "out.csv")


def test_answering_to_the_end_of_the_budget(waiting, blobs, files):
    for size in (10, 10, 5):
        assert len(asked(files)) == size
        assert {line["guess"] for line in files.read("run.queries.csv")} <= {"cat", "None", "0"}
        blobs.answer("run.queries.csv")
        standing = api.answer("run.h5")

    assert (standing.state, standing.labels, standing.queries) == ("done", 30, None)
    assert not list(Path().glob("run.queries.*"))
    assert api.answer("run.h5") == standing


def test_a_person_gets_the_run_that_a_program_would(waiting, blobs, files):
    for _ in range(3):
        api.answer("run.h5", blobs.answer(which=slice(None, None, -1)), record_only=True)
        shutil.rmtree("run.cache")
        api.resume("run.h5")
    api.run("data.csv", "program.h5", budget=25, batch=10, oracle=blobs.oracle, **OPTIONS)
    assert files.bits("run.h5") == files.bits("program.h5")


def test_blank_rows_are_asked_again_and_skipped_ones_never(waiting, blobs, files):
    first = asked(files)
    api.answer("run.h5", {id: blobs.truth[id] for id in first[:5]} | {first[5]: "skip"})
    assert asked(files)[:4] == first[6:] and len(asked(files)) == 10

    seen = set(first)
    while Path("run.queries.csv").exists():
        assert first[5] not in asked(files)
        seen.update(asked(files))
        api.answer("run.h5", blobs.answer(which=slice(7)))
    assert len(seen) == 25 and api.inspect("run.h5")["labels"] == 5 + 24


def test_answers_in_a_data_frame(waiting):
    pandas = pytest.importorskip("pandas")
    a, b, c = waiting.waiting[:3]
    with pytest.raises(InputError, match=f"two answers for id '{a}'"):
        api.answer("run.h5", pandas.DataFrame({"id": [a, b, a], "label": ["cat", "cat", "0"]}))
    frame = pandas.DataFrame({"id": [a, b, c], "label": ["None", None, "cat"]}).convert_dtypes()
    assert api.answer("run.h5", frame, record_only=True).waiting == [b, *waiting.waiting[3:]]


def test_the_same_file_twice_changes_nothing(waiting, blobs):
    once = api.answer("run.h5", blobs.answer())
    assert api.answer("run.h5", "answers.csv") == once and once.rounds == 2


def test_a_queries_file_that_was_read_does_not_undo_a_later_correction(waiting, blobs, files):
    blobs.answer("run.queries.csv")
    api.answer("run.h5", record_only=True)
    api.answer("run.h5", {waiting.waiting[0]: "dog"}, record_only=True)
    api.answer("run.h5")
    assert api.export("run.h5")["label"][blobs.ids.index(waiting.waiting[0])] == "dog"


def test_unrecorded_answers_are_never_overwritten(waiting, blobs, files):
    blobs.answer("other.csv", which=slice(5, None))
    filled = blobs.answer("run.queries.csv", which=slice(5)).read_bytes()

    api.run("data.csv", "run.h5", **OPTIONS)
    api.resume("run.h5", budget=0)
    for call in (
        lambda: api.audit("run.h5", 5),
        lambda: api.answer("run.h5", "other.csv", budget=25),
        lambda: api.export("run.h5", "run.queries.csv"),
        lambda: api.report("run.h5", "run.queries.csv"),
    ):
        with pytest.raises(InputError, match=r"run\.queries\.csv"):
            call()
    assert Path("run.queries.csv").read_bytes() == filled
    assert api.answer("run.h5").labels == 15


def test_answers_that_the_page_saved_are_pointed_out(waiting, blobs, capsys):
    blobs.answer("run.round0.answers.csv")
    api.answer("run.h5")
    assert "autodal answer run.h5 run.round0.answers.csv" in capsys.readouterr().out
    api.answer("run.h5", "run.round0.answers.csv")
    assert "not recorded" not in capsys.readouterr().out


def test_a_lowered_budget_shortens_the_waiting_batch(waiting, files):
    assert api.resume("run.h5", budget=4).waiting == asked(files) == waiting.waiting[:4]
    assert api.resume("run.h5", budget=0).state == "done"


def test_answers_are_on_disk_even_if_the_round_cannot_be_computed(waiting, blobs):
    Path("data.csv").rename("moved.csv")
    with pytest.raises(InputError, match=r"no longer at .*data\.csv.*--data"):
        api.answer("run.h5", blobs.answer())
    assert api.inspect("run.h5")["labels"] == 15

    assert api.resume("run.h5", data="moved.csv").state == "waiting"
    assert api.answer("run.h5", blobs.answer()).labels == 25


def test_a_folder_can_be_moved_whole(waiting, blobs):
    blobs.answer()
    Path("elsewhere").mkdir()
    for name in ("data.csv", "run.h5"):
        Path(name).rename(Path("elsewhere", name))
    assert api.answer("elsewhere/run.h5", "answers.csv").queries == Path("elsewhere/run.queries.csv")


@pytest.mark.parametrize("change", [{"rows": range(239, -1, -1), "known": KNOWN}, {"known": (*KNOWN, 7)}])
def test_changed_data_is_refused(waiting, blobs, change):
    blobs.write(**change)
    before = Path("run.h5").read_bytes()
    with pytest.raises(InputError, match="has changed"):
        api.resume("run.h5")
    with pytest.raises(InputError, match=r"--labels run\.h5"):
        api.run("data.csv", "run.h5", **OPTIONS)
    assert Path("run.h5").read_bytes() == before


def test_other_settings_are_refused_and_force_keeps_every_answer(waiting, blobs, files):
    api.answer("run.h5", blobs.answer())
    filled = blobs.answer("run.queries.csv").read_bytes()
    options = {"seed": 3, **OPTIONS}
    with pytest.raises(InputError, match="--seed was 0 and is now 3"):
        api.run("data.csv", "run.h5", **options)
    with pytest.raises(InputError, match="nonsense"):
        api.run("data.csv", "run.h5", force=True, method="nonsense", **options)
    assert not list(Path().glob("run.old*"))

    assert api.run("data.csv", "run.h5", force=True, **options).labels == 5
    assert Path("run.old-1.queries.csv").read_bytes() == filled
    assert api.answer("run.old-1.h5", record_only=True).labels == 25


def test_labels_are_carried_to_a_reordered_pool(waiting, blobs):
    api.answer("run.h5", blobs.answer(), record_only=True)
    api.run(blobs.write("new.csv", rows=range(239, -1, -1)), "new.h5", budget=0, labels="run.h5", **OPTIONS)
    table = api.export("new.h5")
    given = table["source"] == "given"
    assert set(table["id"][given]) == {*waiting.waiting, *(blobs.ids[row] for row in KNOWN)}
    assert table["label"][given].tolist() == [blobs.truth[id] for id in table["id"][given]]


def test_classes_can_be_closed_and_extended(waiting):
    answers = {waiting.waiting[0]: " CAT ", waiting.waiting[1]: "dog"}
    with pytest.raises(InputError, match="'dog' is not one of"):
        api.answer("run.h5", answers, classes="cat,None,0")
    assert api.answer("run.h5", answers, classes="dog").labels == 7
    assert {each["name"] for each in api.inspect("run.h5")["classes"]} == {"cat", "None", "0", "dog"}


def test_an_audit_hides_guesses_scores_earlier_predictions_and_then_returns_to_the_batch(waiting, blobs, files, capsys):
    table = api.export("run.h5")
    before = dict(zip(table["id"], table["label"], strict=True))
    sample = api.audit("run.h5", 40).waiting
    assert not {"guess", "confidence"} & set(files.read("run.queries.csv")[0])

    assert api.answer("run.h5", blobs.answer(which=slice(15))).waiting == sample[15:]
    standing = api.answer("run.h5", blobs.answer())

    right = sum(before[id] == blobs.truth[id] for id in sample)
    assert (standing.audit["correct"], standing.audit["answered"]) == (right, 40)
    assert f"{right / 40:.1%}" in capsys.readouterr().out
    assert api.inspect("run.h5")["spent"] == 0
    assert set(waiting.waiting) - set(sample) <= set(standing.waiting)


def test_the_commands_under_mpirun_and_on_a_login_node(autodal, python, blobs, files):
    def state():
        return json.loads(autodal("inspect", "run.h5", "--json", ranks=2).stdout)["state"]

    blobs.write()
    words = "run data.csv -o run.h5 --id name --keep site --budget 20 --batch 20 --evaluations 6"
    autodal(*words.split(), ranks=2)
    assert state() == "waiting"

    Path("data.csv").rename("away.csv")
    blobs.answer()
    for words in ("answer run.h5 --record-only answers.csv", "inspect run.h5", "run --help"):
        imports = python("-X", "importtime", "-m", "autodal_mpi", *words.split()).stderr
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "h5py" in loaded and not loaded & {"mpi4py", "numba", "sklearn"}
    assert state() == "ready"

    assert autodal("resume", "run.h5", "--data", "away.csv", "--quiet", ranks=3).stdout == ""
    assert state() == "done"
    autodal("predict", "run.h5", "away.csv", "-o", "new.csv", ranks=2)
    autodal("export", "run.h5", "-o", "out.csv", ranks=2)
    autodal("report", "run.h5", "-o", "out.html", ranks=2)
    autodal("audit", "run.h5", "--size", 9, "--per-class", ranks=2)
    assert [line["id"] for line in files.read("out.csv")] == [line["id"] for line in files.read("new.csv")] == blobs.ids
    assert len(asked(files)) == 9 and "<svg" in Path("out.html").read_text()


def test_a_copied_folder_keeps_a_correction_whatever_the_files_times(waiting, blobs):
    blobs.answer("run.queries.csv")
    api.answer("run.h5", record_only=True)
    api.answer("run.h5", {waiting.waiting[0]: "dog"}, record_only=True)
    os.utime("run.queries.csv", (2**32, 2**32))
    api.answer("run.h5")
    assert api.export("run.h5")["label"][blobs.ids.index(waiting.waiting[0])] == "dog"


@pytest.mark.parametrize("column", ["guess", "confidence", "my label", ""])
def test_labels_in_the_wrong_column_are_named_and_never_erased(waiting, files, column):
    lines = files.read("run.queries.csv")
    typed = files.write("run.queries.csv", [lines[0] | {column: "dog"}, *lines[1:]]).read_bytes()
    with pytest.raises(InputError, match="line 2: 'dog' is written in the column"):
        api.answer("run.h5")
    api.resume("run.h5", budget=0)
    assert Path("run.queries.csv").read_bytes() == typed


def test_remarks_in_the_queries_file_are_kept(waiting, blobs, files):
    lines = files.read(blobs.answer("run.queries.csv"))
    typed = files.write("run.queries.csv", [lines[0] | {"remark": "blurred"}, *lines[1:]]).read_bytes()
    assert api.answer("run.h5").labels == 15
    assert Path("run.queries.old-1.csv").read_bytes() == typed


def test_rows_of_ones_own_choosing_are_labelled_outside_the_budget(waiting, blobs, files):
    own = [id for id in blobs.ids[50:60] if id not in waiting.waiting][:3]
    files.write("own.csv", [{"id": id.lstrip("0"), "label": "cat"} for id in own[:2]])
    api.answer("run.h5", "own.csv", record_only=True)
    labels = runfile.load("run.h5").labels[5:]
    assert (labels.id.tolist(), labels.chosen.any(), api.inspect("run.h5")["spent"]) == (own[:2], False, 0)
    assert np.array_equal(labels.features, blobs.X[labels.row].astype(np.float32))

    Path("data.csv").rename("away.csv")
    with pytest.raises(InputError, match=r"has not asked about it.*--data"):
        api.answer("run.h5", {own[2]: "cat"}, record_only=True)
    assert api.answer("run.h5", {own[2]: "cat"}, data="away.csv").labels == 8


def test_a_wrong_file_is_still_refused(waiting, blobs, files):
    a, b = [id for id in blobs.ids[50:60] if id not in waiting.waiting][:2]
    for lines, message in [
        ([{"id": a, "label": "cat"}, {"id": "9999", "label": "cat"}], "the data has no such row"),
        ([{"id": a, "label": "spam"}, {"id": b, "label": "ham"}], "none of this file's classes"),
        ([{"id": a, "label": "cat", "guess": "cat"}], "come from a run that asked"),
        ([{"id": id, "label": "cat"} for id in blobs.ids], "labels every row"),
    ]:
        with pytest.raises(InputError, match=message):
            api.answer("run.h5", files.write("wrong.csv", lines))
    assert api.inspect("run.h5")["labels"] == 5


def test_of_an_export_only_the_labels_changed_by_hand_are_answers(waiting, blobs, files):
    api.export("run.h5", "out.csv")
    lines = files.read("out.csv")
    lines[0]["label"] = lines[70]["label"] = "dog"
    assert api.answer("run.h5", files.write("out.csv", lines), record_only=True).labels == 6
    run = runfile.load("run.h5")
    assert run.labels.row[run.names(run.labels.class_) == "dog"].tolist() == [0, 70]


def test_a_deleted_runs_blank_batch_is_no_obstacle(waiting):
    Path("run.h5").unlink()
    assert api.run("data.csv", "run.h5", batch=3, **OPTIONS).waiting == api.answer("run.h5").waiting


def test_the_datas_columns_may_be_named_like_autodals(files):
    lines = [{"x": row**2, "guess": "me", "confidence": "high", "source": "self", "label": ""} for row in range(30)]
    lines[0]["label"] = lines[9]["label"] = "cat"
    api.run(files.write("data.csv", lines), "run.h5", keep="guess,confidence,source", batch=3, evaluations=1)
    for count in (5, 9):
        files.write("run.queries.csv", [line | {"label": "dog"} for line in files.read("run.queries.csv")])
        assert api.answer("run.h5").labels == count
        api.audit("run.h5", 4)
    assert not list(Path().glob("*.old-*"))


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.h5"])
def test_no_prediction_in_an_untouched_export_is_taken_for_an_answer(blobs, name):
    y = np.where(np.arange(240) % 10, None, np.repeat(["Co", "CO", "a/b"], [120, 80, 40]))
    options = {"classes": "Co,CO,a/b", "budget": 0, "evaluations": 1}
    api.run((blobs.X, y), "run.h5", **options)
    api.export("run.h5", name)
    assert api.answer("run.h5", name, record_only=True).labels == 24
    assert api.run(blobs.X, "new.h5", labels=name, **options).labels == 24
    with pytest.raises(InputError, match="another pool"):
        api.run(blobs.X[::-1], "turned.h5", labels=name, **options)
