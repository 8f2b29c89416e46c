"""Small groups of rows that lie far from every label. A rare class hides there, where no model feels any doubt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.components import unit_rows
from autodal_mpi.features.scaling import Scaling
from autodal_mpi.model.neighbours import find_neighbours, nearest_in
from autodal_mpi.storage.records import stored

LANDMARKS = 32
SUSPECTS, OFFERED = 256, 32  # of each shard
COMPANIONS = 3  # a row with fewer near it is a lone outlier, and its label would teach nothing
REMOTE = 2.5  # in squared distance from the labels, times that of a typical row
CHUNK_VALUES = 1 << 18


@stored("remote rows")
@dataclass(frozen=True)
class RemoteRows:
    places: np.ndarray
    points: np.ndarray
    spacing: np.ndarray  # the squared distance to a row's companions


class Standardised:
    """The measured columns in standard deviations. The usual scaling draws in the very tails that matter here."""

    def __init__(self, sample: np.ndarray, cosine: bool) -> None:
        self._oriented = unit_rows if cosine else np.asarray
        sample = self._oriented(sample)
        low, high = sample.min(axis=0), sample.max(axis=0)
        self.columns = np.flatnonzero(((low < sample) & (sample < high)).any(axis=0))
        self._scaling = Scaling.of("standard", sample[:, self.columns]) if len(self.columns) else None

    def __call__(self, dense: np.ndarray) -> np.ndarray:
        assert self._scaling
        return np.ascontiguousarray(self._scaling(self._oriented(dense)[:, self.columns]))


def remote_rows(read: Callable[[int, int], np.ndarray], rows: int, landmarks: np.ndarray) -> RemoteRows:
    """Of the points that `read(start, stop)` gives, those that are far from most rows but not from each other."""
    places, points, gaps = np.zeros(0, int), landmarks[:0], np.zeros(0, np.float32)
    step = max(CHUNK_VALUES // landmarks.shape[1], 4 * SUSPECTS)
    for start in range(0, rows, step):
        chunk = read(start, min(start + step, rows))
        # One landmark may itself belong to the group.
        gaps = np.append(gaps, nearest_in(landmarks, chunk, min(2, len(landmarks)))[1][:, -1])
        kept = np.argsort(-gaps, kind="stable")[:SUSPECTS]
        places = np.append(places, start + np.arange(len(chunk)))[kept]
        points, gaps = np.concatenate([points, chunk])[kept], gaps[kept]
    spacing = find_neighbours(points, COMPANIONS).distances[:, -1]
    best = np.argsort(2 * spacing - gaps, kind="stable")[:OFFERED]
    return RemoteRows(places[best], points[best], spacing[best])


def pick_remote(offered: RemoteRows, labelled: np.ndarray, landmarks: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` rows, each of another remote group."""
    typical = np.median(nearest_in(labelled, landmarks, min(2, len(labelled)))[1][:, -1])
    gaps, picks = nearest_in(labelled, offered.points, 1)[1][:, 0], []
    for _ in range(count * bool(len(gaps))):
        best = int(np.argmax(gaps - offered.spacing))
        if not gaps[best] - offered.spacing[best] > max(REMOTE * typical, offered.spacing[best]):
            break
        picks.append(best)
        gaps = np.minimum(gaps, np.square(offered.points - offered.points[best]).sum(axis=1))
    return offered.places[picks]
