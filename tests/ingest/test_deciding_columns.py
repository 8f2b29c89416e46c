"""A column that matters is learnt from, or the import stops; and one that misleads is not."""

from datetime import UTC, date, datetime

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.hdf5_arrays import linked_files

RNG = np.random.default_rng(5)
NOISE = RNG.normal(size=200).round(3)
AMOUNTS = RNG.uniform(-3000, 3000, 200).round(2)
LABELS = RNG.choice(["a", "b"], 200)


@pytest.fixture
def table(load, save):
    """Imports these columns from CSV, after a column of noise."""

    def table(columns, sep=",", **options):
        frame = pd.DataFrame(columns)
        frame.insert(0, "noise", np.resize(NOISE, len(frame)))
        return load(save(frame.to_csv(index=False, sep=sep, decimal="," if sep == ";" else ".")), **options)

    return table


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("{}", "({})"),
        ("${}", "(${})"),
        ("$ {} ", "$ ({})"),
        ("{}", "{}-"),
        ("{} sq ft", "-{} sq. ft."),
        ("USD {}", "-USD {}"),
        ("usd{}", "(USD {})"),
        ("{} EUR", "({}) EUR"),
        ("R$ {}", "R$ -{}"),
        ("{}kg", "-{} KG"),
        ("{} m²", "-{} m2"),
        ("{} °C", "−{}°C"),
        ("{} m/s", "-{}"),
    ],
)
@pytest.mark.parametrize("sep", ",;")
def test_numbers_with_units_and_brackets(table, new_inputs, save, positive, negative, sep):
    marks = str.maketrans(",.", ".,") if sep == ";" else {}
    values = np.abs(AMOUNTS) * np.where(np.arange(200) % 4, 1, -1)
    cells = [(negative if value < 0 else positive).format(f"{abs(value):,.2f}".translate(marks)) for value in values]
    pool = table({"v": cells}, sep)
    np.testing.assert_array_equal(pool.features_at(range(200))[:, 1], np.float32(values))
    assert pool.originals([0, 1])["v"] == cells[:2]
    assert new_inputs(save(f'noise{sep}v\n0{sep}"{cells[1]}"\n', "new.csv"), pool).dense[0, 1] == np.float32(values[1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{n} {'kg' if n % 9 else 'lb'}" for n in range(1, 99)], "row 10, column 'v': '9 lb' is not in 'kg'"),
        ([f"{['USD', 'EUR', 'GBP'][n % 3]} {n}" for n in range(99)], "'EUR 1' is not in 'usd'"),
        ([f"{n} {'mW' if n % 9 else 'MW'}" for n in range(1, 99)], "'9 MW' is not in 'mw'"),
        ([f"{n}.5{'kMB'[n % 3]}" for n in range(99)], "is not in 'k'"),
        ([f"{n}.5k" if n % 9 else "900" for n in range(1, 99)], "'900' is not in 'k'"),
        ([f"pH {n / 10}" for n in range(99)], "'pH 0.0' is not one number"),
        ([f"{100 + n}/{60 + n % 40}" for n in range(99)], "row 2, column 'v': '100/60' is not one number"),
        ([f"{n % 9}h {n % 60}m" for n in range(99)], "is not one number"),
        ([f"{'$' if n < 90 else '€'}{n}" for n in range(99)], r"row 92, column 'v': '€90' is not in '\$'"),
        ([f"{n}.5k £" if n % 9 else f"${n}k" for n in range(1, 99)], "is not in"),
        *(
            ([form.format(n, n + 9) for n in range(1, 99)], "is not one number")
            for form in ("{}-{}", "${}k - ${}k", "{} ± 0.{}", "{} 3/4", "PT{}M{}S", "({}+{}j)", '{{"x": {}, "y": {}}}')
        ),
        (["[0.1, 0.2]", "[0.3, 0.4, 0.5]"], "row 2, column 'v': the list must hold 3 numbers"),
        (["[0.1 0.2 ... 0.9]"] * 3, "the list holds '...'"),
    ],
)
def test_measurements_that_cannot_be_read_stop_the_import(table, any_blocks, cells, message):
    with pytest.raises(InputError, match=message):
        table({"v": cells})
    assert table({"v": cells}, keep=("v",)).kept([0]) == {"v": cells[:1]}


