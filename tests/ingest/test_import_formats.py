"""One table gives one pool, whichever format it comes in. Each format is written here by another library."""

import gzip
import pickle
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from autodal_mpi.errors import InputError
from autodal_mpi.storage import limits

RNG = np.random.default_rng(1)
X = RNG.normal(size=(120, 6)).round(4)
Y = RNG.integers(3, size=120)
FRAME = pd.DataFrame(
    {
        "age": np.where(RNG.random(120) < 0.1, np.nan, RNG.integers(20, 80, 120)),
        "dose": X[:, 0],
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(10**7, size=120), "s"),
        "smoker": RNG.random(120) < 0.3,
        "site": RNG.choice(["Oslo", "New York", "Lima", None], 120),
        "label": RNG.choice(["sick", "well", None], 120),
    }
)


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression="gzip")
    return path


def matlab_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if isinstance(array, list):
                cells = [np.array([[ord(letter)] for letter in word], np.uint16) for word in array]
                links = [file.create_dataset(f"#refs#/{i}", data=cell).ref for i, cell in enumerate(cells)]
                file.create_dataset(name, data=np.array([links], h5py.ref_dtype)).attrs["MATLAB_class"] = b"cell"
            else:
                file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def arff(path):
    kinds = [
        "integer",
        "integer",
        'date "yyyy-MM-dd HH:mm:ss"',
        "{True,False}",
        "{Oslo,'New York',Lima}",
        "{sick,well}",
    ]
    header = "".join(f"@attribute '{name}' {kind}\n" for name, kind in zip(FRAME, kinds, strict=True))
    rows = [",".join("?" if pd.isna(cell) else f"'{cell}'" for cell in row) for row in FRAME.itertuples(index=False)]
    path.write_text(f"% a comment\n@relation visits\n{header}@data\n" + "\n".join(rows))


ARRAY_WRITERS = {
    "a.h5": lambda path: hdf5(path, X=X, y=Y),
    "other names.hdf5": lambda path: hdf5(path, **{"train/signal": X, "labels": Y[:, None].astype(float)}),
    "a.npz": lambda path: np.savez_compressed(path, X=X, y=Y.astype(str)),
    "by column.npz": lambda path: np.savez(path, X=np.asfortranarray(X), y=Y),
    "big-endian.npz": lambda path: np.savez(path, X=X.astype(">f8"), y=Y.astype(">i4")),
    "new.mat": lambda path: matlab_73(path, X=X, y=Y[:, None].astype(float)),
    "row vector.mat": lambda path: matlab_73(path, X=X, y=Y[None].astype(float)),
    "cells.mat": lambda path: matlab_73(path, X=X, y=[str(label) for label in Y]),
    "old.mat": lambda path: scipy.io.savemat(path, {"X": X, "y": Y}),
    "a.csv": lambda path: pd.DataFrame(X).assign(label=Y).to_csv(path, index=False),
    "with index.csv": lambda path: pd.DataFrame(X).assign(label=Y * 1.0).to_csv(path),
    "vectors.parquet": lambda path: pa.parquet.write_table(pa.table({"vector": X.tolist(), "label": Y}), path),
}
TABLE_WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "a.tsv.gz": lambda path: FRAME.to_csv(path, index=False, sep="\t", na_rep="NA", columns=FRAME.columns[:-1]),
    "a.csv.bz2": lambda path: FRAME.to_csv(path, index=False),
    "a.parquet": lambda path: FRAME.astype({"site": "category"}).to_parquet(path, row_group_size=50),
    "a.XLSX": lambda path: FRAME.to_excel(path.open("wb"), index=False, startrow=2, startcol=1),
    "a.arff": arff,
}


@pytest.mark.parametrize("name", ARRAY_WRITERS)
def test_numbers_in_any_format(load, tmp_path, any_blocks, name):
    ARRAY_WRITERS[name](tmp_path / name)
    pool = load(tmp_path / name)
    np.testing.assert_array_equal(pool.features_at(range(120)), X.astype(np.float32))
    assert (pool.label_names, pool.label_codes_at(range(120)).tolist()) == (["0", "1", "2"], Y.tolist())
    assert pool.fingerprint == load(X).fingerprint


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_a_mixed_table_in_any_format(load, tmp_path, shrink_blocks, name):
    expected = load(FRAME)
    TABLE_WRITERS[name](tmp_path / name)
    assert load(tmp_path / name).fingerprint == expected.fingerprint
    shrink_blocks()
    pool = load(tmp_path / name)
    assert (pool.fingerprint, pool.schema.feature_names) == (expected.fingerprint, expected.schema.feature_names)
    assert name == "a.tsv.gz" or pool.label_fingerprint == expected.label_fingerprint


