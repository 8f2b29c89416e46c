"""Column scalings fitted on a sample. Each is a rising piecewise-linear function, so one kernel applies them all."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.ramps import apply_ramps
from autodal_mpi.kernels.simd import WIDE, aligned_zeros
from autodal_mpi.storage.records import stored

SCALINGS = ("mixed", "none", "standard", "minmax", "rank")
QUANTILES = 12
TAIL = np.array([0.01, 0.03, 0.97, 0.99])
FARTHEST = 1e6  # in ranges of the sample: a wilder outlier could overflow a squared distance


@stored("scaling")
@dataclass(frozen=True)
class Scaling:
    """`mixed` is the mean of `minmax` and `rank`: it spreads out a skewed column, yet keeps outliers apart."""

    columns: int
    ramps: np.ndarray  # as `apply_ramps` reads them

    @staticmethod
    def of(name: str, sample: np.ndarray) -> "Scaling":
        low = sample.min(axis=0).astype(float)
        span = sample.max(axis=0) - low
        if name == "none":
            span = np.full(len(span), span.max(initial=0))
        # A column that is constant in the sample may still vary in the pool; take its size as its unit.
        span = np.where(span > 1e-30, span, np.maximum(np.abs(low), 1))
        slope = 1 / span
        if name == "standard":
            deviation = sample.std(axis=0, dtype=float)
            slope = 1 / np.where(deviation > 1e-30, deviation, span)
        reach = np.minimum(FARTHEST * span, 1e38)
        ramps = np.stack([low, -reach, reach, slope])[None]
        if name == "rank":
            ramps = _rank_ramps(sample)
        elif name == "mixed":
            ramps = np.concatenate([ramps, _rank_ramps(sample)])
            ramps[:, 3] /= 2
        lanes = len(WIDE)
        ramps = np.pad(ramps, [(0, 0), (0, 0), (0, -len(low) % lanes)]).reshape(len(ramps), 4, -1, lanes)
        grouped = aligned_zeros(ramps.shape[2], len(ramps), 4, lanes)
        grouped[:] = ramps.transpose(2, 0, 1, 3)
        return Scaling(len(low), grouped)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The sample's smallest value becomes 0; under mixed, minmax and rank its largest becomes at most 1."""
        values = aligned_zeros(len(features), len(self.ramps) * len(WIDE))
        values[:, : self.columns] = features
        apply_ramps(values, self.ramps)
        return values[:, : self.columns]


def _rank_ramps(sample: np.ndarray) -> np.ndarray:
    """Lines through the mid-ranks of some quantiles, so that tied values share one rank."""
    ordered, rows = np.sort(np.ascontiguousarray(sample.T), axis=1).astype(float), len(sample)
    places = np.rint(np.sort(np.r_[np.linspace(0, 1, QUANTILES + 1), TAIL]) * (rows - 1)).astype(int)
    knots = ordered[:, places]
    pairs = zip(ordered, knots, strict=True)
    ranks = np.array(
        [(column.searchsorted(at) + column.searchsorted(at, "right")) / (2 * rows) for column, at in pairs]
    )
    gaps = np.diff(knots)
    slopes = np.diff(ranks) / np.maximum(gaps, 1e-30)
    return np.stack([knots[:, :-1], np.zeros_like(gaps), np.minimum(gaps, 1e38), slopes]).transpose(2, 0, 1)
