import base64

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_sample_image

from autodal_mpi.report.panels import array_panel, columns_panel

RANDOM = np.random.default_rng(0)


def layout(values):
    panel = array_panel("x", values)
    detail = {"trace": ["lines"], "image": ["width", "channels"], "table": []}[panel["view"]]
    return panel["view"], *(panel[name] for name in detail)


def as_columns(names, numbers):
    return {name: list(map(str, column)) for name, column in zip(names, numbers.T, strict=True)}


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((), ("table",)),
        ((8,), ("table",)),
        ((187,), ("trace", 1)),
        ((187, 1), ("trace", 1)),
        ((1024,), ("trace", 1)),
        ((12, 1000), ("trace", 12)),
        ((1000, 3), ("trace", 3)),
        ((20, 30), ("image", 30, 1)),
        ((20, 30, 3), ("image", 30, 3)),
        ((3, 20, 30), ("image", 30, 3)),
        ((5, 20, 30), ("image", 30, 1)),
    ],
)
def test_an_arrays_shape_decides_its_view(shape, expected):
    assert layout(RANDOM.normal(size=(10, *shape))) == expected


def test_flat_rows_of_square_length_are_images_only_if_they_look_so():
    assert layout(load_digits().data[:20]) == ("image", 8, 1)
    patches = load_sample_image("china.jpg")[160:192].reshape(32, 20, 32, 3).swapaxes(0, 1)
    assert layout(patches.reshape(20, -1)) == ("image", 32, 3)
    assert layout(RANDOM.normal(size=(20, 256)).cumsum(axis=1)) == ("trace", 1)


def test_numbered_columns_are_drawn_and_named_ones_are_listed():
    cancer = load_breast_cancer()
    numbers = cancer.data[:5]
    assert columns_panel("x", as_columns(cancer.feature_names, numbers), numbers)["view"] == "table"
    numbered = as_columns([f"t{step}" for step in range(30)], numbers)
    assert columns_panel("x", numbered, numbers)["view"] == "trace"
    assert columns_panel("x", {**numbered, "sex": list("ffmfm")}, numbers)["view"] == "table"


@pytest.mark.parametrize("row", [[0, 255, 3], [0, 256, 3], [-1, 2, 3], [0.5, 1, 2], [np.nan, 1, 2]])
def test_values_arrive_unchanged(row):
    panel = array_panel("x", np.array([row]))
    np.testing.assert_array_equal(
        np.frombuffer(base64.b64decode(panel["rows"][0]), "u1" if panel["bytes"] else "<f4"), row
    )
