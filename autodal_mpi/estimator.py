"""autodal as scikit-learn estimators. They work in memory, in this process alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from autodal_mpi.errors import InputError
from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import MemoryPool
from autodal_mpi.learner.records import LabelledRows, LearnerState
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import threads_open
from autodal_mpi.progress import Progress
from autodal_mpi.settings import NUMBERS, Settings, range_text
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Column, Schema

__all__ = ["AutoDALClassifier", "AutoDALRegressor"]

LARGEST = 1e30  # as in a pool file
FAR_FROM_ZERO = 1024  # times its own width: float32 would lose such a column's differences


@dataclass(frozen=True)
class _ArrayInputs:
    """How checked arrays become inputs: the same for the fitted rows and for new ones."""

    offsets: np.ndarray | None  # None for a sparse matrix
    fills: np.ndarray

    @staticmethod
    def of(X: Any) -> "_ArrayInputs":
        if sparse.issparse(X):
            return _ArrayInputs(None, np.zeros(0))
        sample = np.ma.masked_invalid(X[:: max(len(X) // 4096, 1)].astype(float))
        fills, width = np.ma.median(sample, axis=0).filled(0), (sample.max(axis=0) - sample.min(axis=0)).filled(0)
        return _ArrayInputs(np.where(np.abs(fills) > FAR_FROM_ZERO * width, fills, 0) * (width > 0), fills)

    def __call__(self, X: Any) -> Inputs:
        values = X.data if sparse.issparse(X) else X
        if (values > LARGEST).any() or (values < -LARGEST).any():
            raise ValueError(f"X holds a value that is too large: the limit is {LARGEST:g}")
        if self.offsets is None:
            matrix = sparse.csr_array(X, dtype=np.float32, copy=True)
            np.nan_to_num(matrix.data, copy=False)
            matrix.sum_duplicates()
            return Inputs(np.zeros((X.shape[0], 0), np.float32), sparse=matrix)
        dense = np.empty(X.shape, np.float32)
        for some in gen_batches(X.shape[0], 1024):  # all rows at once would take several copies in float64
            rows = X[some].toarray() if sparse.issparse(X) else X[some]
            dense[some] = np.where(np.isnan(rows), self.fills, rows) - self.offsets
        return Inputs(dense)


class _AutoDAL(BaseEstimator):
    """What does not depend on the kind of label."""

    strategy: Any
    search: Any
    members: Any
    overrides: Mapping[str, object] | None
    evaluations: int | None
    row_shape: tuple[int, ...] | None
    random_state: Any

    def query(self, n: int = 1, exclude: Any = ()) -> np.ndarray:
        """Return the positions in the fitted `X` of the `n` unlabelled rows to label next, the most useful first.

        Rows at the positions `exclude` are passed over. Fewer come back if fewer are left.
        """
        check_is_fitted(self)
        if n < 1:
            raise ValueError(f"n must be at least 1, not {n}")
        with threads_open():
            if "_learner" not in vars(self):  # pickling leaves it out
                self._learn(self._state, search=False)
            return self._learner.select(n, n, np.asarray(exclude, np.int64)).rows

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_learner"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        dtypes = [np.float64, np.float32, np.uint8]
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=dtypes, ensure_all_finite="allow-nan")

    def _fit(self, X: Any, labelled: LabelledRows, **settings: Any) -> list[Any]:
        """Returns the predictions for all rows, in blocks."""
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        if self.row_shape and np.prod(self.row_shape) != X.shape[1]:
            raise ValueError(f"row_shape {self.row_shape} does not fit the {X.shape[1]} columns of X")
        columns = [] if sparse.issparse(X) else [Column(name) for name in names]
        self._reading, self._labelled = _ArrayInputs.of(X), labelled
        self._pool = MemoryPool(self._reading(X), Schema(columns, DataOptions(), shape=self.row_shape))
        seed = self.random_state
        seed = int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31))
        try:
            plugins = self._plugins()
            settings["overrides"] = {name: range_text(value) for name, value in (self.overrides or {}).items()}
            settings |= plugins.stored()
            self._settings = Settings(seed, evaluations=self.evaluations, **settings)
            with threads_open():
                self.best_params_ = self._learn(LearnerState(), search=True)
                model = self._learner.model()
                self._model = model and model.with_members(plugins.own_members(self._settings))
                return list(self._learner.predictions())
        except InputError as error:
            raise ValueError(str(error)) from error

    def _learn(self, state: LearnerState, search: bool) -> dict[str, Any]:
        self._learner = Learner(Team(), self._pool, self._settings, self._plugins(), Cache(None), Progress(quiet=True))
        # Each fit is a round of its own, so that it draws other random numbers than the one before.
        fit = self._learner.fit(self._labelled, len(self._labelled.rows), state, (1, 1), search=search)
        self._state = fit.state
        return fit.best

    def _plugins(self) -> Plugins:
        return Plugins.of(self.members, self.strategy, self.search)

    def _predict(self, X: Any) -> Any:
        check_is_fitted(self)
        inputs = self._reading(self._checked(X, reset=False))
        if self._model is None:
            raise ValueError("no row had a label, so there is nothing to predict from; `query` picks the first ones")
        with threads_open():
            return self._model.predict(inputs)


class AutoDALClassifier(ClassifierMixin, _AutoDAL):
    """A semi-supervised classifier that tunes itself, and says which rows to label next.

    Parameters
    ----------
    missing_label : object, default None
        What marks an unknown label in `y`, besides None and NaN. A label of -1 that may be such a mark is refused
        until this is -1 if it is one, or `numpy.nan` if it is a class. A `y` of NaN alone needs the latter too.
    metric : {"error", "balanced"}, default "error"
        "balanced" gives rare classes equal weight.
    strategy : str or Strategy, default "cover"
        How `query` chooses, as `--query` does.
    search : str or callable, default "ga-gss"
    evaluations : int, default None
        The settings that the search tries.
    members : estimator, list or dict of estimators, default None
        Classifiers of your own that join the blend.
    overrides : dict, default None
        Hyperparameters to fix or bound: a value, a tuple (low, high), or a list of choices.
    row_shape : tuple, default None
        The shape of a row before it was flattened, such as (28, 28). Without it the shape is guessed.
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    classes_ : array of shape (classes,)
    transduction_ : array of shape (rows,)
        The label of each fitted row. While no row has one, it is `y`.
    label_distributions_ : array of shape (rows, classes)
    best_params_ : dict
        The hyperparameters that won, and the blend's weights.
    """

    def __init__(
        self,
        *,
        missing_label: Any = None,
        metric: str = "error",
        strategy: Any = "cover",
        search: Any = "ga-gss",
        evaluations: int | None = None,
        members: Any = None,
        overrides: Mapping[str, object] | None = None,
        row_shape: tuple[int, ...] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.missing_label, self.metric, self.strategy, self.search = missing_label, metric, strategy, search
        self.evaluations, self.members, self.overrides = evaluations, members, overrides
        self.row_shape, self.random_state = row_shape, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from all rows of `X`, and from those labels in `y` that are known."""
        X, y = self._checked(X, reset=True), _labels(X, y)
        rows = _known_rows(y, self.missing_label)
        known = np.array(y[rows].tolist()) if y.dtype == object and not _all_text(y[rows]) else y[rows]
        if len(rows):
            check_classification_targets(known)
        self.classes_, classes = np.unique(known, return_inverse=True)
        if self.missing_label is None and self.classes_.dtype.kind in "if" and _may_mark_unknown(self.classes_):
            raise ValueError("does the label -1 mean unknown? Pass missing_label=-1 if so, else missing_label=np.nan")
        # Nothing says how the labels were picked. Taking them as chosen makes the search the more careful.
        labelled = LabelledRows(
            rows, classes.astype(np.int32), np.full(len(rows), len(rows) < len(y)), len(self.classes_)
        )
        blocks = self._fit(X, labelled, metric=self.metric)
        self.label_distributions_ = _summing_to_one(np.concatenate([block.probability for block in blocks]))
        self.transduction_ = self.classes_[np.concatenate([block.classes for block in blocks])] if len(rows) else y
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        classes = self._predict(X).classes
        return np.asarray(self.classes_[classes])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return rows x classes. The chance of a class that no label has shown is shared equally among the others."""
        return _summing_to_one(self._predict(X).probability)


class AutoDALRegressor(RegressorMixin, _AutoDAL):
    """A semi-supervised regressor that tunes itself, gives intervals, and says which rows to measure next.

    Parameters
    ----------
    missing_label : float, default None
        What marks an unknown value in `y`, besides None and NaN. A `y` of NaN alone needs `numpy.nan` here.
    level : float, default None
        `query` asks where the outcome crosses this.
    goal : {"minimise", "maximise"}, default None
        `query` looks for the best rows.
    strategy, search, evaluations, members, overrides, row_shape, random_state
        As for `AutoDALClassifier`. Members are regressors, and the strategy follows from the goal.

    Attributes
    ----------
    transduction_ : array of shape (rows,)
        The value of each fitted row.
    best_params_ : dict
    """

    def __init__(
        self,
        *,
        missing_label: Any = None,
        level: float | None = None,
        goal: str | None = None,
        strategy: Any = None,
        search: Any = "ga-gss",
        evaluations: int | None = None,
        members: Any = None,
        overrides: Mapping[str, object] | None = None,
        row_shape: tuple[int, ...] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.missing_label, self.level, self.goal, self.strategy = missing_label, level, goal, strategy
        self.search, self.evaluations, self.members, self.overrides = search, evaluations, members, overrides
        self.row_shape, self.random_state = row_shape, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from all rows of `X`, and from those values in `y` that are known."""
        X, y = self._checked(X, reset=True), _labels(X, y)
        rows = _known_rows(y, self.missing_label)
        if self.goal not in (None, "minimise", "maximise") or (self.goal and self.level is not None):
            raise ValueError("goal is None, 'minimise' or 'maximise', and does not go with a level")
        chosen = np.full(len(rows), len(rows) < len(y))
        labelled = LabelledRows(rows, np.zeros(len(rows), np.int32), chosen, 0, y[rows].astype(float))
        blocks = self._fit(X, labelled, task=NUMBERS, level=self.level, goal=self.goal)
        self.transduction_ = np.concatenate([block.value for block in blocks])
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the value of each row, and with `return_std` its standard deviation too."""
        estimates = self._predict(X)
        return (estimates.value, estimates.deviation) if return_std else estimates.value

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return rows x 2: the ends of each row's 90% interval."""
        estimates = self._predict(X)
        return np.column_stack([estimates.low, estimates.high])


