"""CSV as people save it: data, answers, and the files that autodal writes for spreadsheets."""

import csv
import io
import random

import numpy as np
import openpyxl
import pytest

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answer_tables import read_cells
from autodal_mpi.storage import limits
from autodal_mpi.storage.csv_writing import write_csv

RNG = np.random.default_rng(3)
DOSES = RNG.uniform(0, 3000, 200).round(2)
ROWS = [["id", "dose", "count", "site", "label"]] + [
    [f"{row:03}", str(dose), str(row % 7), ["Oslo", "Köln", "Lima"][row % 3], ["sick", "well", ""][row % 5 % 3]]
    for row, dose in enumerate(DOSES)
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)
GROUPED = "".join(";".join([row[0], f"{float(row[1]):_}", *row[2:]]) + "\n" for row in ROWS[1:])
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip("\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "single spaces": "".join(" ".join(cell or '""' for cell in row) + "\n" for row in ROWS),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": "id;dose;count;site;label\n" + GROUPED.replace(".", ",").replace("_", "."),
    "sep line": "\ufeffsep=;\n" + CLEAN.replace(",", ";"),
    "quotes": "\ufeff" + "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "spaces": CLEAN.replace(",", ", "),
    "title": '"Visits, by site\n2024"\n\nExported,today\n' + CLEAN,
    "padded title": "Visits,,,,\n,,,,\n" + CLEAN,
    "two header rows": ",Measured,,Where,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n005", "\n\n  \n,,,,\n005").replace("\n150", "\n,,,,\n \n150") + ",,,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace(",".join(ROWS[0]), "ID ,Dose,COUNT,Site, Label"),
}


def answers(source, optional=()):
    return list(read_cells(source, "answers.csv", optional))


@pytest.mark.parametrize("name", SAVED)
def test_data_gives_the_clean_result(load, save, any_blocks, name):
    clean, pool = load(save(CLEAN), id="id"), load(save(SAVED[name]), id="id")
    np.testing.assert_array_equal(pool.features_at(range(200))[:, 0], np.float32(DOSES))
    assert (pool.fingerprint, pool.label_fingerprint) == (clean.fingerprint, clean.label_fingerprint)


