import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.preprocessing import minmax_scale, scale

from autodal_mpi.features.encoding import Encoder
from autodal_mpi.features.extraction import Extractor
from autodal_mpi.features.scaling import SCALINGS, Scaling
from autodal_mpi.storage.inputs import Inputs

RNG = np.random.default_rng(0)
SAMPLE = (RNG.normal(size=(2000, 19)) * RNG.uniform(0.1, 50, 19) + RNG.uniform(-20, 20, 19)).astype(np.float32)
RANKS = (rankdata(SAMPLE, axis=0) - 1) / len(SAMPLE)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("minmax", minmax_scale(SAMPLE), 1e-5),
        ("standard", scale(SAMPLE.astype(float)), 1e-4),
        ("none", SAMPLE / np.ptp(SAMPLE, axis=0).max(), 1e-5),
        ("rank", RANKS, 0.03),
        ("mixed", (RANKS + minmax_scale(SAMPLE)) / 2, 0.015),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_scalings(name, expected, tolerance):
    assert_allclose(Scaling.of(name, SAMPLE)(SAMPLE), expected - expected.min(axis=0), atol=tolerance)


@pytest.mark.parametrize("name", SCALINGS)
@pytest.mark.parametrize("size", [0, 1e-38, 1e-20, 1, 1e30, 8e37])
def test_scalings_rise_and_leave_room_to_square(name, size):
    sample = (np.column_stack([np.linspace(-4, 4, 50), np.ones(50), np.arange(50) == 7]) * size).astype(np.float32)
    probes = np.sort(np.concatenate([sample, np.repeat([[-3e38], [-1], [0], [1], [3e38]], 3, 1)], dtype="f4"), axis=0)
    scaled = Scaling.of(name, sample)(probes)
    assert (np.diff(scaled, axis=0) >= 0).all()
    assert np.abs(scaled).max() < 1e12


@pytest.mark.parametrize("columns", [12, 700])
def test_components_are_the_principal_ones(columns):
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(700, 4)) * [8, 4, 2, 1] @ rng.normal(size=(4, columns))).astype(np.float32)
    points = Encoder.of(Extractor(), features, "none", False, 4).encode(Inputs(features)).points(4)
    assert_allclose(np.abs(np.corrcoef(points.T, PCA(4).fit_transform(features).T)[:4, 4:]), np.eye(4), atol=1e-2)
    assert points.var(axis=0).sum() == pytest.approx(1, rel=1e-3)


def test_cosine_ignores_the_length_of_a_row():
    stretched = SAMPLE * 10 ** np.random.default_rng(0).uniform(-10, 10, (len(SAMPLE), 1)).astype(np.float32)
    encoder = Encoder.of(Extractor(), SAMPLE, "none", True, 32)
    assert_allclose(encoder.encode(Inputs(stretched)).points(), encoder.encode(Inputs(SAMPLE)).points(), atol=1e-5)
    assert np.isfinite(encoder.encode(Inputs(np.zeros((1, 19), np.float32))).points()).all()