def _labels(X: Any, y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    # NumPy would turn NaN beside text into "nan", and pandas' missing marks turn whole numbers into floats.
    as_objects = isinstance(y, list | tuple) or not isinstance(getattr(y, "dtype", np.dtype(int)), np.dtype)
    labels = np.asarray(y.astype(object) if as_objects and hasattr(y, "astype") else y, object if as_objects else None)
    if np.iscomplexobj(labels):
        raise ValueError("Complex data not supported")
    labels = labels if labels.ndim == 1 else column_or_1d(labels, warn=True)
    check_consistent_length(X, labels)
    return labels


def _known_rows(y: np.ndarray, mark: Any) -> np.ndarray:
    if y.dtype == object:
        unknown = [each is None or str(each) == "<NA>" or each != each or each == mark for each in y]
        rows = np.flatnonzero(~np.array(unknown, bool))
    elif not len(rows := np.flatnonzero((y == y) & (y != mark))) and mark is None:
        raise ValueError("Input y contains NaN alone. To start with no label, pass missing_label=np.nan")
    if np.isin(y[rows].astype(object), [np.inf, -np.inf]).any():
        raise ValueError("Input y contains infinity")
    return rows


def _all_text(labels: np.ndarray) -> bool:
    return all(isinstance(label, str) for label in labels)


def _may_mark_unknown(classes: np.ndarray) -> bool:
    """-1 beside 1 alone, or beside other negative numbers, is a class."""
    return len(classes) > 0 and classes[0] == -1 and classes.tolist() != [-1, 1]


def _summing_to_one(probability: np.ndarray) -> np.ndarray:
    return probability + np.maximum(1 - probability.sum(axis=1, keepdims=True), 0) / max(probability.shape[1], 1)
