"""A forest on the byte-coded columns."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import CODES, EncodedRows
from autodal_mpi.kernels.growing import grow_tree
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.kernels.trees import count_votes, sum_leaves
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.members.protocol import FOLDS, Member, MemberParams, TrainingSet
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.settings import CLASSES, NUMBERS
from autodal_mpi.storage.records import stored

MOST_TREES, FEWEST_TREES = 96, 32
TREE_WORK = 24_000  # trees times labels: each tree grows steadier and dearer with the labels
FULL_WEIGHT, LEAST_EFFORT = 0.35, 0.25  # with less weight in the blend, the noise of fewer trees matters as little
SPLITS = ((False, 2), (True, 2), (False, 1), (True, 2))  # whether cuts are random, and a factor on the columns tried
SPLIT_WORK = 4800  # labels times columns tried at a split: trying many matters most while labels are few


@stored("votes")
@dataclass(frozen=True)
class Votes:
    nodes: np.ndarray  # as `count_votes` reads them
    roots: np.ndarray
    shares: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        votes = aligned_zeros(len(self.shares), rows.codes.shape[1], dtype=np.uint8)
        count_votes(self.nodes, self.roots, rows.codes, votes)
        return votes[:, : len(rows)] / np.float32(len(self.roots)) - self.shares[:, None]


@stored("leaf means")
@dataclass(frozen=True)
class LeafMeans:
    nodes: np.ndarray
    roots: np.ndarray
    offsets: np.ndarray  # of each label's value from their mean

    def scores(self, rows: EncodedRows) -> np.ndarray:
        sums = np.zeros(rows.codes.shape[1], np.float32)
        sum_leaves(self.nodes, self.roots, self.offsets, rows.codes, sums)
        return sums[None, : len(rows)] / np.float32(len(self.roots))


def scorer_of(trees: list[np.ndarray], training: TrainingSet) -> Votes | LeafMeans:
    nodes, roots = np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])])
    if training.values is not None:
        return LeafMeans(nodes, roots, (training.values - training.shares).astype(np.float32))
    leaves = nodes[:, 2] == 0
    nodes[leaves, 0] = training.classes[nodes[leaves, 0]]
    return Votes(nodes, roots, training.shares)


class Forest(Member):
    """Each tree leaves out one fold of the labels, which gives held-out votes with no further trees."""

    inputs = CODES
    tasks = (CLASSES, NUMBERS)
    most_labels = 16384
    prior = 2.0  # the best single model on most tables

    def fit(self, training: TrainingSet, params: MemberParams) -> Votes | LeafMeans:
        effort = min(max((params.get("weight_forest", 1) / FULL_WEIGHT) ** 1.5, LEAST_EFFORT), 1)
        return scorer_of([tree for trees in self._by_fold(training, effort) for tree in trees], training)

    def held_out(self, training: TrainingSet, params: MemberParams) -> np.ndarray:
        votes = np.empty_like(training.targets)
        for (_, out), trees in zip(training.splits(), self._by_fold(training), strict=True):
            votes[out] = scorer_of(trees, training).scores(training.rows[out]).T + training.shares
        return votes - others_mean(training.targets)

    def _by_fold(self, training: TrainingSet, effort: float = 1) -> list[list[np.ndarray]]:
        count = round(effort * min(max(TREE_WORK // len(training), FEWEST_TREES), MOST_TREES) / FOLDS)
        return thread_map(lambda split: grow_trees(training, split[0], count)[0], training.splits())


def grow_trees(training: TrainingSet, positions: np.ndarray, count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Trees on the labels at `positions`, and how much each column mattered to them."""
    codes, classes = training.rows.codes, training.classes.astype(np.int32)
    tried = min(round(len(codes) ** 0.8), max(min(SPLIT_WORK // len(training), 24), 8))
    seeds = np.random.default_rng([training.seed, len(training), positions.sum()]).integers(2**62, size=count)
    values = np.ones(len(training)) if training.values is None else training.values
    importances, trees = np.zeros(len(codes)), []
    for number, seed in enumerate(seeds.tolist()):
        random_cuts, breadth = SPLITS[number % len(SPLITS)]
        # A mean of trees is a staircase, which random cuts make the smoothest.
        random_cuts |= training.values is not None
        trees.append(
            grow_tree(codes, classes, values, positions.copy(), tried * breadth, random_cuts, seed, importances)
        )
    return trees, importances
