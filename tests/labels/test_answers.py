import pickle

import numpy as np
import pytest
from small_runs import ask, asking, labels_of

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import has_unrecorded, pool_mark, record_answers
from autodal_mpi.labels.class_names import declare_classes, resolve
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
        ('b,"two\nlines",', "line break"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_applied(sheet, bad, message):
    run = asking(["a", "b"])
    before, path = pickle.dumps(run), sheet(f"a,cat,{pool_mark(run)}", bad, header="id,label,autodal_pool")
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
    mark = pool_mark(run)
    with pytest.raises(InputError, match="could be '12' or '012'"):
        record_answers(run, sheet(f"12,cat,{mark}", f"12,,{mark}", header="id,label,autodal_pool"))


def test_unrecorded_answers_are_noticed(sheet, tmp_path):
    run = asking(["a", "b"])
    assert not has_unrecorded(run, tmp_path / "none.csv")
    assert not has_unrecorded(run, sheet("a,", "b,"))
    for answer in ("a,cat", "b,skip", "a,dog"):
        assert has_unrecorded(run, sheet(answer))
        record_answers(run, sheet(answer))
        assert not has_unrecorded(run, sheet(answer))
    assert not has_unrecorded(run, sheet("a,cat"))


def test_declared_classes_forgive_case_only_when_it_is_clear():
    run = asking(["a"])
    declare_classes(run, [" Normal", "Fa", "fA"])
    assert resolve(run, ["NORMAL ", "Fa", "fA", "SKIP"], str) == (["Normal", "Fa", "fA", ""], [])
    for name, message in [("fa", "could be 'Fa' or 'fA'"), ("Nromal", "not one of Normal, Fa, fA")]:
        with pytest.raises(InputError, match=message):
            resolve(run, [name], str)
    declare_classes(run, ["Other", "Normal"])
    assert run.classes == ["Normal", "Fa", "fA", "Other"]
    with pytest.raises(InputError, match="cannot be a class"):
        declare_classes(run, ["Skip"])


@pytest.mark.parametrize(
    ("known", "new", "alike"),
    [
        ("F", "f", True),
        ("normal", "nromal", True),
        ("ventricular", "Ventriclar", True),
        ("01", "1", True),
        ("cat", "car", False),
        ("grade 1", "grade 2", False),
        ("Iris-versicolor", "Iris-virginica", False),
    ],
)
def test_a_lookalike_is_a_new_class_with_a_note_naming_both(known, new, alike):
    run = asking(["a", "b"])
    notes = record_answers(run, {"a": known, "b": new}).notes
    assert run.classes == [known, new]
    assert [repr(known) in note and repr(new) in note for note in notes] == [True] * alike


def test_a_column_of_free_text_is_refused():
    with pytest.raises(InputError, match="more than 1000 classes"):
        resolve(asking([]), np.arange(100_000).astype(str).tolist(), str)
