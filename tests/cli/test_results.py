import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.report.text import summary_text

KNOWN = range(0, 240, 4)
OPTIONS = {"id": "name", "keep": "site", "evaluations": 6}


@pytest.fixture
def done(blobs):
    api.run(blobs.write(known=KNOWN), "run.h5", budget=0, **OPTIONS)


def test_export_is_the_run_files_predictions_in_input_order(done, blobs, files):
    api.export("run.h5", "out.csv")

    lines, classes = files.read("out.csv"), files.get("run.h5", "classes")
    assert list(lines[0])[:4] == ["id", "label", "confidence", "source"]
    assert [line["id"] for line in lines] == blobs.ids
    assert [line["label"] for line in lines] == files.predicted("run.h5").tolist()
    probability = [[float(line[f"p_{name}"]) for name in classes] for line in lines]
    np.testing.assert_allclose(probability, files.get("run.h5", "predictions/probability"), atol=1e-6)
    for row, line in enumerate(lines):
        assert line["source"] == ("given" if row in KNOWN else "predicted")
        assert (line["confidence"], line["site"]) == (line[f"p_{line['label']}"], f"s{row % 3}")
    assert np.mean(files.predicted("run.h5") == blobs.y) > 0.85


def test_export_learns_from_answers_that_were_only_recorded(done, blobs):
    renamed = {blobs.ids[row]: "dog" for row in KNOWN if blobs.y[row] == "cat"}
    api.answer("run.h5", renamed, record_only=True)
    table = api.export("run.h5")
    assert (table["label"][4], table["confidence"][4], table["p_dog"][4]) == ("dog", 1, 1)
    assert np.mean(table["label"][blobs.y == "cat"] == "dog") > 0.85


def test_a_run_that_ended_without_predictions_can_still_be_exported(blobs):
    def tiring(queries):
        if queries.guesses[0]:
            raise TimeoutError
        return blobs.oracle(queries)

    with pytest.raises(TimeoutError):
        api.run(blobs.X, "run.h5", budget=40, batch=20, oracle=tiring, evaluations=6)
    before = Path("run.h5").read_bytes()
    early = api.export("run.h5")
    assert Path("run.h5").read_bytes() == before
    api.resume("run.h5", budget=20)
    assert early["p_cat"].tolist() == api.export("run.h5")["p_cat"].tolist()


def test_damaged_predictions_and_a_damaged_cache_are_made_again(done, files):
    whole = files.bits("run.h5")
    with h5py.File("run.h5", "r+") as file:
        file["predictions/probability"][7] = 0.25
    for path in Path("run.cache").glob("*.h5"):
        path.write_bytes(path.read_bytes()[:-3000] + bytes(3000))
    with pytest.raises(InputError, match="damaged"):
        api.export("run.h5", "out.csv")
    assert not Path("out.csv").exists()
    api.resume("run.h5")
    assert files.bits("run.h5") == whole


def test_predict_matches_columns_by_name_and_leaves_the_run_alone(done, blobs, files):
    lines = files.read(blobs.write("new.csv", rows=range(1, 240, 2)))
    files.write("shuffled.csv", [{name: line[name] for name in ("d", "name", "b", "site", "a", "c")} for line in lines])
    before = Path("run.h5").read_bytes()

    table, shuffled = api.predict("run.h5", "new.csv"), api.predict("run.h5", "shuffled.csv")

    assert table["id"].tolist() == blobs.ids[1::2] and np.mean(table["label"] == blobs.y[1::2]) > 0.8
    assert table["confidence"].tolist() == shuffled["confidence"].tolist()
    assert Path("run.h5").read_bytes() == before
    with pytest.raises(InputError, match="'c'"):
        api.predict("run.h5", files.write("short.csv", [{"name": "x", "a": 1, "b": 2, "d": 3}]), "out.csv")