@pytest.mark.parametrize("name", ["a.h5", "a.csv", "a.parquet", "a.XLSX", "a.arff"])
def test_a_fresh_process_loads_only_the_library_that_the_format_needs(python, tmp_path, name):
    (ARRAY_WRITERS | TABLE_WRITERS)[name](tmp_path / name)
    script = f"import sys; from autodal_mpi import api; api.import_data({name!r}, 'pool.h5'); print(*sys.modules)"
    output = python("-c", script).stdout
    assert "120 rows" in output
    assert not {"pandas", "scipy", "numba", "pyarrow" if name == "a.h5" else "sklearn"} & set(output.split())


def test_bare_arrays(load, tmp_path, any_blocks):
    np.save(tmp_path / "c.npy", X)
    np.save(tmp_path / "f.npy", np.asfortranarray(X))
    for source in (tmp_path / "c.npy", tmp_path / "f.npy"):
        pool = load(source)
        np.testing.assert_array_equal(pool.features_at(range(120)), X.astype(np.float32))
        assert pool.label_names == []


def test_sparse_arff_and_its_errors(load, save):
    header = "@relation r\n@attribute 'a real' real\n@attribute b {1,2,3}\n@attribute label {x,y}\n@data\n"
    pool = load(save(header + "{0 1.5,2 y}\n{1 3}\n", "a.arff"))
    assert pool.originals([0, 1]) == {"a real": ["1.5", "0"], "b": ["1", "3"]}
    assert (pool.schema.feature_names, pool.label_codes_at([0, 1]).tolist()) == (["a real", "b=3"], [1, 0])
    with pytest.raises(InputError, match=r"a\.arff, line 8, column 'a real': 'two'"):
        load(save(header + "1,1,x\n% a comment\ntwo,1,x\n", "a.arff"))


def test_python_objects_with_gaps(load):
    labels = np.array(["a", None, np.nan, pd.NA, 1, 1.0], object)
    assert load({"X": X[:6], "y": labels}).label_counts == {"1": 2, "a": 1}
    assert load(pd.DataFrame({"x": X[:6, 0], "label": labels})).label_counts == {"1": 2, "a": 1}
    pool = load(pa.table({"x": X[:2, 0], "picture": [b"\x89PNG\xff"] * 2, "label": [b"a", None]}))
    assert (pool.columns, pool.label_counts) == (1, {"a": 1})


def test_several_files_make_one_pool(load, tmp_path):
    FRAME[:50].to_csv(tmp_path / "a.csv", index=False)
    FRAME[50:100].iloc[:, ::-1].rename(columns=str.upper).to_parquet(tmp_path / "b.parquet", index=False)
    FRAME[100:].drop(columns="label").to_csv(tmp_path / "c.csv", index=False, sep=";", decimal=",")
    pool = load(tmp_path / "a.csv", tmp_path / "b.parquet", tmp_path / "c.csv")
    assert pool.fingerprint == load(FRAME).fingerprint
    assert pool.given_labels()[0].tolist() == np.flatnonzero(FRAME.label[:100].notna()).tolist()
    halves = hdf5(tmp_path / "a.h5", X=X[:70], y=Y[:70]), {"X": X[70:], "y": Y[70:].astype(str)}
    assert load(*halves).label_fingerprint == load({"X": X, "y": Y}).label_fingerprint
    with pytest.raises(InputError, match=r"a\.csv has columns that .*c\.csv lacks: label"):
        load(tmp_path / "c.csv", tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"shape \(5,\).*shape \(6,\)"):
        load(X, X[:, :5])


def test_the_kaggle_heartbeat_layout_needs_one_option(load, tmp_path, any_blocks):
    np.savetxt(tmp_path / "beats.csv", np.column_stack([X, Y]), delimiter=",")
    with pytest.raises(InputError, match=r"beats\.csv, row 1: .*--no-header"):
        load(tmp_path / "beats.csv")
    pool = load(tmp_path / "beats.csv", no_header=True)
    assert (pool.fingerprint, pool.label_names) == (load(X).fingerprint, ["0", "1", "2"])


