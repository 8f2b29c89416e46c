"""Free text, many categories, sparse matrices and cycles: all that reaches the learner beside plain numbers."""

import json
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import words
from autodal_mpi.storage.inputs import Inputs

RNG = np.random.default_rng(4)
WORDS = ["the", "card", "was", "not", "working", "refund", "please", "my", "order", "late", "café", "again", "help"]
SENTENCES = [" ".join(RNG.choice(WORDS, RNG.integers(4, 12))).capitalize() + '. "Why?"\nBye' for _ in range(300)]
NOISE = RNG.normal(size=300).round(3)
LABELS = RNG.choice(["a", "b"], 300)
NAMES = ["".join(RNG.choice([*"aeioulmnrst"], 6)).title() for _ in range(900)]
PEOPLE = [f"{first} {last}" for first, last in zip(NAMES[:300], NAMES[300:600], strict=True)]


def version_of(pool):
    with h5py.File(pool.path) as file:
        return file.attrs["format_version"]


@pytest.mark.parametrize("beside", [{}, {"noise": NOISE}])
def test_free_text_reaches_the_learner_as_written(load, save, new_inputs, any_blocks, beside):
    texts = np.array(["", *SENTENCES[1:]], object)
    path = save(pd.DataFrame({"message": texts, **beside, "label": LABELS}).to_csv(index=False))
    pool = load(path)
    assert (pool.columns, [column.name for column in pool.schema.texts]) == (len(beside), ["message"])
    assert pool.inputs(20, 90).texts[0].tolist() == texts[pool.rows_in(20, 90)].tolist()
    assert len(pool.inputs(290, 400)) == len(pool.inputs(290, 400).texts[0]) == 10
    assert pool.inputs_at([7, 0, 7]).texts[0].tolist() == pool.kept([7, 0, 7])["message"] == texts[[7, 0, 7]].tolist()
    assert pool.inputs_at([]).dense.shape == (0, len(beside))
    assert pool.originals([5])["message"] == [texts[5]]
    for source in (path, pool.path):
        assert new_inputs(source, pool).texts[0].tolist() == texts.tolist()
    assert version_of(pool) == 2
    assert load(save(path.read_text().replace("refund", "Refund", 1), "b.csv")).fingerprint != pool.fingerprint


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("v", SENTENCES, "free text"),
        ("v", SENTENCES[:30] * 10, "free text"),
        ("v", ["none"] * 250 + SENTENCES[:50], "free text"),
        ("v", [f"{a.lower()} {b.lower()} broken" for a, b in zip(NAMES, NAMES[600:], strict=False)], "free text"),
        ("v", ["".join(RNG.choice([*"我的卡不能用请退款订单晚了"], 12)) for _ in range(300)], "free text"),
        ("product_title", PEOPLE, "free text"),
        ("v", PEOPLE, "kept"),
        ("Name", [f"{last}, Mr. {person}" for person, last in zip(PEOPLE, NAMES[600:], strict=True)], "kept"),
        ("v", [f"{name}@example.org" for name in NAMES[:300]], "kept"),
        ("v", [f"C:\\My Scans\\first batch\\{name} left eye.png" for name in NAMES[:300]], "kept"),
        ("v", [f"sample {row}" for row in range(300)], "kept"),
        ("v", [RNG.bytes(8).hex() for _ in range(300)], "kept"),
        ("v", ["Neither agree nor disagree", "I do not know at all", "I fully agree with it"] * 100, "category"),
        ("v", PEOPLE[:100] * 3, "many categories"),
    ],
)
def test_what_a_column_of_words_becomes(load, name, cells, kind):
    assert load(pd.DataFrame({name: cells, "noise": NOISE})).schema.columns[0].kind == kind


def test_text_that_the_user_asks_for_never_becomes_one_row_categories(load, monkeypatch):
    frame = pd.DataFrame({"who": PEOPLE, "message": SENTENCES, "noise": NOISE})
    for options in ({"text": ("who", "message")}, {"features": ("who", "message")}):
        assert len(load(frame, **options).inputs(0, 1).texts) == 2
    assert len(load(frame[["who"]]).schema.texts) == 1  # nothing else could be meant
    assert len(load(frame.astype({"message": "category"})).schema.texts) == 1
    monkeypatch.setattr(words, "_MOST_COUNTED", 100)
    assert [column.kind for column in load(frame).schema.columns] == ["kept", "free text", "number"]


