"""Cells and rows keep their identity: in the pool, in new rows, and when the data is imported again."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.new_rows import encode_rows
from autodal_mpi.storage.options import DataOptions

RNG = np.random.default_rng(6)
FRAME = pd.DataFrame(RNG.normal(size=(50, 3)), columns=["x", "y", "z"])
LABELS = RNG.choice(["a", "b"], 50)


@pytest.mark.parametrize(
    ("pool_cell", "new_text", "value"),
    [
        ("4.253,10", "a;v\n1;4.500\n", 4500),
        ("4.253,10", "v,a\n4.500,1\n", 4500),
        ("4.253,10", "a;v\n1;4,500\n", 4.5),
        ("4.253,10", "a;v\n1;4.500\n1;0.25\n", 4.5),  # the new file shows a mark of its own
        ("4,253.10", 'a,v\n1,"4,500"\n', 4500),
        ("4,253.10", "a;v\n1;4.500\n", 4.5),
    ],
)
def test_new_rows_are_read_with_the_pools_decimal_mark(load, save, new_inputs, pool_cell, new_text, value):
    pool = load(save(f"a;v\n1;{pool_cell}\n2;7\n"))
    assert new_inputs(save(new_text, "new.csv"), pool).dense[0, 1] == value


def test_a_workbooks_numbers_need_no_mark(load, save, new_inputs, tmp_path):
    pd.DataFrame({"a": [1, 2], "v": [4.253, 5.125]}).to_excel(tmp_path / "a.xlsx", index=False)
    pool = load(save("a;v\n1;1.234\n2;7\n"), decimal=",")
    assert new_inputs(tmp_path / "a.xlsx", pool).dense[0, 1] == np.float32(4.253)
    assert new_inputs(save("a,v\n1,4.500\n", "new.csv"), pool).dense[0, 1] == 4500


@pytest.mark.parametrize(("shown", "options"), [("25/03/2024", {}), ("03/03/2024", {"dates": "dmy"})])
def test_new_rows_are_read_with_the_pools_order_of_dates(load, save, new_inputs, shown, options):
    pool = load(save(f"from,to\n{shown},2024-02-01\n01/02/2024,2024-02-02\n"), **options)
    features = new_inputs(save("from,to\n01/02/2024,02/02/2024\n01/02/2024,01/02/2024\n", "new.csv"), pool).dense
    assert features[:, :2].tolist() == [pool.features_at([1])[0, :2].tolist(), [features[0, 0]] * 2]


def test_originals_are_the_cells_as_written(load, save, any_blocks):
    columns = {
        "zip": ["02100", "10115", "00501"],
        "account": ["9007199254740997", "9007199254740993", "123456789"],
        "rate": ["5%", "12.5%", "NA"],
        "price": ["$1,200.50", "(3.00)", "7"],
        "who": ["@user56", " =x", "-"],
        "plain": ["0.25", "-3", ""],
    }
    pool = load(save(pd.concat([pd.DataFrame(columns)] * 100).to_csv(index=False)))
    for rows in ([0, 1, 2], [297, 298, 299]):
        assert pool.originals(rows) == columns


def test_leading_zeros_that_come_late_in_a_large_file(load, save, any_blocks):
    pool = load(save("zip,x\n" + "".join(f"{code:05},0.5\n" for code in range(99_000, 0, -90))))
    assert pool.originals([pool.rows - 1])["zip"] == ["00090"]


def test_originals_of_typed_numbers(load, any_blocks):
    frame = pd.DataFrame({"big": [7] * 299 + [9007199254740997], "exact": Decimal("1.10"), "x": 0.5})
    assert load(frame).originals([299, 0]) == {
        "big": ["9007199254740997", "7"],
        "exact": ["1.10"] * 2,
        "x": ["0.5"] * 2,
    }


def test_originals_of_an_integer_array(load):
    assert load(np.array([[9007199254740997], [1]])).originals([0]) == {"x0": ["9007199254740997"]}


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(RNG.permutation(50)),
        pd.RangeIndex(100, 200, 2),
        pd.Index([f"r{row}" for row in range(50)], name="sample"),
        pd.Index(RNG.permutation(50), name="x"),
        pd.MultiIndex.from_product([range(5), range(10)]),
    ],
)
def test_a_frames_index_is_the_id(load, index):
    frame = FRAME.set_axis(index)
    for source in (frame.assign(label=LABELS), {"X": frame, "y": LABELS}):
        pool = load(source)
        assert (pool.ids(range(50)), pool.schema.feature_names) == ([*map(str, index)], ["x", "y", "z"])
    (new,) = encode_rows([frame[::-1]], load(FRAME).schema, DataOptions())
    assert new.ids == [*map(str, index[::-1])]


def test_indexes_that_are_no_ids(load):
    assert load(FRAME).schema.id is None
    assert load(FRAME.assign(n=range(50, 100))[::-1], id="n").ids([0]) == ["99"]
    assert load(FRAME.set_axis(pd.Index(LABELS, name="site"))).schema.feature_names[-1] == "site=b"
    timed = load(FRAME.set_axis(pd.date_range("2024-01-01", periods=50, freq="s", name="time")))
    assert (timed.ids([1]), timed.schema.feature_names[0]) == (["2024-01-01 00:00:01"], "time")
    with pytest.raises(InputError, match=r"holds '0' more than once.*reset_index"):
        load(pd.concat([FRAME, FRAME]))


def test_a_frame_with_its_labels_beside_it_keeps_its_names(load, new_inputs):
    pool = load({"X": FRAME, "y": pd.Series(LABELS)})
    assert np.array(pool.label_names)[pool.label_codes_at(range(50))].tolist() == LABELS.tolist()
    for new in (FRAME[["z", "x", "y"]], FRAME.to_numpy(), {"X": FRAME[["y", "z", "x"]], "y": LABELS}):
        np.testing.assert_array_equal(new_inputs(new, pool).dense, np.float32(FRAME))
    with pytest.raises(InputError, match="in another order"):
        load({"X": FRAME[::-1], "y": pd.Series(LABELS)})
    with pytest.raises(InputError, match="has a column 'label'"):
        load({"X": FRAME.assign(label=LABELS), "y": LABELS})


def test_new_rows_with_their_labels(load):
    def labels(source, pool, **options):
        (new,) = encode_rows([source], pool.schema, DataOptions(**options), labelled=True)
        return new.labels, list(new.kept)

    framed, plain = load({"X": FRAME, "y": LABELS}), load({"X": FRAME.to_numpy(), "y": LABELS})
    for pool in (framed, plain):
        assert labels({"X": FRAME, "y": LABELS}, pool) == (LABELS.tolist(), [])
        assert labels(FRAME.assign(label=LABELS), pool) == (LABELS.tolist(), [])
        with pytest.raises(InputError, match="the true labels"):
            labels(FRAME[["x", "z"]].assign(w=0) if pool is plain else FRAME, pool)
    assert labels(FRAME.assign(truth=" a"), framed, label="truth", keep=("x",)) == (["a"] * 50, ["x"])
