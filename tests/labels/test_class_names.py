"""One reading of a class name, in data and in answers."""

import csv

import numpy as np
import pytest
from small_runs import asking, labels_of

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.label_column import LabelColumn
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.class_names import declare_classes
from autodal_mpi.storage.class_names import known_classes
from autodal_mpi.storage.options import DataOptions

RANDOM = np.random.default_rng(0)
MARKS = ["#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "#NV", "#¡REF!", "Err:502", "NaN", "<NA>", "?", "[]"]
DOUBTFUL_MARKS = ["NA", "N/A", "n/a", "null", "NULL", "-", "--", "—", "TBD", "unlabeled"]


def in_data(cells, rules=2, **options):
    column = LabelColumn("label", DataOptions(**options), lambda row: f"row {row}", rules)
    spellings, indices = np.unique(list(map(str, cells)), return_inverse=True)
    codes = column.add(spellings.tolist(), indices)
    counts, lookup = column.finish()
    names = [[*counts, ""][code] for code in lookup[codes]]
    assert counts == {name: names.count(name) for name in sorted(filter(None, names))}
    return names


@pytest.fixture
def answered(tmp_path):
    """What becomes of answers in a file, where the run has these classes."""

    def answer(known, cells, declared=False, as_file=True):
        run = asking([f"r{row}" for row in range(len(known) + len(cells))])
        run.record(run.pending[: len(known)], known, "", "")
        if declared:
            declare_classes(run, known)
        answers = dict(zip(run.waiting.id, cells, strict=True))
        with (tmp_path / "answers.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "label"), *answers.items()])
        record_answers(run, tmp_path / "answers.csv" if as_file else answers)
        skipped = dict.fromkeys(run.pending.id[run.excluded], "(skipped)")
        return [(labels_of(run) | skipped).get(id, "") for id in answers]

    return answer


@pytest.mark.parametrize(
    ("cells", "options", "names"),
    [
        (["1", "1.0", "1.000e+00", " 2 ", "+1", "1.00"], {}, ["1", "1", "1", "2", "1", "1"]),
        (["cat", "", *MARKS], {}, ["cat", "", *[""] * len(MARKS)]),
        (["007", "7", "None", "0", "2E1", "1.10", "1.1", "Na"], {}, None),
        (["-1", "1", ""], {}, None),
        (["-2", "-1", "0"], {}, None),
        (["+", "-"], {}, None),
        (["play", "skip"], {}, None),
        (["-1.0", "0", "1"], {"unknown": ("-1",)}, ["", "0", "1"]),
        (["-1", "0", "NA", ""], {"unknown": ()}, None),
        (["-1", "0", "NA"], {"unknown": ("-1", "")}, ["", "0", "NA"]),
        (["NA", "EU", "N/A", "nan", "-1"], {"classes": ("NA", "EU", "nan")}, ["NA", "EU", "", "nan", ""]),
        (["é", "e\u0301", "Yes", "yes", "yes", "<=50K.", "<=50K"], {}, [*"éé", *["yes"] * 3, *["<=50K"] * 2]),
        (["F", "f"], {"classes": ("F", "f")}, None),
        (["F", "f"], {"classes": ("F",)}, ["F", "F"]),
        (["250.0", "250.00", "401.9"], {}, None),
        (["250.0", "250.00", "250"], {"classes": ("250.0", "250.00", "250")}, None),
        ([f"40{code}.9" for code in range(30)], {"classes": tuple(f"40{code}.9" for code in range(30))}, None),
        (["['cat']", '["dog"]', "[1]", "cat"], {}, ["cat", "dog", "1", "cat"]),
        (["Oslo, NO", "Bergen, NO", "Oslo", "Sci/Tech", "(0, 10]", "[unknown]"], {}, None),
        (["horse"] * 3 + ["house"], {}, None),
        (["cat", "cats", "grade 1", "grade 2", "C", "C++", "C#", "A+", "A-", "1-2", "12", "1 2", "か", "が"], {}, None),
        (["e", "é"], {}, None),
        (["N", "F", "0"], {}, None),
        ([str(row % 100) for row in range(300)], {}, None),
    ],
)
def test_labels_in_data(cells, options, names):
    assert in_data(cells, **options) == (names or cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0, 1, -1], "row 2, column 'label': does the label -1 mean unknown"),
        ([0, 1, -1, ""], "does the label -1 mean unknown"),
        ([0, 1, -9999], "does the label -9999 mean unknown"),
        *((["cat", mark, "dog", ""], "mean unknown") for mark in DOUBTFUL_MARKS),
        (["F", "F", "f"], "are 'f' and 'F' one class or two"),
        *((cells * 9, "one class or two") for cells in (["yes", "no", "Y"], ["true", "1"], ["not spam", "not_spam"])),
        (["AA", "Aa", "aa"], "one class or two"),
        (["250.0", "250.00"], "one class or two"),
        (["250", "250.0", "401.9"], "one class or two"),
        (["normal"] * 20 + ["nromal"], "row 20.*are 'nromal' and 'normal' one class"),
        *((["cat", "dog", cell], "several labels") for cell in ("cat;dog", "cat, dog", "cat|bird", "cat+dog")),
        *(([cell], "several labels") for cell in ("['a', 'b']", '["a","b"]', "[1 2]")),
        (RANDOM.normal(size=100).round(3), "row .*, column 'label': .* looks like a measurement"),
        (RANDOM.integers(25, 346, size=400), "looks like a measurement"),
        ([f"r{row}" for row in range(50)], "another value in every row"),
        ([f"c{row % 1001}" for row in range(5000)], "more than 1,000"),
        ([f"c{row}" for row in range(5000)], "more than 1,000"),
    ],
)
def test_doubtful_labels_in_data_are_asked_about(cells, message):
    with pytest.raises(InputError, match=message):
        in_data(cells)


