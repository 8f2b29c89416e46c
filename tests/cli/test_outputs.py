"""Results are written exactly, and never over anybody's work."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from autodal_mpi import api
from autodal_mpi.commands import tables
from autodal_mpi.commands.overwriting import writing_result
from autodal_mpi.errors import InputError
from autodal_mpi.storage import table_writing

AWKWARD = ["=1+1", "@user56", "02100", "9007199254740997", "5%", "1-2", "#N/A", "<r>a</r>", "_x0041_", "心室", "a\x01b"]
WRITERS = {
    "out.csv": lambda path: api.export("run.h5", path),
    "out.parquet": lambda path: api.export("run.h5", path),
    "out.xlsx": lambda path: api.predict("run.h5", "data.csv", path),
    "out.h5": lambda path: api.predict("run.h5", "data.csv", path),
    "out.html": lambda path: api.report("run.h5", path),
    "pool.h5": lambda path: api.import_data("data.csv", path, id="name"),
}


@pytest.fixture
def done(blobs, files):
    blobs.y = np.where(blobs.y == "0", "cat/dog", blobs.y)
    lines = files.read(blobs.write(known=range(0, 240, 4)))
    files.write("data.csv", [line | {"source": AWKWARD[row % len(AWKWARD)]} for row, line in enumerate(lines)])
    api.run("data.csv", "run.h5", budget=0, id="name", keep="source", evaluations=1)


def read_back(path):
    if path.endswith(".parquet"):
        return pyarrow.parquet.read_table(path).to_pydict()
    if path.endswith(".xlsx"):
        sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
        return {name: cells for name, *cells in zip(*sheet.to_python(), strict=True)}
    with h5py.File(path) as file:
        return {
            name.replace("%2F", "/"): (dataset.asstr() if dataset.dtype == object else dataset)[:].tolist()
            for name, dataset in file.items()
        }


@pytest.mark.parametrize("path", ["out.parquet", "out.h5", "out.xlsx"])
def test_exact_formats_hold_the_table_that_python_gets(done, blobs, monkeypatch, path):
    monkeypatch.setattr(tables, "WRITTEN_CELLS", 1000)
    for command in (api.export, lambda run, *output: api.predict(run, "data.csv", *output)):
        table = command("run.h5")
        command("run.h5", path)
        found = read_back(path)
        assert found.keys() == table.keys() and "p_cat/dog" in found
        assert (found["id"], found["source_data"][: len(AWKWARD)]) == (blobs.ids, AWKWARD)
        for name, cells in table.items():
            assert np.array(found[name], cells.dtype).tolist() == cells.tolist()
    for what in ("search", "doubts"):
        api.export("run.h5", path, what=what)
        assert read_back(path).keys() == api.export("run.h5", what=what).keys()


def test_a_workbook_has_no_formula_and_refuses_too_many_rows_before_any_work(done, monkeypatch):
    api.export("run.h5", "out.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["I"]} == {"s"}
    monkeypatch.setattr(table_writing, "SHEET_ROWS", 239)
    monkeypatch.setattr(table_writing, "_workbook", None)
    for write in (WRITERS["out.csv"], WRITERS["out.xlsx"]):
        with pytest.raises(InputError, match="holds 239 rows, and there are 240"):
            write("large.xlsx")
    assert not Path("large.xlsx").exists()


def test_only_an_untouched_result_or_an_empty_file_is_replaced_also_in_a_copy(done, tmp_path, monkeypatch):
    for name, write in WRITERS.items():
        Path(name).touch()
        write(name)
    shutil.copytree(".", "copy", ignore=shutil.ignore_patterns("copy"), copy_function=shutil.copyfile)
    monkeypatch.chdir("copy")
    for name, write in WRITERS.items():
        write(name)
        changed = bytearray(Path(name).read_bytes())
        changed[len(changed) // 2] ^= 1
        for content in (changed, b"sep=,\nid,label\n0005,cat\n", b"id,label,confidence\n0005,cat,1\n"):
            Path(name).write_bytes(content)
            with pytest.raises(InputError, match="no record of writing that file, or it has been changed"):
                write(name)
            assert Path(name).read_bytes() == content


def test_a_file_saved_while_the_result_is_being_written_stays():
    with pytest.raises(InputError, match="changed"), writing_result(Path("out.csv")) as temporary:
        temporary.write_text("result")
        Path("out.csv").write_text("corrections")
    assert Path("out.csv").read_text() == "corrections"
