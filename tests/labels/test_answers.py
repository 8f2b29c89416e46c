import pickle

import pandas
import pandas as pd
import pytest
from live_server import waiting_run
from small_runs import ask, asking, labels_of

from autodal_mpi.errors import InputError
from autodal_mpi.labels import queries_file
from autodal_mpi.labels.answers import has_unrecorded, record_answers
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.labels.marks import Mark, line_marks
from autodal_mpi.storage.run import Rows


@pytest.fixture
def sheet(tmp_path):
    def write(*lines, header="id,label"):
        (tmp_path / "answers.csv").write_text("\n".join([header, *lines, ""]))
        return tmp_path / "answers.csv"

    return write


def test_some_rows_in_any_order_and_twice(sheet):
    run = asking(["a", "b", "c", "d"])
    path = sheet("c, dog ", "b,", "d,Skip", "a,cat", "a,cat")
    assert str(record_answers(run, path)) == "recorded 2 new labels, 1 skipped, 1 left blank"
    assert list(labels_of(run).items()) == [("a", "cat"), ("c", "dog")]
    assert (run.classes, run.waiting.id.tolist(), run.excluded.tolist(), run.spent) == (["cat", "dog"], ["b"], [3], 3)
    assert str(record_answers(run, path)) == "recorded 0 new labels, 3 already recorded, 1 left blank"
    assert len(run.history) == 3


def test_a_correction_keeps_its_place_and_its_history():
    run = asking(["a", "b"])
    run.record(Rows.of([9], id=["z"], features=[[9]], source="given"), ["cat"], "the data", "")
    record_answers(run, {"a": "cat", "b": "dog"})
    ask(run, [5], round=1)
    receipt = record_answers(run, {"a": "dog", "z": "dog"})
    assert receipt.notes == ["changed the label of id z from 'cat' to 'dog', id a from 'cat' to 'dog'"]
    assert list(labels_of(run).items()) == [("z", "dog"), ("a", "dog"), ("b", "dog")]
    assert run.history[run.history.row == 0].label.tolist() == ["cat", "dog"]
    assert run.spent == 2


def test_confirming_the_models_own_label_makes_it_a_real_one():
    run = asking(["a"])
    run.pending.source[:] = "self"
    run.record(run.pending, ["cat"], "the model", "")
    record_answers(run, {"a": "cat"})
    assert run.labels.source.tolist() == ["oracle"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("x,cat,", "line 3: unknown id 'x'"),
        ("1.23457E+15,cat,", "line 3: .*spreadsheet has rounded"),
        ("a,dog,", "line 3: two answers for id 'a'.*line 2"),
        ("a,skip,", "line 3: two answers"),
        ("b,,pool-other", "line 3: .*another pool"),
        ("b,,pool-6789abcdef/run-other/seen-0", "line 3: .*another run"),
        ('b,"two\nlines",', "line break"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_applied(sheet, bad, message):
    run = asking(["a", "b"])
    before, path = pickle.dumps(run), sheet(f"a,cat,{Mark.of(run)}", bad, header="id,label,autodal_pool")
    with pytest.raises(InputError, match=message):
        record_answers(run, path)
    assert pickle.dumps(run) == before
    assert has_unrecorded(run, path)


def test_odd_ids_and_classes_survive(sheet):
    answers = {"007": "-1", "7": "0", "NA": "None", "1e5": "007"}
    run = asking(list(answers))
    record_answers(run, sheet(*map(",".join, answers.items())))
    assert labels_of(run) == answers


def test_ids_that_lost_their_zeros_are_found_only_if_that_is_safe(sheet):
    run = asking(["007", "012", "12"])
    record_answers(run, sheet("7,cat"))
    assert labels_of(run) == {"007": "cat"}
    with pytest.raises(InputError, match="could be '12' or '012'"):
        record_answers(run, sheet("12,cat", "12,"))
    record_answers(run, sheet("['12'],dog"))
    assert labels_of(run) == {"007": "cat", "12": "dog"}


@pytest.mark.parametrize(
    ("id", "saved", "other"),
    [
        ("1.10", "1.1", "1.1"),
        ("1.10", '"1,1"', "1.1"),
        ("007", "7", "7"),
        ("2E1", "2.00E+01", "20"),
        ("1-2", "2-Jan", "2-1"),
        ("MARCH1", "1-Mar", "MARC1"),
        ("9007199254740997", "9.0072E+15", "9007199254740996"),
    ],
)
def test_the_mark_gives_back_an_id_that_a_spreadsheet_changed(sheet, id, saved, other):
    run = asking([other, id])
    record_answers(run, {other: "dog"})
    record_answers(run, sheet(f"{saved},cat,{line_marks(run, [id])[0]}", header="id,label,autodal_pool"))
    assert labels_of(run) == {other: "dog", id: "cat"}


def test_without_a_mark_an_id_that_could_be_two_overwrites_nothing(sheet):
    run = asking(["1.1", "1.10", "1.2"])
    record_answers(run, {"1.1": "dog"})
    for answers in (sheet("1.1,cat"), {1.1: "cat"}):
        with pytest.raises(InputError, match=r"could be '1\.1' or '1\.10'"):
            record_answers(run, answers)
    record_answers(run, sheet("1.1,cat", "1.2,cat"))  # the whole batch, so it is the waiting one
    assert labels_of(run) == {"1.1": "dog", "1.10": "cat", "1.2": "cat"}


def test_a_series_or_a_frame_answers_by_its_index():
    run = asking(["7", "3", "5", "9"])
    record_answers(run, pandas.Series(["cat", None], index=[3, 7]))
    record_answers(run, pandas.DataFrame({"label": ["dog", pandas.NA]}, index=[5, 9]))
    assert labels_of(run) == {"3": "cat", "5": "dog"}
    with pytest.raises(InputError, match="two answers for id '7'"):
        record_answers(run, pandas.Series(["cat", "dog"], index=[7, 7]))


def test_unrecorded_answers_are_noticed(sheet, tmp_path):
    run = asking(["a", "b"])
    assert not has_unrecorded(run, tmp_path / "none.csv")
    assert not has_unrecorded(run, sheet("a,", "b,"))
    for answer in ("a,cat", "b,skip", "a,dog"):
        assert has_unrecorded(run, sheet(answer))
        record_answers(run, sheet(answer))
        assert not has_unrecorded(run, sheet(answer))


@pytest.mark.parametrize(("old", "new", "kept"), [("n/a", "cat", True), ("0.25", "dog", True), ("0.25", "0.3", False)])
def test_words_typed_over_the_datas_cells_are_kept(tmp_path, old, new, kept):
    data = pd.DataFrame({"x": [0.25, 1.5, 2.5], "remark": ["n/a", "'tis =1", "@home"]})
    run, pool = waiting_run(tmp_path, data, keep=("remark",))
    files = RunFiles(tmp_path / "run.h5")
    queries_file.write(files, run, pool)
    files.queries.write_text(files.queries.read_text().replace(f",{old},", f",{new},"))
    queries_file.write(files, run, pool)
    assert [new in path.read_text() for path in tmp_path.glob("*.old-*.csv")] == [True] * kept
