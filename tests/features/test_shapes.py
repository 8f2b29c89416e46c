"""Features of signals and images against SciPy, and telling those from tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage, signal
from sklearn.datasets import load_breast_cancer, load_digits

from autodal_mpi.features.geometry import Geometry, find_geometry
from autodal_mpi.features.shapes import EDGE_WIDTHS, FilterBank, Gradients, Spectrum, coarsened
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Column, Schema


def noise(*shape, smooth=0):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), smooth).astype(np.float32)


def geometry(rows, names=None, flat=False):
    table = rows.reshape(len(rows), -1)
    columns = [Column(name) for name in names or (f"x{i}" for i in range(table.shape[1]))]
    return find_geometry(Schema(columns, DataOptions(), shape=None if flat else rows.shape[1:]), table)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    ("shape", "smooth", "expected"),
    [
        ((100,), (2,), Geometry(0, 1, 1, 100)),
        ((20, 20), (1.5, 1.5), Geometry(0, 1, 20, 20)),
        ((12, 18), (1.5, 1.5), Geometry(0, 1, 12, 18)),
        ((16, 16, 3), (1.5, 1.5, 0.6), Geometry(0, 3, 16, 16, True)),
        ((3, 16, 16), (0.6, 1.5, 1.5), Geometry(0, 3, 16, 16)),
    ],
)
def test_shapes_are_found_with_or_without_being_told(shape, smooth, expected, flat):
    assert geometry(noise(200, *shape, smooth=(0, *smooth)), flat=flat) == expected


def test_channels_lie_along_the_short_axis():
    assert geometry(noise(50, 3, 200)) == Geometry(0, 3, 1, 200)
    assert geometry(noise(50, 200, 12)) == Geometry(0, 12, 1, 200, True)
    assert geometry(noise(50, 12, 40, smooth=(0, 0, 2))) == Geometry(0, 12, 1, 40)


def test_numbered_columns_beside_others():
    names = ["age", "weight", *(f"t{i}" for i in range(40)), "pulse"]
    assert geometry(noise(200, 43, smooth=(0, 2)), names, flat=True) == Geometry(2, 1, 1, 40)


def test_tables_and_shuffled_columns_have_no_shape():
    digits, cancer = load_digits().data, load_breast_cancer()
    assert geometry(digits, flat=True) == Geometry(0, 1, 8, 8)
    assert geometry(cancer.data, list(cancer.feature_names)) is None
    for rows in (noise(300, 64), np.ones((9, 64)), digits, noise(300, 100, smooth=(0, 3))):
        found = geometry(np.random.default_rng(0).permutation(rows, axis=1), flat=True)
        assert found is None or not found.certain


def test_edges_are_pooled_gaussian_derivatives():
    rows = noise(5, 2, 1, 90, smooth=(0, 0, 0, 1))
    found = FilterBank.edges(1, rows)(rows).reshape(5, 2, 2, 2, 4)  # channel, sign, order, width
    for index, width in enumerate(EDGE_WIDTHS[1:3], 1):
        for order in (1, 2):
            response = ndimage.gaussian_filter1d(rows[:, :, 0], width, order=order, mode="nearest", truncate=5)
            response *= width**order * np.sqrt(2 * np.pi)
            for sign in (0, 1):
                expected = np.sqrt(np.maximum(response * (1 - 2 * sign), 0).mean(axis=2))
                assert_allclose(found[:, :, sign, order - 1, index], expected, rtol=2e-3)


@pytest.mark.parametrize("shape", [(2, 1, 37), (3, 9, 7)])
def test_patterns_are_the_strongest_correlations(shape):
    rows = noise(20, *shape)
    bank = FilterBank.patterns(1, rows)
    filters = bank.filters.transpose(0, 4, 1, 2, 3).reshape(-1, *bank.filters.shape[1:4])
    padded = np.pad(rows[3], [(0, 0), *((side // 2,) * 2 for side in filters.shape[2:])], mode="edge")
    expected = [max(signal.correlate(padded, each, "valid").max(), 0) for each in filters]
    assert_allclose(bank(rows)[3], expected, atol=1e-4)


def test_each_slope_has_its_own_direction():
    y, x = np.mgrid[:30, :30]
    ramps = np.float32([np.cos(angle) * x + np.sin(angle) * y for angle in np.arange(8) * np.pi / 4])[:, None]
    found = Gradients(1)(ramps)
    assert sorted(found.argmax(axis=1)) == list(range(8)) and found.max(axis=1).min() > 0.9


def test_the_spectrum_ignores_phase_and_follows_frequency():
    waves = np.float32([np.sin(speed * np.arange(256) + phase) for speed, phase in [(1, 0), (1, 2), (2, 0)]])
    first, shifted, faster = Spectrum(4)(waves[:, None, None])
    assert np.linalg.norm(first - shifted) < 0.1 * np.linalg.norm(first - faster)
    assert first.argmax() / 64 == pytest.approx(1 / np.pi, abs=0.02)


def test_coarsening_takes_means_of_blocks():
    rows = noise(2, 3, 9, 8)
    assert_allclose(coarsened(rows, 2), rows[:, :, :8].reshape(2, 3, 4, 2, 4, 2).mean(axis=(3, 5)), atol=1e-6)
