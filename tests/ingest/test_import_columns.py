"""What becomes of each kind of column, in the pool and in new rows."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.new_rows import encode_rows
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Schema

RNG = np.random.default_rng(2)
NOISE = RNG.normal(size=400).round(3)
VISITS = """age,smoker,site,sex,seen,empty,label
30,t,Oslo,F,2024-01-01,,a
?,f,Lima,M,2024-01-02,,b
50,f,OSLO ,,2024-01-04,,a
41,T,Pune,F,,,b
20,f,?,f,2024-01-03,,
"""


@pytest.fixture
def column(load, save):
    """Imports the cells as the column `v`, beside a column of noise."""

    def column(cells, name="v", **options):
        frame = pd.DataFrame({"noise": np.resize(NOISE, len(cells)), name: [str(cell) for cell in cells]})
        return load(save(frame.to_csv(index=False)), **options)

    return column


def encoded(source, pool, **options):
    schema = Schema.from_json(json.loads(json.dumps(pool.schema.to_json())))
    blocks = list(encode_rows([source], schema, DataOptions(**options)))
    return np.concatenate([block.inputs.dense for block in blocks]), blocks


def test_each_kind_of_column(load, save):
    pool = load(save(VISITS))
    features = dict(zip(pool.schema.feature_names, pool.features_at(range(5)).T.tolist(), strict=True))
    assert features == {
        "age": [30, 30, 50, 41, 20],
        "seen": [datetime(2024, 1, day, tzinfo=UTC).timestamp() for day in (1, 2, 4, 2, 3)],
        "smoker=yes": [1, 0, 0, 1, 0],
        "site=lima": [0, 1, 0, 0, 0],
        "site=oslo": [1, 0, 1, 0, 0],
        "site=pune": [0, 0, 0, 1, 0],
        "sex=m": [0, 1, 0, 0, 0],
        "age is missing": [0, 1, 0, 0, 0],
        "seen is missing": [0, 0, 0, 1, 0],
        "site is missing": [0, 0, 0, 0, 1],
        "sex is missing": [0, 0, 1, 0, 0],
    }
    summary = "\n".join(pool.summary())
    for fate in ("age: number", "smoker: yes/no", "site: categories", "seen: date", "empty: left out", "unknown 1"):
        assert fate in summary
    assert pool.originals([1, 2])["age"] == ["?", "50"]
    assert pool.originals([2])["site"] == ["OSLO "]


def test_new_rows_are_matched_by_name_and_encoded_alike(load, save):
    pool = load(save(VISITS))
    np.testing.assert_array_equal(encoded(save(VISITS), pool)[0], pool.features_at(range(5)))
    np.testing.assert_array_equal(encoded(pool.path, pool)[0], pool.features_at(range(5)))
    new = save("SEX;other;Site;seen;smoker;age\nM;1;Rome;2 Jan 2024;Yes;33,5\nX;2;lima;;;\n", "new.csv")
    features, (block,) = encoded(new, pool, keep=("other",))
    day = datetime(2024, 1, 2, tzinfo=UTC).timestamp()
    assert features.tolist() == [[33.5, day, 1, 0, 0, 0, 1, 0, 0, 0, 0], [30, day, 0, 1, 0, 0, 0, 1, 1, 0, 1]]
    assert (block.ids, block.kept) == (["0", "1"], {"other": ["1", "2"]})
    assert "site: the run did not learn from the categories rome" in block.notes
    with pytest.raises(InputError, match="no column 'seen'"):
        encoded(save("age,smoker,site,sex\n1,t,Oslo,F\n"), pool)
    with pytest.raises(InputError, match="row 2, column 'age': 'old'"):
        encoded(save(VISITS.replace("30,", "old,")), pool)


def test_arrays_and_tables_of_numbers_stand_in_for_each_other(load, any_blocks):
    values = NOISE.reshape(100, 4)
    frame = pd.DataFrame(values, columns=list("abcd"))
    np.testing.assert_array_equal(encoded(frame, load(values))[0], np.float32(values))
    features, blocks = encoded({"X": values, "y": values[:, 0]}, load(frame))
    np.testing.assert_array_equal(features, np.float32(values))
    assert [name for block in blocks for name in block.ids] == [str(row) for row in range(100)]
    with pytest.raises(InputError, match="3 columns, but the run learnt from 4"):
        encoded(values[:, :3], load(values))


@pytest.mark.parametrize(("start", "step"), [(1.7e9, 1), (1.7e12, 7), (-5e8, 60), (59.9, 1e-6)])
def test_values_far_from_zero_keep_their_differences(column, load, any_blocks, start, step):
    values = start + step * RNG.permutation(400)
    for pool in (column(values), load(np.column_stack([NOISE, values]))):
        features = pool.features_at(range(400)).astype(float)
        np.testing.assert_allclose(np.diff(features[:, 1]), np.diff(values), rtol=1e-4)
        np.testing.assert_array_equal(features[:, 0], np.float32(NOISE))  # the others keep their origin
        np.testing.assert_allclose(pool.numbers(range(400))[:, 1], values, rtol=1e-12)


def test_the_oracle_sees_every_digit(column):
    cells = ["0.12345678901234566", "123456789", "-1e-12"]
    assert column(cells).originals(range(3))["v"] == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "4 $"], [1200.5, -3, 4]),
        (["12%", "7.5 %", "100%"], [0.12, 0.075, 1]),
        (["−2", "１２", " 1e3 "], [-2, 12, 1000]),
        (["1", "None", "N/A", "#N/A", "null", "nan", "3", "2"], [1, 2, 2, 2, 2, 2, 3, 2]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    np.testing.assert_allclose(column(cells).features_at(range(len(cells)))[:, 1], values)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%B %d, %Y %H:%M"]
)
def test_dates_in_any_spelling(column, form):
    moments = [datetime(2024, 3, 4, 15, 30, tzinfo=UTC), datetime(2024, 3, 25, 1, 5, tzinfo=UTC)]
    pool = column([moment.strftime(form) for moment in moments])
    assert pool.numbers([0, 1])[:, 1].tolist() == [moment.timestamp() for moment in moments]


def test_the_order_of_day_and_month_is_never_guessed(column, save):
    with pytest.raises(InputError, match=r"row 3, column 'v': '01/02/2024'.*--dates"):
        column(["01/01/2024", "01/02/2024"])
    with pytest.raises(InputError, match=r"row 3, column 'v': '02/13/2024'.*one order"):
        column(["13/01/2024", "02/13/2024"])
    assert np.diff(column(["01/01/2024", "01/02/2024"], dates="mdy").numbers([0, 1])[:, 1]) == 86400
    pool = column(["13/01/2024", "01/02/2024"])
    assert encoded(save("noise,v\n0,01/02/2024\n"), pool)[0][0, 1] == pool.features_at([1])[0, 1]


@pytest.mark.parametrize("row", [0, 5, 399])
@pytest.mark.parametrize("stray", ["pending", "12 mg", "#DIV/0!", "<0.5", "1,5", "1_0"])
def test_a_stray_word_among_numbers_names_its_cell(column, any_blocks, row, stray):
    cells = [*map(str, NOISE)]
    cells[row] = stray
    with pytest.raises(InputError, match=f"data.csv, row {row + 2}, column 'v': '{stray}'"):
        column(cells)


def test_a_column_that_starts_empty_or_with_a_word_is_still_numbers(column, any_blocks):
    pool = column([""] * 300 + [*range(100)])
    assert pool.features_at([0, 399]).tolist()[1][1:] == [99, 0]
    with pytest.raises(InputError, match="row 2, column 'v': 'pending'"):
        column(["pending"] + [""] * 299 + [*range(100)])


def test_codes_are_categories_on_request(column):
    assert column([2, 3, "5more", "2.0"], text=("v",)).schema.feature_names[1:] == ["v=2", "v=3", "v=5more"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("patient_id", RNG.integers(300, size=400)),
        ("PassengerId", RNG.integers(10**9, size=400)),
        ("", range(400)),
        ("Unnamed: 0", RNG.choice(10**6, 400, replace=False)),
        ("case", range(1001, 1401)),
        ("case", RNG.permutation(400)),
        ("case", [*range(395), *range(5)]),
        ("case", sorted(RNG.choice(500, 400, replace=False))),
        ("who", [f"P{row}" for row in range(400)]),
    ],
)
def test_row_numbers_and_ids_are_kept_out_of_the_features(column, any_blocks, name, cells):
    pool = column(cells, name)
    assert pool.schema.feature_names == ["noise"]
    assert list(pool.kept(range(400)).values()) == [[str(cell) for cell in cells]]
    assert any("kept, not learnt from" in line for line in pool.summary())
    assert not name or column(cells, name, features=("noise", name)).schema.columns[1].kind != "kept"


def test_measurements_are_not_taken_for_ids(column, load, save):
    assert column(sorted(RNG.integers(90, size=400)), "age").columns == 2
    assert column(RNG.integers(5, size=400), "valid").columns == 2
    assert load(save("x,label\n0,a\n1,\n2,b\n")).columns == 1
    assert column(RNG.choice(10**7, 400, replace=False), "income").columns == 2


def test_features_and_keep_choose_columns(load, save):
    pool = load(save(VISITS), features=("age:site",), keep=("SEEN",))
    assert [column.name for column in pool.schema.learnt] == ["age", "smoker", "site"]
    assert list(pool.originals([0])) == ["seen", "age", "smoker", "site"]
    with pytest.raises(InputError, match="'label' cannot serve as both"):
        load(save(VISITS), features=("age:label",))
    shown = load(save("a,b,c\n1,2,3\n4,5,7\n"), show="b:c")
    assert (shown.columns, shown.shown([1]).tolist()) == (1, [[5, 7]])