def test_a_stored_runs_data_is_read_as_it_was_then():
    cells = ["Yes", "yes", "NA", "#N/A", "250.00", "401.9", "?", "-1.0", "a;b", "a"]
    assert in_data(cells, 1, unknown=("-1",)) == [*cells[:4], "250", "401.9", "", "", "a;b", "a"]


@pytest.mark.parametrize(
    ("known", "cells", "names"),
    [
        (["cat"], ["cat", *MARKS, *DOUBTFUL_MARKS], ["cat", *[""] * len(MARKS + DOUBTFUL_MARKS)]),
        (["NA", "?", "-"], ["NA", "?", "-", "na"], ["NA", "?", "-", "NA"]),
        ([], ["+", "-", "-1", "None"], ["+", "-", "-1", "None"]),
        (["true", "false"], ["TRUE", "False", "WAHR", "0", "yes"], ["true", "false", "true", "false", "true"]),
        (["true", "false"], ["1.0", "0.0", "VERO", "ЛОЖЬ"], ["true", "false", "true", "false"]),
        ([], ["Python 3.11", "Python 3.12", "Python 3.13"], None),
        ([], ["J45.9", "E11.65", "I10.1"], None),
        (["Yes"], ["yes", "no", "No", "no"], ["Yes", "no", "no", "no"]),
        (["N"], ["F", "0"], ["F", "0"]),
        (["01", "1.10", "5%", "2E1"], ["1", "1.1", "1,1", "0.05", "2.00E+01"], ["01", "1.10", "1.10", "5%", "2E1"]),
        (["1-2", "3-5"], ["2-Jan", "01-Feb", "1/2/2027", "2027-01-02 00:00:00", "01. Feb", "46389"], ["1-2"] * 6),
        (["10-45", "SEPT2"], ["Oct-45", "2-Sep"], ["10-45", "SEPT2"]),
        (["1.1", "1.10"], ["1.1", "1.10"], ["1.1", "1.10"]),
        (["1.1", "1.10"], ["['1.1']"], ["1.1"]),
        (["play", "skip"], ["skip", "SKIP", "(skip)"], ["skip", "skip", "(skipped)"]),
        (["play"], ["Skip", "(skip)"], ["(skipped)"] * 2),
        (["F", "horse"], ["['f']", "['house']", "['NA']"], ["f", "house", "NA"]),
        (["normal", "typical", "grade 1", "type A"], ["abnormal", "atypical", "grade 2", "type B"], None),
        (["Yes", "yes"], ["Yes", "yes"], None),  # as an earlier release may have stored them
        ([], ["marker-12", "10-20", "May"], None),
        ([], ["0.5", "1.5", "2.5"], None),
        ([], [str(3 * code) for code in range(30)], None),
    ],
)
def test_answers(answered, known, cells, names):
    assert answered(known, cells) == (names or cells)