@pytest.mark.parametrize("wrap", [list, np.array, lambda texts: np.array(texts, object)[:, None], pd.Series])
def test_texts_from_python(load, new_inputs, wrap):
    pool = load({"X": wrap(SENTENCES), "y": LABELS})
    assert pool.inputs_at(range(300)).texts[0].tolist() == SENTENCES
    assert np.array(pool.label_names)[pool.label_codes_at(range(300))].tolist() == LABELS.tolist()
    assert new_inputs({"X": wrap(["Hi", "12"])}, pool).texts[0].tolist() == ["Hi", "12"]


def test_text_and_pictures_can_be_shown(load):
    frame = pd.DataFrame({"message": SENTENCES, "site": LABELS, "picture": [f"{n}.PNG" for n in LABELS], "x": NOISE})
    for name in ("message", "site", "picture"):
        pool = load(frame, show=name)
        assert (pool.kept([4])[name], pool.shown([4]), pool.fingerprint) == (
            [frame[name][4]],
            None,
            load(frame).fingerprint,
        )
        assert load(frame, show=name, features=("x",)).kept([4]) == {name: [frame[name][4]]}
    assert pool.schema.feature_names == ["x", "site=b"]


def test_many_categories_are_sparse_marks(load, new_inputs, any_blocks):
    frame = pd.DataFrame({"shop": [f"s{row % 100}" for row in range(300)], "noise": NOISE})
    frame["town"] = [NAMES[row % 70].lower() if row else None for row in range(300)]
    pool = load(frame)
    expected = pd.get_dummies(frame[["shop", "town"]], prefix_sep="=").assign(**{"town is missing": frame.town.isna()})
    assert (pool.columns, pool.schema.sparse_columns, pool.schema.mark_names) == (1, 171, list(expected))
    np.testing.assert_array_equal(pool.inputs_at(range(300)).sparse.toarray(), expected)
    np.testing.assert_array_equal(pool.inputs(9, 50).sparse.toarray(), expected.iloc[pool.rows_in(9, 50)])
    new = new_inputs(pd.DataFrame({"shop": ["S7", "other"], "noise": 0.0, "town": ["other", None]}), pool).sparse
    assert [pool.schema.mark_names[column] for column in new.indices] == ["shop=s7", "town is missing"]
    assert (new.dtype, new.indptr.tolist()) == (np.float32, [0, 1, 2])


def test_a_sparse_matrix_stays_sparse(load, new_inputs, tmp_path, any_blocks):
    dense = np.where(RNG.random((300, 40)) < 0.05, RNG.normal(size=(300, 40)), 0).astype(np.float32)
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.csc_matrix(dense))
    with np.load(tmp_path / "a.npz") as parts:
        np.savez(tmp_path / "labelled.npz", y=LABELS, **parts)
    rows, columns = np.nonzero(dense)
    halves = scipy.sparse.coo_array(
        (np.tile(dense[rows, columns] / 2, 2), (np.tile(rows, 2), np.tile(columns, 2))), (300, 40)
    )
    pools = [load(source) for source in (tmp_path / "a.npz", tmp_path / "labelled.npz", halves)]
    assert len({pool.fingerprint for pool in pools}) == 1
    pool = pools[1]
    assert (pool.columns, pool.schema.sparse_columns, pool.labelled) == (0, 40, 300)
    np.testing.assert_array_equal(pool.inputs(5, 200).sparse.toarray(), dense[pool.rows_in(5, 200)])
    np.testing.assert_array_equal(pool.inputs_at([9, 2, 9]).sparse.toarray(), dense[[9, 2, 9]])
    for source in (dense, halves, pool.path):
        np.testing.assert_array_equal(new_inputs(source, pool).sparse.toarray(), dense)
    np.testing.assert_array_equal(new_inputs(halves, load(dense)).dense, dense)
    with pytest.raises(InputError, match="39 columns, but the run learnt from 40"):
        new_inputs(dense[:, 1:], pool)
    dense[17, 3] = np.nan
    with pytest.raises(InputError, match="index 17, column 3: a sparse matrix cannot hold nan"):
        load(scipy.sparse.csr_array(dense))