@pytest.mark.parametrize(
    "cells",
    [
        ["1 day", "2 weeks", "3 months"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        [f"Room {n}" for n in range(30)],
        [f"{n // 4 + 1}{'ABCD'[n % 4]}" for n in range(40)],
        [f"{n % 12 + 1} {'ap'[n // 12]}m" for n in range(24)],
        ["18-25", "26-35", "36-45"],
    ],
)
def test_words_with_digits_stay_categories(table, cells):
    assert table({"v": cells * 4}).columns == 1 + len(cells)


@pytest.mark.parametrize("cells", [["2", "4", "more"], ["0", "1", "2", "3+"], [*map(str, range(1, 23)), "X", "Y"]])
def test_a_few_numbers_and_words_are_categories(table, cells):
    assert table({"v": cells * 12}).columns == 1 + len(cells)
    with pytest.raises(InputError, match="'tow' is not a number"):
        table({"v": ["2", "4"] * 50 + ["tow"]})


@pytest.mark.parametrize(
    ("cell", "numbers"),
    [
        ("12,34,567.5", [1234567.5]),
        ("1.5D+03", [1500]),
        ("2.5 × 10^-1", [0.25]),
        ("120 kWh/m2/yr", [120]),
        ("0.5|1.5", [0.5, 1.5]),
        ("Dec-1970", [334 * 86400]),
        ("February 1970", [31 * 86400]),
    ],
)
def test_rarer_ways_to_write_a_value(table, cell, numbers):
    assert table({"v": [cell, cell, ""]}).features_at([0])[0, 1 : -len(numbers)].tolist() == numbers


def test_tags_and_sequences_are_text_but_codes_are_only_kept(table):
    genres = ["Action", "Drama", "Comedy", "War", "Crime", "Horror", "Western", "Musical"]
    columns = {
        "genres": ["|".join(RNG.choice(genres, 3, replace=False)) for _ in range(99)],
        "read": ["".join(RNG.choice(list("ACGT"), 20)) for _ in range(99)],
        "peptide": ["".join(RNG.choice(list("ARNDCQEGHIL"), 12)) for _ in range(99)],
        "protein": [f"NP_{n:06}" for n in range(99)],
        "phone": [f"555-{number}" for number in RNG.integers(1000, 9999, 99)],
        "campaign": [f"Marketing {1950 + n}" for n in range(99)],
    }
    assert [column.name for column in table(columns).schema.texts] == ["genres", "read", "peptide"]


def test_ids_that_repeat_are_categories_and_still_exported(table, any_blocks):
    stores, currents = RNG.choice([101, 205, 307, 999], 200), RNG.random(200)
    pool = table({"store_id": stores, "I_d": currents, "drain id": currents, "batch_id": 7})
    assert pool.schema.feature_names == ["noise", "I_d", "drain id", *(f"store_id={n}" for n in sorted({*stores}))]
    assert pool.kept([0]) == {"store_id": [str(stores[0])], "batch_id": ["7"]}


@pytest.mark.parametrize(
    ("name", "learnt"),
    [
        *((name, True) for name in ("Reynolds number", "Grashof_number", "price index", "income", "platelet num")),
        *((name, False) for name in ("invoice number", "Order No.", "index", "row_num", "AccountNumber")),
    ],
)
def test_a_name_alone_makes_no_row_number(table, name, learnt):
    assert table({name: RNG.choice(10**6, 200, replace=False)}).columns == 1 + learnt


@pytest.mark.parametrize("name", ["Reynolds number", "temperature", "day"])
def test_a_sweep_is_no_row_number(table, name):
    assert table({name: range(2000, 2200)}).columns == 2


@pytest.mark.parametrize("write", [np.ndarray.tolist, str, repr, tuple, lambda row: " ".join(map(str, row))])
@pytest.mark.parametrize("options", [{}, {"features": ("Emb",)}])
def test_an_embedding_written_as_text(load, save, new_inputs, any_blocks, write, options):
    values = RNG.normal(size=(200, 9)).round(4)
    cells = [str(write(row)) for row in values]
    path = save(pd.DataFrame({"emb": cells, "label": LABELS}).to_csv(index=False))
    pool = load(path, **options)
    assert pool.schema.shape == (9,)
    np.testing.assert_array_equal(pool.features_at(range(200)), np.float32(values))
    np.testing.assert_array_equal(new_inputs(path, pool).dense, np.float32(values))


@pytest.mark.parametrize("form", ["{}, {}", "({}, {})", "POINT ({} {})"])
def test_coordinates_in_one_cell(table, form):
    pool = table({"at": [form.format(59.5, value) for value in AMOUNTS]})
    np.testing.assert_array_equal(pool.features_at(range(200))[:, 2], np.float32(AMOUNTS))


def test_lists_and_records_in_parquet(load, tmp_path):
    def parquet(**columns):
        pa.parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
        return load(tmp_path / "a.parquet")

    for labels, counts in (([["a"], [], None, ["b"]], {"a": 1, "b": 1}), ([[0], [1], [1], []], {"0": 1, "1": 2})):
        pool = parquet(x=NOISE[:4], label=labels)
        assert (pool.columns, pool.label_counts) == (1, counts)
    with pytest.raises(InputError, match=r"row 2, column 'label': .*'a', 'b'.* holds several labels"):
        parquet(x=NOISE[:2], label=[["a"], ["a", "b"]])
    halves = np.float16([0.5, 1.5, np.nan])
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(np.float16(range(6))), 2)
    pool = parquet(h=halves, v=vectors, w=[[1, 2], None, [3, 4]], at=[{"x": 1.5}] * 3, tags=[["p", "q"], ["p"], ["p"]])
    features = dict(zip(pool.schema.feature_names, pool.features_at([1])[0].tolist(), strict=True))
    expected = {"h": 1.5, "v0": 2, "v1": 3, "w0 is missing": 1, "at.x": 1.5, "tags=p, q": 0}
    assert features.items() >= expected.items()