@pytest.mark.parametrize(
    ("known", "cells", "message"),
    [
        (["1.1", "1.10"], ["1.1"], r"line 2: '1\.1' could be '1\.1' or '1\.10'"),
        (["01", "001"], ["1"], "could be"),
        (["1-2", "2-1"], ["2-Jan"], "could be"),
        (["Fa", "fA"], ["fa"], "could be"),
        (["F"], ["f"], "one class or two"),
        (["250.0", "401.9"], ["250.00"], "one class or two"),
        (["normal"], ["nromal"], "one class or two"),
        (["ventricular"], ["Ventriclar"], "one class or two"),
        (["not spam"], ["not_spam"], "one class or two"),
        *(
            (["café", "type 1"], [cell] * 5, "or two")
            for cell in ("cafe", "cafÃ©", '"café"', "café?", "**café**", "Type1")
        ),
        *((["cat", "dog"], [cell] * 5, "unlike the run's classes") for cell in ("0", "-1", "c", "=B2")),
        (["cat", "dog"], ["cat or dog"], "several labels"),
        *(([], [form.format(n) for n in (12, 37, 58)], "measurement") for form in ("E=4.{}", "cat (0.{})", "0:01:{}")),
        ([], ["0.731 0.269", "0.112 0.888", "0.507 0.493"], "measurement"),
        ([], list(map(str, range(112, 152, 4))), "measurement"),
        ([], ["2-Jan"], "looks like a date"),
        (["cat", "dog"], ["cat; dog"], "several labels"),
        ([], ["0.73105"], "measurement"),
        ([], ["3.2 mm", "4.7 mm", "1.1 mm"], "measurement"),
        ([], ["1532", "87", "440", "2210", "903"], "measurement"),
        ([], list(map(str, RANDOM.integers(18, 90, 30))), "measurement"),
        (["cat"], ["\x1b[32mcat\x1b[0m"], "control code"),
        ([], [f"text {row}" for row in range(5000)], "more than 1,000"),
    ],
)
def test_doubtful_answers_are_refused(answered, known, cells, message):
    with pytest.raises(InputError, match=f"(?s)nothing was recorded.*{message}"):
        answered(known, cells)


def test_python_values(answered):
    values = [True, np.False_, np.array([True]), float("nan"), None]
    assert answered(["true", "false"], values, as_file=False) == ["true", "false", "true", "", ""]
    assert answered(["1"], [True, False, 0.0, b"2"], as_file=False) == ["1", "0", "0", "2"]
    assert answered(["1.1", "1.10"], ["1.1"], as_file=False) == ["1.1"]
    with pytest.raises(InputError, match="could be"):
        answered(["1.1", "1.10"], [1.1], as_file=False)


def test_declared_classes_settle_doubts_and_close_the_list(answered):
    assert answered(["F", "Normal", "250.0"], ["f", "NORMAL ", "250"], True) == ["F", "Normal", "250.0"]
    with pytest.raises(InputError, match="'Nromal' is not one of F, Normal"):
        answered(["F", "Normal"], ["Nromal"], True)
    run = asking([])
    declare_classes(run, [" skip", "250.0", "250.00", "1"])
    declare_classes(run, ["NA", "1.0", "SKIP"])
    assert run.classes == ["skip", "250.0", "250.00", "1", "NA"]
    with pytest.raises(InputError, match="cannot be a class"):
        declare_classes(run, ["(skip)"])


def test_a_labelled_file_is_read_by_a_models_classes():
    assert known_classes(["TRUE", "", "#N/A", "other"], ["true", "false"]) == ["true", "", "", "other"]