def test_a_sparse_matrix_costs_its_non_zeros(load):
    cells = RNG.integers(2**21, size=100_000)
    matrix = scipy.sparse.csr_array((np.ones(100_000), (np.arange(100_000) // 10, cells)), (10_000, 2**21))
    tracemalloc.start()
    try:
        pool = load(matrix)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (peak < 20e6, pool.path.stat().st_size < 1.5e6, len(json.dumps(pool.schema.to_json())) < 1000) == (1, 1, 1)
    assert (pool.inputs_at(range(10_000)).sparse != matrix).nnz == 0


def test_digests_follow_the_row_into_another_import(load):
    frame = pd.DataFrame({"message": SENTENCES, "shop": [f"s{row % 100}" for row in range(300)], "noise": NOISE})
    pool, other = load(frame), load(frame[frame.shop != "s0"].iloc[::-1, ::-1].reset_index(drop=True))
    digests = pool.digests_at(range(300))
    assert other.digests_at(range(297))[::-1].tolist() == digests[frame.shop != "s0"].tolist()
    assert len(set(digests)) == 300
    assert pool.digests(0, 300).tolist() == digests[pool.rows_in(0, 300)].tolist()
    assert not (load(frame.assign(shop=np.roll(frame.shop, 1))).digests_at(range(300)) == digests).any()
    matrix = scipy.sparse.csr_array([[0, 1.0], [1, 0], [0, 2], [0, 1]])
    assert pd.factorize(load(matrix).digests_at(range(4)))[0].tolist() == [0, 1, 2, 0]
    assert not load(NOISE[:, None]).digests(0, 300).any()


@pytest.mark.parametrize("zone", ["", "+09:00"])
def test_dates_give_their_cycles_on_their_own_clock(load, save, new_inputs, any_blocks, zone):
    moments = pd.Timestamp("1968-06-01") + pd.to_timedelta(RNG.integers(10**8, size=300), "s")
    cells = [""] * 60 + [f"{moment:%Y-%m-%dT%H:%M:%S}{zone}" for moment in moments[60:]]
    path = save(pd.DataFrame({"noise": NOISE, "seen": cells, "site": LABELS}).to_csv(index=False))
    pool = load(path)
    features = pool.features_at(range(300))
    assert pool.schema.feature_names[:3] == ["noise", "seen", "seen: time of day, sine"]
    assert pool.schema.feature_names[8:] == ["site=b", "seen is missing"]
    day = (moments - moments.normalize()).total_seconds() / 86_400
    for first, turn, error in (
        (2, day, 1e-6),
        (4, moments.day_of_week / 7, 1e-6),
        (6, moments.day_of_year / 365.25, 0.04),
    ):
        angle = 2 * np.pi * np.asarray(turn)[60:]
        np.testing.assert_allclose(features[60:, first : first + 2].T, [np.sin(angle), np.cos(angle)], atol=error)
    assert not features[:60, 2:8].any()
    np.testing.assert_array_equal(new_inputs(path, pool).dense, features)


@pytest.mark.parametrize(
    ("cells", "cycles"),
    [
        (pd.date_range("2024-01-01", periods=50, freq="s"), ()),
        (pd.date_range("2024-01-01", periods=50, freq="h"), ("time of day",)),
        ([f"{hour}:30" for hour in range(24)], ("time of day",)),
        (pd.date_range("2024-01-01", periods=50, freq="D"), ("day of week",)),
        (pd.date_range("2024-01-01", periods=99, freq="7D"), ("day of year",)),
        (pd.date_range("2024-01-01", periods=50, freq="MS"), ("day of year",)),
        (pd.date_range("1980-01-01", periods=40, freq="YS"), ()),
    ],
)
def test_only_the_cycles_that_a_column_has(load, cells, cycles):
    pool = load(pd.DataFrame({"seen": cells}))
    assert (pool.schema.columns[0].cycles, version_of(pool)) == (cycles, 2 if cycles else 1)


@pytest.mark.parametrize("scale", [1, 1000, 10**9])
def test_unix_timestamps_are_dates_too(load, new_inputs, any_blocks, scale):
    seconds = 1_700_000_000 + RNG.integers(10**8, size=300)
    frame = pd.DataFrame({"created_at": seconds * scale, "revenue": seconds, "time": NOISE})
    pool, dated = load(frame), load(pd.DataFrame({"seen": pd.to_datetime(seconds, unit="s")}))
    np.testing.assert_allclose(pool.features_at(range(300))[:, 3:], dated.features_at(range(300))[:, 1:], atol=1e-6)
    np.testing.assert_array_equal(new_inputs(frame, pool).dense, pool.features_at(range(300)))


def test_a_file_of_one_column_of_text(load, save):
    texts = [text.partition(".")[0] + ("; or | not" if row % 9 == 1 else "") for row, text in enumerate(SENTENCES)]
    assert load(save("\n".join(["text", *texts]))).inputs_at(range(300)).texts[0].tolist() == texts


@pytest.mark.parametrize("shape", [(12,), (3, 4), (2, 2, 3)])
def test_a_row_keeps_its_shape(load, shape):
    values = RNG.normal(size=(300, *shape))
    values.reshape(300, -1)[:, 5] = np.nan
    assert load(values).schema.shape == shape
    values = np.nan_to_num(values)
    pool = load(pd.DataFrame({"id": range(300), "signal": list(values), "label": LABELS}))
    assert pool.schema.shape == shape
    np.testing.assert_array_equal(pool.features_at(range(300)), np.float32(values).reshape(300, -1))
    assert load(pd.DataFrame({"noise": NOISE, "signal": list(values)})).schema.shape is None


def test_outcomes_and_groups(load, save, new_inputs, any_blocks):
    outcomes, groups = np.where(NOISE > 1, np.nan, 1e9 + NOISE), np.arange(300) // 30
    frame = pd.DataFrame({"noise": NOISE, "ward": groups, "label": outcomes})
    path = save(frame.to_csv(index=False, sep=";", decimal=","))
    arrays = {"X": NOISE[:, None], "ward": groups * 1.0, "y": outcomes}
    pools = [load(source, task="number", group="ward") for source in (frame, path, arrays)]
    for pool, source in zip(pools, (frame, path, arrays), strict=True):
        assert (pool.columns, pool.label_names, pool.kept([299])) == (1, [], {"ward": ["9"]})
        np.testing.assert_array_equal(pool.outcomes_at(range(300)), outcomes)
        np.testing.assert_array_equal(pool.outcomes(3, 40), outcomes[pool.rows_in(3, 40)])
        assert pool.given_labels()[1].tolist() == outcomes[NOISE <= 1].tolist()
        keys = pool.inputs_at(range(300)).groups
        assert (keys.dtype, pd.factorize(keys)[0].tolist()) == (np.int64, groups.tolist())
        assert Inputs.joined([pool.inputs(0, 9), pool.inputs(9, 300)])[pool.slots_of([0])].groups == keys[0]
        np.testing.assert_array_equal(new_inputs(source, pool).groups, keys)
    assert len({(pool.fingerprint, pool.label_fingerprint) for pool in pools}) == 1
    assert load(frame.assign(label=outcomes + 1), task="number").label_fingerprint != pools[0].label_fingerprint
    with pytest.raises(InputError, match="no column 'ward'"):
        new_inputs(frame[["noise"]], pools[0])
    with pytest.raises(InputError, match="row 3, column 'label': 'failed' is not a number"):
        load(save("x,label\n1,2.5\n2,failed\n"), task="number")
    assert load(save("x,label\n1,2.5\n2,failed\n"), task="number", unknown=("failed",)).labelled == 1
    with pytest.raises(InputError, match="row 3, column 'g': the group is missing"):
        load(save("x,g\n1,a\n2,\n"), group="g")
