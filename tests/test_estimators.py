"""The estimators, against scikit-learn's own checks and against a run on the same table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from autodal_mpi import api
from autodal_mpi.estimator import AutoDALClassifier, AutoDALRegressor

X, TRUTH = load_wine(return_X_y=True)
KNOWN = np.arange(len(X)) % 8 == 0
Y = np.where(KNOWN, TRUTH, np.nan)


@parametrize_with_checks([AutoDALClassifier(evaluations=1), AutoDALRegressor(evaluations=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_labels_as_a_run_does(tmp_path):
    api.run((X, Y), tmp_path / "run.h5", budget=0, quiet=True)
    labels = api.export(tmp_path / "run.h5", quiet=True)["label"].astype(float)
    model = AutoDALClassifier().fit(X, Y)
    assert np.mean(model.transduction_ == labels) > 0.97
    assert np.mean(model.transduction_ == TRUTH) > 0.9


@pytest.mark.parametrize(
    ("names", "spell", "options"),
    [
        (["a", "b", "c"], lambda y: [each if known else None for each, known in zip(y, KNOWN, strict=True)], {}),
        (["a", "b", "c"], lambda y: [each if known else np.nan for each, known in zip(y, KNOWN, strict=True)], {}),
        (["a", "b", "c"], lambda y: pd.Series(y, dtype="category").where(KNOWN), {}),
        (["a", "b", "c"], lambda y: np.where(KNOWN, y, "?"), {"missing_label": "?"}),
        ([3, 5, 9], lambda y: pd.Series(y, dtype="Int64").where(KNOWN), {}),
        ([3, 5, 9], lambda y: np.where(KNOWN, y, -1), {"missing_label": -1}),
        ([-1.0, 0.0, 1.0], lambda y: np.where(KNOWN, y, np.nan), {"missing_label": np.nan}),
        ([False, True, True], lambda y: pd.Series(y, dtype="boolean").where(KNOWN), {}),
    ],
)
def test_labels_keep_their_type(names, spell, options):
    y = np.array(names)[TRUTH]
    model = AutoDALClassifier(evaluations=1, **options).fit(X, spell(y))
    for found in (model.transduction_, model.predict(X)):
        assert isinstance(found.tolist()[0], type(names[0]))
        assert np.mean(found == y) > 0.9


def test_a_minus_one_that_may_mean_unknown_is_refused():
    with pytest.raises(ValueError, match="missing_label=-1"):
        AutoDALClassifier().fit(X, np.where(KNOWN, TRUTH, -1))


def test_in_a_pipeline_with_column_names():
    frame = load_wine(as_frame=True).data
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), AutoDALClassifier()).fit(frame, Y)
    assert pipeline[-1].feature_names_in_.tolist() == frame.columns.tolist()
    assert pipeline.score(frame, TRUTH) > 0.9
    with pytest.raises(ValueError, match="feature names"):
        pipeline[-1].predict(frame[frame.columns[::-1]])


def test_wide_sparse_rows_from_a_vectoriser():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    texts = [
        " ".join([*(f"t{each}x{i}" for i in rng.integers(20, size=5)), *map("w{}".format, rng.integers(5000, size=9))])
        for each in y
    ]
    pipeline = make_pipeline(CountVectorizer(), AutoDALClassifier(evaluations=2))
    pipeline.fit(texts, np.where(np.arange(400) < 20, y, np.nan))
    assert sparse.issparse(pipeline[0].transform(texts)) and pipeline[-1].n_features_in_ > 2000
    assert pipeline.score(texts, y) > 0.95


def test_times_far_from_zero_and_gaps():
    seconds = 1.7e9 + np.linspace(0, 60, 200)
    table = np.column_stack([seconds, np.where(np.arange(200) % 7, 1.0, np.nan)])
    y = np.where(np.arange(200) % 9 == 0, seconds > 1.7e9 + 30, np.nan)
    assert AutoDALClassifier(evaluations=1).fit(table, y).score(table, seconds > 1.7e9 + 30) > 0.95


def test_queries_are_new_rows_and_survive_pickling():
    model = AutoDALClassifier(members=LogisticRegression(solver="newton-cholesky")).fit(X, Y)
    rows, copy = model.query(7, exclude=range(50)), pickle.loads(pickle.dumps(model))
    assert len(set(rows)) == 7 and rows.min() >= 50 and not KNOWN[rows].any()
    assert np.array_equal(copy.query(7, exclude=range(50)), rows)
    assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert len(model.query(1000)) == np.count_nonzero(~KNOWN)


def test_before_any_label_it_queries_but_does_not_predict():
    model = AutoDALClassifier().fit(X, [None] * len(X))
    assert len(set(TRUTH[model.query(6)])) == 3
    with pytest.raises(ValueError, match="no row had a label"):
        model.predict(X)


def test_it_leaves_the_process_alone(python, tmp_path):
    script = """
import signal, sys, numpy as np
from autodal_mpi.estimator import AutoDALClassifier, AutoDALRegressor
touched, signal.signal = [], lambda *args: touched.append(args)
sys.addaudithook(lambda event, args: event in ("os.putenv", "os.unsetenv") and touched.append(args))
X = np.random.default_rng(0).normal(size=(60, 3))
model = AutoDALClassifier().fit(X, np.where(np.arange(60) < 20, X[:, 0] > 0, np.nan))
model.predict(X), model.query(2)
print(touched, "mpi4py.MPI" in sys.modules)
"""
    assert python("-c", script).stdout == "[] False\n"
    assert not list(tmp_path.iterdir())
