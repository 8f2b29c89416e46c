import math

import numpy as np
import pytest

from autodal_mpi.errors import InputError
from autodal_mpi.search.space import Choice, Integer, Real, Space

SPACE = Space(
    [
        Real("mu", 0.001, 1, log=True, limits=(0, math.inf)),
        Integer("k", 3, 30, log=True, limits=(1, 100)),
        Choice("scaling", ["none", "rank"], on_request=["cosine"]),
        Choice("width", [16, 32, 64]),
    ]
)


def drawn(name, text):
    return {params[name] for params in SPACE.restrict({name: text}).sample(400, np.random.default_rng(0))}


@pytest.mark.parametrize(
    ("name", "text", "values"),
    [
        ("k", "7", {7}),
        ("k", "1e2", {100}),
        ("k", "1:4", {1, 2, 3, 4}),
        ("k", "5:5", {5}),
        ("k", "50, 2,50", {2, 50}),
        ("mu", "0", {0.0}),
        ("mu", "0.123456789012345", {0.123456789012345}),
        ("scaling", "cosine", {"cosine"}),
        ("scaling", "cosine, none", {"cosine", "none"}),
        ("width", "20:64", {32, 64}),
        ("width", "32.0", {32}),
    ],
)
def test_an_override_gives_exactly_its_values(name, text, values):
    found = drawn(name, text)
    assert found == values
    assert set(map(type, found)) == set(map(type, values))


def test_a_log_range_that_starts_at_zero_becomes_linear():
    values = list(drawn("mu", "0:10"))
    assert 0 <= min(values) < 0.2 and 9.8 < max(values) <= 10
    assert np.median(values) == pytest.approx(5, abs=0.7)


@pytest.mark.parametrize(
    ("name", "text"),
    [("k", text) for text in ["", "0", "101", "2.5", "9:3", "3:", "1:2:3", "3,", "seven"]]
    + [("mu", text) for text in ["nan", "inf", "-1", "0:inf"]]
    + [("scaling", "minmax"), ("scaling", "none:rank"), ("width", "17"), ("width", "1:2"), ("sigma", "1")],
)
def test_a_bad_override_is_refused_by_name(name, text):
    with pytest.raises(InputError, match=name):
        SPACE.restrict({name: text})


def test_values_on_request_are_not_searched():
    assert {params["scaling"] for params in SPACE.sample(100, np.random.default_rng(0))} == {"none", "rank"}


def test_encoding_undoes_decoding():
    for params in SPACE.sample(300, np.random.default_rng(1)):
        assert SPACE.decode(SPACE.encode(params)) == params


def test_a_latin_hypercube_has_one_point_in_each_slice():
    space = Space([Real("a", 1, 1e8, log=True), Integer("b", 0, 7)])
    points = space.latin_hypercube(8, np.random.default_rng(2))
    assert sorted(int(math.log10(params["a"])) for params in points) == list(range(8))
    assert sorted(params["b"] for params in points) == list(range(8))


def test_starts_are_clipped_and_their_gaps_filled():
    starts = [{"k": 900, "scaling": "gone", "old": 1}, {"k": 4.2, "mu": 0, "scaling": "none", "width": 20}]
    assert SPACE.complete(starts) == [
        {"mu": 0.001, "k": 30, "scaling": "none", "width": 16},
        {"mu": 0.001, "k": 4, "scaling": "none", "width": 16},
    ]
