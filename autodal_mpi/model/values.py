"""Numeric outcomes: their scale, and an interval around each predicted value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.blend import SPREADING, Blend
from autodal_mpi.model.members.process import Posterior
from autodal_mpi.storage.records import stored
from autodal_mpi.storage.run import Estimates

NORMAL_90 = 1.645
FENCE = 12.0  # times the distance from the median within which nine answers in ten lie: no model survives more
MISTAKES = 0.02  # the share of answers that are wrong, before looking at any
PRIOR_ERRORS = 8  # so many held-out errors count as much as the process's own opinion of them


@stored("value scale")
@dataclass(frozen=True)
class ValueScale:
    """Models learn (value - middle) / unit, which float32 holds however far from zero the values lie."""

    middle: float
    unit: float
    fence: float  # in those units

    @staticmethod
    def of(values: np.ndarray) -> "ValueScale":
        middle = float(np.median(values)) if len(values) else 0.0
        distances = np.abs(values - middle)
        usual = float(np.quantile(distances, 0.9, method="lower")) if len(values) >= 10 else 0.0
        reach = FENCE * usual or float(distances.max(initial=0))
        # The unit keeps most scores within the ±1 of a class's.
        unit = 4 * float(np.sqrt(np.square(np.minimum(distances, reach) / reach).mean())) * reach if reach else 1.0
        return ValueScale(middle, unit, reach / unit)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.middle) / self.unit, -self.fence, self.fence)

    def undone(self, scaled: np.ndarray) -> np.ndarray:
        return self.middle + self.unit * scaled.astype(float)


@stored("value blend")
@dataclass(frozen=True)
class ValueBlend(Blend):
    """The weighted sum is the value itself."""

    @property
    def smoothing(self) -> float:
        return 0.0

    @property
    def needs_graph(self) -> bool:
        return bool(self.weights[SPREADING])

    @classmethod
    def linked(cls, total: np.ndarray) -> np.ndarray:
        return total

    def sharpened(self, smoothed: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(smoothed)


@stored("intervals")
@dataclass(frozen=True)
class Intervals:
    """The process says where the doubt is greater, and the held-out errors how great it is."""

    scale: ValueScale
    posterior: Posterior | None  # None while the answers are too few to fit
    below: float  # the interval's ends, in the process's deviations
    above: float
    level: float | None

    record = Estimates

    @staticmethod
    def ends(surprises: np.ndarray) -> tuple[float, float]:
        """From held-out errors, each divided by its deviation."""
        width, trust = float(np.quantile(np.abs(surprises), 0.9)), len(surprises) / (len(surprises) + PRIOR_ERRORS)
        low, high = np.quantile(surprises, [0.05, 0.95]) * trust**4 + np.array([-width, width]) * (1 - trust**4)
        usual = (1 - trust) * 2 * NORMAL_90  # a process of few answers is too sure of itself
        return trust * max(-low, 0.2 * width) + usual, trust * max(high, 0.2 * width) + usual

    def finish(self, rows: EncodedRows, outputs: np.ndarray, unreached: np.ndarray, class_count: int) -> Estimates:
        scaled = outputs[0]
        deviations = self.posterior.deviations(rows, scaled) if self.posterior else np.full(len(scaled), np.nan)
        value, unit = self.scale.undone(scaled), self.scale.unit * deviations
        deviation, above = unit * (self.below + self.above) / (2 * NORMAL_90), None
        if self.level is not None:
            above = ndtr(
                (value - self.level) * NORMAL_90 / (unit * np.where(value > self.level, self.below, self.above))
            )
        return Estimates(value, deviation, value - self.below * unit, value + self.above * unit, above)


def chances_wrong(errors: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """A right answer's held-out error follows Student's t with 4 degrees; a wrong one's is as wide as the outcomes."""
    deviations = deviations * (np.median(np.abs(errors) / deviations) / 0.74 + 1e-12)
    right = 0.375 * (1 + np.square(errors / deviations) / 4) ** -2.5 / deviations
    reach = 0.35 + 2 * deviations
    wrong = 1 / (np.pi * reach * (1 + np.square(errors / reach)))
    return MISTAKES * wrong / (MISTAKES * wrong + (1 - MISTAKES) * right)
