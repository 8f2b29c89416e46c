"""The peers' learning curves on one pool, from no labels, in batches of 10."""

import argparse
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from autodal_mpi.oracles.noise import noisy_answer
from benchmarks.campaign import UNKNOWN, Learner, with_labels
from benchmarks.peers import learners
from benchmarks.peers.learners import NEIGHBOURS
from benchmarks.results import stored
from benchmarks.saving import BATCH, BUDGET
from data.arrays import read_arrays

HERDED = 50


class RankingSVC(SVC):
    """Probabilities in the order of the decision values. Platt scaling is worse than chance on a few labels."""

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        values = self.decision_function(X)
        return softmax(values if values.ndim == 2 else np.column_stack([-values, values]), axis=1)


class Contest:
    """One pool, with the work that its peers and seeds share."""

    def __init__(self, pool: Path) -> None:
        self.features, labels = read_arrays(pool)
        self.classes, self.truth = np.unique(labels, return_inverse=True)
        one_unit = self.features.min() >= 0 and self.features.max() <= 1  # pixels and signals are best left alone
        self.standardised = scale(self.features.astype(float))
        self.metric_space = self.features if one_unit else self.standardised

    @cached_property
    def herded(self) -> np.ndarray:
        from skactiveml.pool import MaxHerding

        gamma = 1 / self.metric_space.var(axis=0).sum()
        herding = MaxHerding(normalize_samples=False, metric_dict={"gamma": gamma}, random_state=0)
        return herding.query(self.metric_space, np.full(len(self.truth), np.nan), batch_size=HERDED)

    @cached_property
    def graph(self) -> object:
        search = NearestNeighbors(n_neighbors=NEIGHBOURS + 1).fit(self.metric_space)
        distances, rows = search.kneighbors(self.metric_space)
        return learners.weights(rows, distances)

    def learner(self, name: str, seed: int) -> Learner:
        from graphlearning import ssl

        count = len(self.classes)
        return {
            "margin-forest": lambda: learners.forest(self.features, count, seed, jobs=1),
            "margin-svm": lambda: learners.Margin(self.metric_space, RankingSVC(C=10), count, seed),
            "margin-linear": lambda: learners.Margin(self.standardised, LogisticRegression(max_iter=500), count, seed),
            "laplace-margin": lambda: learners.Graph(ssl.laplace(self.graph), count),
        }[name]()

    def answer(self, row: int, seed: int, noise: float) -> int:
        names = self.classes.tolist()
        return names.index(noisy_answer(seed, row, names[self.truth[row]], names, noise))

    def curve(self, peer: str, seed: int, noise: float) -> list[float]:
        learner = self.learner(peer.removeprefix("herding-"), seed)
        drawn = np.random.default_rng(seed).choice(len(self.truth), BATCH, replace=False)
        opening = self.herded if peer.startswith("herding-") else drawn
        known = np.full(len(self.truth), UNKNOWN)
        errors = []
        for asked in range(0, BUDGET, BATCH):
            rows = opening[asked : asked + BATCH] if asked < len(opening) else learner.query(BATCH)
            known[rows] = [self.answer(row, seed, noise) for row in rows.tolist()]
            learner.fit(known)
            errors.append(float(np.mean(with_labels(learner.probability(), known).argmax(axis=1) != self.truth)))
        return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path)
    parser.add_argument("folder", type=Path, help="gets PEER-SEED.json; curves that are there are kept")
    parser.add_argument("--peers", nargs="+", required=True)
    parser.add_argument("--seeds", type=int, required=True)
    parser.add_argument("--noise", type=float, required=True)
    options = parser.parse_args()
    contest = Contest(options.pool)
    for peer in options.peers:
        for seed in range(options.seeds):
            curve = partial(contest.curve, peer, seed, options.noise)
            stored(options.folder / f"{peer}-{seed}.json", curve)


if __name__ == "__main__":
    main()
