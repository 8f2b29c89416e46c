"""Any scikit-learn estimator as a member."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.features.encoding import COLUMNS, EncodedRows
from autodal_mpi.model.members.protocol import Member, MemberParams, TrainingSet
from autodal_mpi.search.space import Choice, Integer, Real, Variable
from autodal_mpi.settings import CLASSES, NUMBERS

FEW_LABELS = 5  # of some class: an estimator that wants five neighbours or folds may refuse, and then has no say
LOG_RANGE = 20  # a range whose ends are this many times apart is searched by its logarithm
# Each rank has to grow the same model, on the threads that it was given.
_STEADY = {"random_state": 0, "n_jobs": 1}


@dataclass(frozen=True)
class EstimatorScores:
    estimator: Any  # None if it had too few labels
    inputs: str
    shares: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        scores = np.zeros((len(self.shares), len(rows)), np.float32)
        if self.estimator is None:
            return scores
        features, present = rows.columns if self.inputs == COLUMNS else rows.points(), np.flatnonzero(self.shares)
        if len(scores) == 1:
            scores[0] = self.estimator.predict(features)
        elif hasattr(self.estimator, "predict_proba"):
            scores[present] = self.estimator.predict_proba(features).T
        else:
            scores[present[self.estimator.predict(features)], np.arange(len(rows))] = 1
        if not np.isfinite(scores).all():
            raise AutodalError(f"the member {type(self.estimator).__name__} gave scores that are not numbers")
        return scores - self.shares[:, None]


class EstimatorMember(Member):
    """`ranges` maps parameters of the estimator to VALUE, LO:HI or A,B. In the search they are NAME.PARAMETER."""

    inputs = COLUMNS
    most_labels = 16384

    def __init__(self, name: str, estimator: Any, ranges: Mapping[str, str]) -> None:
        from sklearn.base import is_regressor

        self.prefix, self.estimator = f"{name}.", estimator
        self.tasks = (NUMBERS if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator) else CLASSES,)
        self.space = [_variable(self.prefix + parameter, text) for parameter, text in ranges.items()]
        self.usual = {self.prefix + key: value for key, value in estimator.get_params().items() if _is_plain(value)}
        try:
            self.configured({variable.name: variable.decode(0.5) for variable in self.space})
        except ValueError as error:
            raise InputError(f"the member {name}: {error}") from error

    def configured(self, params: MemberParams) -> Any:
        from sklearn.base import clone

        unset = [key for key, value in self.estimator.get_params().items() if value is None]
        steady = {key: _STEADY[last] for key in unset if (last := key.rpartition("__")[2]) in _STEADY}
        own = {each.name.removeprefix(self.prefix): _literal(params[each.name]) for each in self.space}
        return clone(self.estimator).set_params(**steady | own)

    def fit(self, training: TrainingSet, params: MemberParams) -> EstimatorScores:
        # Some libraries insist on classes that are numbered without gaps.
        present, classes = np.unique(training.classes, return_inverse=True)
        features = training.rows.columns if self.inputs == COLUMNS else training.rows.points()
        if len(present) == 1 and training.values is None:
            return EstimatorScores(None, self.inputs, training.shares)
        try:
            estimator = self.configured(params).fit(features, classes if training.values is None else training.values)
            EstimatorScores(estimator, self.inputs, training.shares).scores(training.rows[np.arange(1)])
        except ValueError as error:
            if np.bincount(classes).min() >= FEW_LABELS:
                raise InputError(f"the member {self.prefix[:-1]} cannot be fitted: {error}") from error
            estimator = None
        return EstimatorScores(estimator, self.inputs, training.shares)


def _variable(name: str, text: str) -> Variable:
    if ":" not in text:
        values = [_literal(part.strip()) for part in text.split(",")]
        numbers = all(type(value) in (int, float) for value in values)
        return Choice(name, sorted(set(values if numbers else map(str, values))))
    low, high = (_literal(part.strip()) for part in text.split(":", 1))
    if not (type(low) in (int, float) and type(high) in (int, float) and low <= high):
        raise InputError(f"{name}={text}: a range is two numbers, the lower one first")
    kind = Integer if type(low) is type(high) is int else Real
    return kind(name, low, high, log=0 < LOG_RANGE * low <= high)


def _literal(value: Any) -> Any:
    """Numbers, True, False and None as Python writes them; any other text stays text."""
    try:
        return ast.literal_eval(value) if isinstance(value, str) else value
    except (ValueError, SyntaxError):
        return value


def _is_plain(value: Any) -> bool:
    return type(value) in (int, float, str)