def test_a_doubted_label_is_listed_and_corrected_through_the_list(blobs, files):
    plainest = max(KNOWN, key=lambda row: blobs.X[row, 0] - blobs.X[row, 1:3].max())
    blobs.y[plainest] = "None"
    api.run(blobs.write(known=KNOWN), "run.h5", budget=0, **OPTIONS)

    api.export("run.h5", "doubts.csv", what="doubts")

    line = next(line for line in files.read("doubts.csv") if line["id"] == blobs.ids[plainest])
    assert (line["label"], line["recorded"], line["suggested"]) == ("", "None", "cat")
    files.write("doubts.csv", [line | {"label": "cat"}])
    with pytest.raises(InputError, match="changed since"):
        api.export("run.h5", "doubts.csv", what="doubts")
    api.answer("run.h5", "doubts.csv")
    assert files.predicted("run.h5")[plainest] == "cat"


def test_the_search_history_as_csv_and_as_a_study(done, files):
    losses = files.get("run.h5", "search/loss").tolist()
    api.export("run.h5", "search.csv", what="search")
    lines = files.read("search.csv")
    assert [float(line["loss"]) for line in lines] == losses and losses
    assert [float(line["params/mu"]) for line in lines] == files.get("run.h5", "search/params/mu").tolist()

    optuna = pytest.importorskip("optuna")
    api.export("run.h5", "study.db", what="optuna")
    assert [trial.value for trial in optuna.load_study(study_name="run", storage="sqlite:///study.db").trials] == losses


def test_no_output_replaces_an_input_or_a_run_file(done, blobs):
    shutil.copy("run.h5", "other.h5")
    os.symlink("data.csv", "link.csv")
    blobs.write("new.csv")
    names = ("data.csv", "link.csv", "run.h5", "other.h5", "new.csv")
    before = [Path(name).read_bytes() for name in names]

    with pytest.raises(InputError, match="cannot write"):
        api.predict("run.h5", "new.csv", "new.csv")
    with pytest.raises(InputError, match="cannot write"):
        api.run("data.csv", "link.csv", force=True, **OPTIONS)
    with pytest.raises(InputError, match="is a run file, not data"):
        api.run("run.h5", "other.h5", force=True)
    for output in names[:-1]:
        for write in (api.export, api.report, lambda _, output: api.import_data("data.csv", output)):
            with pytest.raises(InputError, match="cannot write"):
                write("run.h5", output)

    assert [Path(name).read_bytes() for name in names] == before


def test_a_file_its_pool_and_a_data_frame_give_one_run(done, files):
    pandas = pytest.importorskip("pandas")
    reading = {name: OPTIONS[name] for name in ("id", "keep")}
    frame = pandas.read_csv("data.csv", dtype={"name": str, "label": str}, keep_default_na=False)

    api.import_data("data.csv", "pool.h5", **reading)
    api.run("pool.h5", "pooled.h5", budget=0, evaluations=6)
    api.run(frame, "framed.h5", budget=0, **OPTIONS)

    assert files.bits("pooled.h5") == files.bits("framed.h5") == files.bits("run.h5")
    with pytest.raises(InputError, match="--id comes too late"):
        api.run("pool.h5", "late.h5", id="site")
    shutil.rmtree("framed.cache")
    with pytest.raises(InputError, match="pass data= again"):
        api.export("framed.h5")
    assert pandas.DataFrame(api.export("framed.h5", data=frame))["id"].equals(frame["name"])


def test_a_run_that_knows_one_class_says_so_wherever_it_reports(blobs, capsys):
    api.run(blobs.write(known=range(5)), "run.h5", budget=0, **OPTIONS)
    said = capsys.readouterr().out
    assert "5 labels, only one class so far" in said and "only one class is known, 'cat'" in said
    for command in (lambda: api.export("run.h5", "out.csv"), lambda: api.predict("run.h5", "data.csv")):
        command()
        assert "only one class is known" in capsys.readouterr().out
    api.report("run.h5", "report.html")
    assert "Only one class is known" in Path("report.html").read_text()
    assert "Warning   only one class is known" in summary_text(api.inspect("run.h5"))

    api.run(blobs.write(known=(0, 130)), "two.h5", budget=0, **OPTIONS)
    assert api.inspect("two.h5")["warnings"] == [] and "one class" not in capsys.readouterr().out