def test_other_datasets_are_kept_shown_or_left(load, tmp_path, any_blocks):
    strips, names = RNG.integers(9, size=(120, 10, 3)), [f"beat {row}" for row in range(120)]
    path = hdf5(tmp_path / "a.h5", X=X, y=Y, record=np.arange(120) // 50, name=names, strip=strips, rate=[360])
    pool = load(path)
    assert pool.kept([119, 0]) == {"name": ["beat 119", "beat 0"], "record": ["2", "0"]}
    assert pool.shown([0]) is None
    assert "rate, strip: not used" in pool.summary()
    pool = load(path, id="name", show="strip")
    assert (pool.columns, pool.ids([5]), pool.schema.kept) == (6, ["beat 5"], ["record"])
    np.testing.assert_array_equal(pool.shown([7, 3]), strips[[7, 3]])
    assert load(path, features=("strip", "record")).columns == 31


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"a": X, "b": X}, {}, r"--features.*a \(120, 6\), b"),
        ({"X": X, "y": Y[:5]}, {}, "'y' has 5 rows, but 'X' has 120"),
        ({"X": X, "y": np.eye(3)[Y]}, {}, "one value for each row"),
        ({"X": X, "y": Y}, {"features": ("X", "y")}, "both the label and --features"),
        ({"X": X, "y": Y}, {"show": "y"}, "both the label and --show"),
        ({"X": X, "y": Y}, {"label": "kind"}, "no dataset 'kind'"),
        ({"X": X, "target": Y}, {}, "--label='target'"),
        ({"X": X[:0]}, {}, "'X' is empty"),
        ({"X": X.astype("S8")}, {}, "must hold numbers"),
        ({"X": np.where(np.arange(720).reshape(120, 6) == 602, -np.inf, X)}, {}, "index 100, column 'x2': -inf"),
        ({"X": X, "n": np.arange(120) % 119}, {"id": "n"}, "index 119, column 'n'.*repeated from .*index 0"),
        ({"X": np.zeros((2, limits.COLUMNS + 1))}, {}, "65,537 columns"),
    ],
)
def test_wrong_arrays_are_refused(load, tmp_path, any_blocks, arrays, options, message):
    with pytest.raises(InputError, match=message):
        load(hdf5(tmp_path / "a.h5", **arrays), **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.h5"]


@pytest.mark.parametrize("name", ["a.h5", "a.npz", "old.mat", "vectors.parquet", "a.XLSX", "a.tsv.gz"])
def test_half_a_file_is_refused_by_name(load, tmp_path, name):
    path = tmp_path / name
    (ARRAY_WRITERS | TABLE_WRITERS)[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"cannot read .*{name}"):
        load(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was opened",)


def test_nothing_is_unpickled(load, tmp_path, save):
    traps = np.array([Trap()] * 120)
    np.savez(tmp_path / "label.npz", X=X, y=traps)
    np.savez(tmp_path / "aside.npz", X=X, extra=traps)
    for path in (tmp_path / "label.npz", save(pickle.dumps(Trap()), "a.pkl")):
        with pytest.raises(InputError, match="pickle"):
            load(path)
    assert load(tmp_path / "aside.npz").schema.kept == []


def test_the_sheet_with_the_table_is_found_or_asked_for(load, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["Collected in 2024"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="May", index=False)
    assert load(tmp_path / "a.xlsx").rows == 120
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a", engine="openpyxl") as book:
        FRAME[:30].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match=r"May, June.*--sheet"):
        load(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx", sheet="June").rows == 30


def test_files_that_unpack_without_end_are_refused(load, tmp_path, save, monkeypatch):
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        file.create_dataset("X", (10**10, 100), "f4", chunks=(100, 100))
    with zipfile.ZipFile(tmp_path / "hollow.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**10, 9)})
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    for path in ("hollow.h5", "hollow.npz", "far.xlsx", save(gzip.compress(b"a,b\n" + b"0,0\n" * 10**6), "a.csv.gz")):
        with pytest.raises(InputError, match="the limit"):
            load(tmp_path / path)