@pytest.mark.parametrize("name", SAVED)
def test_answers_give_the_clean_result(save, name):
    assert [cells for _, cells in answers(save(SAVED[name]))] == [{"id": r[0], "label": r[4]} for r in ROWS[1:]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("late", [False, True])
def test_another_encoding_is_asked_for(load, save, any_blocks, encoding, late):
    text = "Title\n" + (CLEAN.replace("ö", "o") + "999,1.5,1,Oslo,\n" * 999 + "x,1,1,Köln,\n" if late else CLEAN)
    with pytest.raises(InputError, match="--encoding"):
        load(save(text.encode(encoding)))
    assert load(save(text.encode(encoding)), encoding=encoding).fingerprint == load(save(text)).fingerprint


def test_an_ambiguous_mark_is_asked_about(load, save):
    for text in ("a;label\n1.234;x\n5;y\n", 'a,label\n"1,234",x\n5,y\n'):
        with pytest.raises(InputError, match=r"row 2, column 'a'.*--decimal"):
            load(save(text))
        assert {load(save(text), decimal=mark).numbers([0])[0, 0] for mark in ".,"} == {1.234, 1234}


def test_quoted_cells_survive_wherever_a_chunk_ends(load, save, any_blocks):
    generator, stream = random.Random(0), io.StringIO()
    notes = ["".join(generator.choices('a,"\n; ', k=generator.randrange(30))) for _ in range(300)]
    csv.writer(stream).writerows([["x", "note"], *([row % 9, note] for row, note in enumerate(notes))])
    assert load(save(stream.getvalue()), keep=("note",)).kept(range(300)) == {"note": notes}
    assert load(save(CLEAN.replace("Oslo", '5" disk', 1))).rows == 200


def test_a_row_of_missing_cells_keeps_its_place(load, save, any_blocks):
    pool = load(save("a,b\n" + "1.5,2\n" * 300 + "?,NA\n,\n7.5,8\n"))
    assert (pool.rows, pool.numbers([301]).tolist()) == (302, [[7.5, 8]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("900,1.5,2", "row 153 ends before column 'site'"),
        ("900,1,5,2,Oslo,sick", "row 153 goes past the last column"),
        ("900,-inf,2,Oslo,sick", "row 153, column 'dose': -inf is infinite"),
        ("900,1e300,2,Oslo,sick", "row 153, column 'dose': .* past the limit"),
        ("007,1.5,2,Oslo,sick", "row 153, column 'id': the id '007' is repeated from .*row 9,"),
        (" ,1.5,2,Oslo,sick", "row 153, column 'id': the id is missing"),
        ('900,1.5,2,Oslo,"sick', "row 153: a quote is opened"),
        ('900,1.5,2,"Oslo,sick', "row 153 ends before column 'label'"),
        (",".join(ROWS[0]), "row 153, column 'dose': 'dose' is not a number"),
        (f"900,1.5,2,{'x' * (limits.CELL_BYTES + 1)},sick", "row 153, column 'site': a cell is longer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named(load, save, any_blocks, row, message):
    with pytest.raises(InputError, match=f"data.csv, {message}"):
        load(save(CLEAN.replace("\n150,", f"\n\n{row}\n150,")), id="id")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        ("a,label\n", {}, "no rows"),
        ("a,label", {}, "no rows"),
        ("label\nx\n", {}, "no column to learn from"),
        ("a,a,label\n1,2,x\n", {}, "columns 1 and 2 are both called 'a'"),
        ("a,Class\n1,x\n", {}, "--label='Class'"),
        ("a,b,label\n,,x\n", {}, "no column is left"),
        ("a,b,label\n1,2,3,x\n4,5,6,y\n", {}, "row 2 goes past"),
        ("a,b,label\nmg,kg,\n1,2,x\n3,4,y\n", {}, "row 2, column 'a': 'mg'"),
        (CLEAN + "Total,5,5,,\n", {}, "row 202, column 'id': 'Total' marks a row of totals"),
        (CLEAN, {"label": "diagnosis"}, "no column 'diagnosis'.*id, dose, count"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        ("a," * limits.COLUMNS + "b\n", {}, "65,537 columns"),
        ("a" * (limits.ROW_BYTES + 1), {}, "a row is longer"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named(load, save, text, options, message):
    with pytest.raises(InputError, match=message):
        load(save(text), **options)


def test_bad_data_ends_every_rank_with_one_message(autodal, save):
    result = autodal("import", save(CLEAN.replace(",3,", ",three,", 1)), "-o", "pool.h5", ranks=2, status=2)
    assert result.stderr.count("row 5, column 'count': 'three'") == 1
    assert "Traceback" not in result.stderr


def test_answers_by_hand_and_from_a_workbook(save, tmp_path):
    rows = answers(b"id,label,guess\n\n4,N\n5\n6,V,N,,\n", optional=("guess", "pool"))
    assert [(number, *cells.values()) for number, cells in rows] == [
        (3, "4", "N", ""),
        (4, "5", "", ""),
        (5, "6", "V", "N"),
    ]
    book = openpyxl.Workbook()
    for cells in (["Batch 3"], ["ID", "Label"], [7, -1], ["007", 2.0]):
        book.active.append(cells)
    book.save(tmp_path / "a.xlsx")
    assert answers(tmp_path / "a.xlsx") == [(3, {"id": "7", "label": "-1"}), (4, {"id": "007", "label": "2"})]
    for text, message in [("id,class\n1,a\n", "no column 'label'"), ("id,label\n1,a,b\n", "row 2 goes past")]:
        with pytest.raises(InputError, match=message):
            answers(save(text))
    with pytest.raises(InputError, match="row 2: a quote is opened"):
        answers(b'id,label\n1,"a\n2,b\n')


def written(header, *blocks):
    write_csv(stream := io.StringIO(newline=""), header, blocks)
    return stream.getvalue()


def test_written_cells_are_never_formulas_and_read_back(save):
    generator = random.Random(1)
    cells = ["007", "-1", "0", "None", "=x", "'=x", "+1+1", "@SUM(A1)", "-2+3", "a;=b", "é"]
    cells += ["".join(generator.choices("=+-@'\",;\t\r\n a1", k=4)).strip() for _ in range(2000)]
    text = written(["id", "label"], [[str(row) for row in range(len(cells))], cells])
    shown = [row[1] for row in csv.reader(io.StringIO(text, newline=""))][1:]
    assert shown[:5] == ["007", "-1", "0", "None", "'=x"]
    for cell in shown:
        if cell.startswith(("=", "+", "-", "@")) and cell not in ("+", "-"):
            float(cell.replace(",", "."))
    assert [row["label"] for _, row in answers(save(text))] == cells


def test_written_numbers_and_names():
    columns = [np.arange(2), np.float32([0.1, np.nan]), np.array([1 / 3, -2]), ["%s", ""]]
    assert written(["id", "=p", "ID", "n"], columns) == "id,'=p,ID_data,n\n0,0.1,0.3333333333333333,%s\n1,,-2.0,\n"