def test_a_shuffled_frames_index_is_the_id_in_the_manuals_loop(blobs):
    pandas = pytest.importorskip("pandas")
    frame, y = pandas.DataFrame(blobs.X, columns=list("abcd")).sample(frac=1, random_state=0), pandas.Series(blobs.y)
    standing = api.run(frame, "run.h5", budget=40, batch=20, evaluations=2)
    while standing.state == "waiting":
        standing = api.answer("run.h5", {id: y[int(id)] for id in standing.waiting})
    for table in (api.export("run.h5"), api.predict("run.h5", frame[::-1])):
        assert np.mean(table["label"] == y[table["id"].astype(int)]) > 0.8


def test_an_export_corrected_by_hand_is_kept_and_can_be_answered(done, blobs, files):
    api.export("run.h5", "out.csv")
    lines = files.read("out.csv")
    lines[1]["label"] = "dog"
    files.write("out.csv", lines)
    with pytest.raises(InputError, match="changed since"):
        api.export("run.h5", "out.csv")
    assert api.answer("run.h5", "out.csv").labels == len(KNOWN) + 1
    assert api.export("run.h5")["label"][1] == "dog"


def test_declared_classes_reach_the_data_and_can_grow(blobs):
    blobs.y = np.where(blobs.y == "cat", "250.00", np.where(blobs.y == "0", "250.0", "NA"))
    classes = ["250.00", "250.0", "NA"]
    api.import_data(blobs.write(known=KNOWN), "pool.h5", id="name", classes=classes)
    for data in ("data.csv", "pool.h5"):
        for declared in (classes, [*classes, "other"]):
            api.run(data, f"{data}.h5", budget=0, id="name", classes=iter(declared), evaluations=1)
        labels = {each["name"]: each["labels"] for each in api.inspect(f"{data}.h5")["classes"]}
        assert labels == {"250.00": 30, "NA": 20, "250.0": 10, "other": 0}


def test_a_fresh_start_decides_the_columns_anew_after_the_data_has_changed(done, files):
    files.write("data.csv", [line | {"d": f"kind {row % 3}"} for row, line in enumerate(files.read("data.csv"))][:200])
    with pytest.raises(InputError):
        api.resume("run.h5")
    api.run("data.csv", "run.h5", budget=0, force=True, **OPTIONS)
    assert api.inspect("run.h5")["data"]["columns"] == 6


def test_a_changed_source_of_a_virtual_dataset_is_noticed(blobs):
    with h5py.File("part.h5", "w") as part, h5py.File("whole.h5", "w") as whole:
        layout = h5py.VirtualLayout(blobs.X.shape, float)
        layout[:] = h5py.VirtualSource(part.create_dataset("X", data=blobs.X))
        whole.create_virtual_dataset("X", layout)
    api.run("whole.h5", "run.h5")
    with h5py.File("part.h5", "r+") as part:
        part["X"][0] = 9
    with pytest.raises(InputError, match="has changed"):
        api.resume("run.h5")


def test_a_dispute_is_reported_listed_and_settled(blobs, files):
    first, second = api.run(blobs.write(), "run.h5", batch=2, **OPTIONS).waiting
    api.answer("run.h5", {first: "cat", second: "dog"}, by="ann", record_only=True)
    api.answer("run.h5", {first: "cat", second: "fox"}, by="bo", record_only=True)

    assert "ann and bo: share 2 rows, and agree on 50.0%" in summary_text(api.inspect("run.h5"))
    api.report("run.h5", "report.html")
    assert "People differ on 1 row" in Path("report.html").read_text()
    api.export("run.h5", "disputes.csv", what="disputes")
    [line] = files.read("disputes.csv")
    assert (line["id"], line["by ann"], line["by bo"]) == (second, "dog", "fox")
    api.answer("run.h5", files.write("disputes.csv", [line | {"label": "fox"}]), record_only=True)
    assert api.inspect("run.h5")["agreement"]["disputed"] == 0