@pytest.mark.parametrize("blank", [None, 0])
def test_columns_filled_in_with_the_labels_are_left_out(table, any_blocks, blank):
    known = np.arange(200) % 7 == 3
    noted = known | (np.arange(200) < 10) * (blank is None)
    columns = {
        "annotator": np.where(noted, RNG.choice(["ann", "bo"], 200), None if blank is None else "-"),
        "seconds": np.where(noted, RNG.uniform(1, 9, 200), blank),
        "why": np.where(known, [f"it looks like number {row} to me" for row in range(200)], None),
        "checked": known,
        "patchy": np.where(RNG.random(200) < 0.3, NOISE, None),
        "rare": (known | (np.arange(200) % 50 == 0)) * 1,
        "label": np.where(known, LABELS, None),
    }
    pool = table(columns)
    assert (pool.schema.feature_names, pool.schema.texts) == (["noise", "patchy", "rare", "patchy is missing"], [])
    assert "seconds" in table(columns, features=("noise", "seconds")).schema.feature_names


SALES = pd.DataFrame({"units": RNG.integers(1, 9, 200), "sales": np.abs(AMOUNTS), "a": "x", "b": "y", "label": LABELS})
SUMS = f"{SALES.units.sum()},{SALES.sales.sum():.2f}"


@pytest.mark.parametrize(
    "foot",
    [
        f"{SUMS},,,\n",
        f"{SUMS},,,Total\n",
        f"{SUMS},x,y,a\n",
        f"{SUMS},,,\n4.5,1500,,,\n",
        "1,2,,TOTAL:,\n",
        "1,2,Grand Total,,200\n",
        "1,2,Total (200 rows),,\n\n,,Source: our books,,\n",
    ],
)
def test_a_row_of_totals_is_refused(load, save, any_blocks, foot):
    with pytest.raises(InputError, match=r"row 202\b.*row of totals"):
        load(save(SALES.to_csv(index=False) + foot))


def test_totals_at_the_top_and_rows_that_only_look_like_them(load, save):
    with pytest.raises(InputError, match=r"row 2\b.*row of totals"):
        load(save(SALES.to_csv(index=False).replace("\n", f"\n{SUMS},,,\n", 1)))
    with pytest.raises(InputError, match="row 202, column 'a': 'Average' marks a row of totals"):
        load(save(SALES.to_csv(index=False) + "4.5,1500,Average,,\n"))
    assert load(save(SALES.to_csv(index=False) + "1,2,Total,y,a\n")).rows == 201
    for seed in range(60):
        random = np.random.default_rng(seed)
        assert load(pd.DataFrame(random.integers(-1, 3, (random.integers(5, 12), 2)))).columns == 2


@pytest.mark.parametrize("form", ["{0.day}/{0.month}/{0:%y}", "{0:%d-%b-%y}"])
@pytest.mark.parametrize(("first", "last"), [(-85, -20), (-60, -2), (-82, -70), (-6, 25), (-30, 0)])
@pytest.mark.parametrize("order", [sorted, RNG.permutation])
def test_two_digit_years_lie_together(table, new_inputs, any_blocks, form, first, last, order):
    years = order(np.linspace(first, last, 100).astype(int) + date.today().year)
    days = [datetime(year, 6, 22, tzinfo=UTC) for year in years]
    pool = table({"v": [*map(form.format, days)]})
    assert pool.numbers(range(100))[:, 1].tolist() == [day.timestamp() for day in days]
    np.testing.assert_array_equal(new_inputs(pool.path, pool).dense, pool.features_at(range(100)))


