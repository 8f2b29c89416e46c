import math

import numpy as np
import pytest
from scipy import stats

from autodal_mpi import api
from autodal_mpi.learner.auto_space import GRAPH
from autodal_mpi.search.space import Space
from autodal_mpi.search.warm_start import meta_features, shipped_table, similar_settings


def test_meta_features_match_their_definitions():
    rng = np.random.default_rng(0)
    sample = np.column_stack([rng.normal(size=(400, 3)) * [1, 10, 100], rng.random(400) < 0.3])
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(sample.T))
    assert meta_features(np.column_stack([sample, np.ones(400)]), 9000) == pytest.approx(
        {
            "log_rows": math.log(9000),
            "log_columns": math.log(5),
            "two_valued": 0.25,
            "unit_spread": math.log(1 + np.std(np.log(sample.std(axis=0)))),
            "log_kurtosis": np.log(stats.kurtosis(sample, fisher=False)).mean(),
            "log_dimension": math.log(eigenvalues.sum() ** 2 / (eigenvalues**2).sum()),
        }
    )


def test_the_most_similar_data_set_comes_first():
    def kinds(seed):
        rng = np.random.default_rng(seed)
        return [rng.random((300, 40)) < 0.2, rng.normal(size=(300, 40)), rng.normal(size=(300, 40)).cumsum(axis=1)]

    table = [{"meta": meta_features(sample, 300), "best": {"k": k}} for k, sample in enumerate(kinds(0))]
    assert [similar_settings(meta_features(sample, 5000), table)[0]["k"] for sample in kinds(1)] == [0, 1, 2]


@pytest.mark.parametrize("shape", [(1, 1), (50, 3), (3, 5000)])
def test_a_pool_of_equal_rows_still_gets_starts(shape):
    assert len(similar_settings(meta_features(np.ones(shape, np.float32), shape[0]))) == 2


def test_the_shipped_settings_name_the_real_hyperparameters_and_are_found_by_their_own_meta_features():
    table, space = shipped_table(), Space(GRAPH)
    assert len(table) >= 12
    for entry in table:
        assert set(entry["best"]) == {variable.name for variable in space.variables}
        assert similar_settings(entry["meta"])[0] == entry["best"]


def test_builtin_warm_starts_follow_the_usual_setting(tmp_path):
    features = np.random.default_rng(0).normal(size=(120, 6)).astype(np.float32)
    run = tmp_path / "run.h5"
    api.simulate((features, features[:, 0] > 0), run, budget=0, initial=20, evaluations=3, warm_start="builtin")
    expected = [params["width"] for params in similar_settings(meta_features(features, 120))]
    assert api.export(run, what="search")["params/width"][1:] == pytest.approx(expected)
