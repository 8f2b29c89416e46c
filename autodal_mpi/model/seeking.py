"""The model of a run that seeks one class: a seeker and the blend share the say on that class's probability."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.blend import Blend
from autodal_mpi.model.seeker import Seeker
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.storage.records import stored


@stored("seeking blend")
@dataclass(frozen=True)
class SeekingBlend(Blend):
    sought: int
    seeker: Seeker
    say: float  # the seeker's share of the log odds

    def total(self, spreading: np.ndarray, rows: EncodedRows) -> np.ndarray:
        total = super().total(spreading, rows)
        others = logsumexp(np.delete(total, self.sought, axis=0), axis=0)
        total[self.sought] += self.say * (others + self.seeker.log_odds(rows) - total[self.sought])
        return total


@stored("unseen others")
@dataclass(frozen=True)
class UnseenOthers(UnseenClasses):
    """Leaves the probability of the class sought alone, so that it ranks rows as the queries do."""

    sought: int

    def discount(self, rows: EncodedRows, probability: np.ndarray) -> np.ndarray:
        known = probability.copy()
        super().discount(rows, probability)
        np.minimum(probability, known, out=probability)
        probability[self.sought] = known[self.sought]
        return probability