def test_birth_dates_are_in_the_past(table):
    years = [1945, 2012, 1988, 1961]
    seconds = table({"born": [f"22/6/{year % 100}" for year in years]}).numbers(range(4))[:, 1]
    assert [datetime.fromtimestamp(second, UTC).year for second in seconds] == years


def test_one_column_shows_the_order_of_dates_for_another(table):
    pool = table({"from": ["01/02/2024", "02/02/2024"], "to": ["13/02/2024", "14/02/2024"]})
    assert np.diff(pool.numbers([0, 1])[:, 1]) == 86_400


def test_declared_missing_cells(table, load, new_inputs, any_blocks):
    gaps, missing = np.arange(200) % 10 == 9, ("-9999", "Not known")
    expected = table({"v": np.where(gaps, None, AMOUNTS), "c": np.where(gaps, None, LABELS)})
    for mark in ("-9999", "-9999.0", " not known"):
        columns = {"v": np.where(gaps, mark, AMOUNTS), "c": np.where(gaps, "-9999", LABELS)}
        pool = table(columns, missing=missing)
        assert pool.fingerprint == expected.fingerprint
        np.testing.assert_array_equal(
            new_inputs(pd.DataFrame({"noise": NOISE, **columns}), pool).dense, pool.features_at(range(200))
        )
    array = np.float32(np.where(gaps, -999.9, AMOUNTS))[:, None]
    assert load(array, missing=("-999.9",)).fingerprint == load(np.where(gaps, np.nan, AMOUNTS)[:, None]).fingerprint


def test_hdf5_that_leans_on_other_files(load, tmp_path):
    values, layout = RNG.normal(size=(20, 3)), h5py.VirtualLayout((20, 3), float)
    for index in range(2):
        with h5py.File(tmp_path / f"part{index}.h5", "w") as file:
            file["X"], file["y"] = values[10 * index : 10 * index + 10], np.arange(20) % 2
        layout[10 * index : 10 * index + 10] = h5py.VirtualSource(f"part{index}.h5", "X", (10, 3))
    with h5py.File(path := tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
        file["y"], file["aside"] = h5py.ExternalLink("part0.h5", "y"), h5py.SoftLink("/nowhere")
    np.testing.assert_array_equal(load(path).features_at(range(20)), np.float32(values))
    assert linked_files(path) == [tmp_path / "part0.h5", tmp_path / "part1.h5"]
    with h5py.File(tmp_path / "part1.h5", "w") as file:
        file["X"] = values[:4]
    with pytest.raises(InputError, match=r"'X' is a virtual dataset.*part1\.h5 is missing or too small"):
        load(path)
    (tmp_path / "part1.h5").unlink()
    with pytest.raises(InputError, match=r"'X' is a virtual dataset.*part1\.h5 cannot be found"):
        load(path)
    with h5py.File(path, "w") as file:
        file["X"], file["y"] = values, h5py.ExternalLink("gone.h5", "/y")
    with pytest.raises(InputError, match=r"'y' is a link to gone\.h5/y, which cannot be found"):
        load(path)


def test_blosc_opens_or_names_the_remedy(python, tmp_path):
    import hdf5plugin

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", data=np.arange(4000.0).reshape(-1, 4), **hdf5plugin.Blosc())
    script = """
import sys
from autodal_mpi import api, errors
sys.modules["hdf5plugin"] = None
try:
    api.import_data("a.h5", "pool.h5")
except errors.InputError as error:
    print(error)
del sys.modules["hdf5plugin"]
api.import_data("a.h5", "pool.h5")
"""
    assert "pip install hdf5plugin" in python("-c", script).stdout
    assert (tmp_path / "pool.h5").exists()


def test_good_files_that_were_refused(load, save, tmp_path, any_blocks):
    clean = "x,place,label\n" + '1,"Oslo, NO",b\n2,"a "", ""b",a\n3,Lima,a\n' * 40
    expected = load(save(clean))
    spaced = clean.replace(',"O', ', "O').replace(',"a', ',  "a').replace(",b\n", ', "b"\n')
    for pool in (load(save("\ufeff" + clean), encoding="utf-8-sig"), load(save(spaced))):
        assert (pool.fingerprint, pool.label_counts) == (expected.fingerprint, expected.label_counts)
    book = openpyxl.Workbook()
    for cells in (["x", "label"], [1.5, "a"], [2.5, "b"]):
        book.active.append(cells)
    book.active["DA1048576"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.save(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx").rows == 2
