"""A learner in this process, on a pool that holds no labels."""

import numpy as np

from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.records import LabelledRows, LearnerState
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Predictions

# Left alone, the published loss can prefer a setting that predicts badly, so accuracy is checked at a sound setting.
SOUND = {"auto": {}, "paper": {"k": "10", "sigma": "5", "mu": "0.1"}}


def blobs(sizes, columns=4, spread=8.0, seed=0):
    """Sorted by class."""
    rng, classes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centres = spread * np.eye(columns)[: len(sizes)] if len(sizes) <= columns else None
    centres = spread * rng.normal(size=(len(sizes), columns)) if centres is None else centres
    return (centres[classes] + rng.normal(size=(len(classes), columns))).astype(np.float32), classes


def first_of_each(classes, count):
    return np.concatenate([np.flatnonzero(classes == number)[:count] for number in np.unique(classes)])


class Rig:
    """Every batch and prediction that it returns has been checked to be well formed."""

    def __init__(self, path, features, truth, **settings):
        settings = Settings(**{"evaluations": 4} | settings)
        self.pool = import_pool([features], path, DataOptions(), Progress(quiet=True))
        self.features, self.truth = self.pool.features_at(np.arange(len(truth))), np.asarray(truth, np.int32)
        self.learner = Learner(Team(), self.pool, settings, Plugins(), Cache(None), Progress(quiet=True))
        self.rows, self.round, self.state = np.zeros(0, np.int64), 0, LearnerState()

    def fit(self, more_rows=(), batch=(1, 30), **options):
        rows = self.rows = np.concatenate([self.rows, np.array(more_rows, np.int64)])
        known = LabelledRows(rows, self.truth[rows], np.ones(len(rows), bool), self.truth.max() + 1)
        self.round += options.get("search", True)
        fit = self.learner.fit(known, self.round, self.state, batch, **options)
        assert all(np.isfinite(evaluation.loss) for evaluation in fit.evaluations)
        self.state = fit.state
        return fit

    def select(self, size, excluded=()):
        batch = self.learner.select(size, size, np.array(excluded, np.int64))
        assert len(batch.rows) == len(set(batch.rows)) == min(size, len(self.truth) - len(self.rows) - len(excluded))
        assert not set(batch.rows) & {*self.rows, *excluded}
        assert ((batch.confidence >= 0) & (batch.confidence <= 1.0001)).all()
        return batch.rows

    def campaign(self, rounds, size):
        self.fit(batch=(size, size))
        for _ in range(rounds):
            self.fit(self.select(size), (size, size))
            predictions = self.predictions()
        return predictions

    def predictions(self):
        blocks = [(block.classes, block.probability, block.unreached) for block in self.learner.predictions()]
        found = self._checked(Predictions(*map(np.concatenate, zip(*blocks, strict=True))))
        assert len(found.classes) == len(self.truth)
        assert np.array_equal(found.classes[self.rows], self.truth[self.rows])
        return found

    def predict(self, features):
        return self._checked(self.learner.model().predict(Inputs(np.asarray(features, np.float32))))

    def accuracy(self):
        return np.delete(self.predictions().classes == self.truth, self.rows).mean()

    def _checked(self, found):
        assert (found.probability >= 0).all()
        assert (found.probability.sum(axis=1) < 1.0001).all() and found.probability.sum(axis=1).all()
        assert set(found.classes) <= (set(self.truth[self.rows]) or {-1})
        return found
