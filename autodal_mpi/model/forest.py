"""A forest of scikit-learn's trees, fitted one by one so that ranks can share the work, and scored in Numba."""

import warnings
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import View
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.kernels.trees import count_votes
from autodal_mpi.model.labels import stratified_folds

TREES = 32
FOLDS = 4  # each tree leaves one out, which gives held-out votes and importances at no cost
SPLITS = (("best", 2), ("random", 2), ("best", 1), ("best", 1))  # and a factor on the features tried
SPLIT_WORK = 4800  # labels times features tried at a split: trying many matters most while labels are few


@dataclass(frozen=True)
class Tree:
    nodes: np.ndarray  # as `count_votes` reads them
    importances: np.ndarray


def tree_count(labels: int, balanced: bool) -> int:
    """Trees grow steadier and dearer with the labels. But a rare class wins by a few votes, which must be fine."""
    return TREES if labels <= 300 or balanced else TREES // 2


def forest_folds(classes: np.ndarray, seed: int) -> np.ndarray:
    return stratified_folds(classes, FOLDS, np.random.default_rng([seed, len(classes)]))


def grow_trees(view: View, classes: np.ndarray, numbers: range, seed: int) -> list[Tree]:
    """Tree i leaves out fold i % FOLDS."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    folds, features = forest_folds(classes, seed), len(view.codes)
    training = np.asfortranarray(view.codes[:, : len(view)].T, np.float32)
    # Early in a campaign, most classes do have a single label.
    warnings.filterwarnings("ignore", "The number of unique classes is greater", module="sklearn")
    tried = min(round(features**0.8), max(min(SPLIT_WORK // len(classes), 24), 8))
    trees = []
    for number in numbers:
        splitter, breadth = SPLITS[number // FOLDS % len(SPLITS)]
        model = DecisionTreeClassifier(
            splitter=splitter,
            max_features=min(tried * breadth, features),
            random_state=(seed * 1009 + len(classes) * TREES + number) % 2**32,
        )
        with config_context(skip_parameter_validation=True, assume_finite=True):
            model.fit(training, classes, sample_weight=(folds != number % FOLDS).astype(float), check_input=False)
        tree = model.tree_
        inner = tree.children_right >= 0
        columns = np.where(inner, tree.feature, tree.value[:, 0].argmax(axis=1))
        nodes = np.column_stack(
            [columns, tree.threshold * inner, (tree.children_right - np.arange(len(inner))) * inner]
        )
        trees.append(Tree(nodes.astype(np.int32), tree.compute_feature_importances()))
    return trees


class Forest:
    def __init__(self, trees: list[Tree], shares: np.ndarray) -> None:
        self._nodes = np.concatenate([tree.nodes for tree in trees])
        self._roots = np.cumsum([0] + [len(tree.nodes) for tree in trees[:-1]])
        self._shares = shares.astype(np.float32)[:, None]
        self.fold_importances = (
            np.stack([tree.importances for tree in trees]).reshape(len(trees) // FOLDS, FOLDS, -1).sum(0)
        )

    def scores(self, view: View) -> np.ndarray:
        return self._votes(view, self._roots) - self._shares

    def held_out_votes(self, view: View, folds: np.ndarray) -> np.ndarray:
        """For the training rows: the shares of the votes of the trees that did not see them."""
        votes = np.stack([self._votes(view, self._roots[fold::FOLDS].copy()) for fold in range(FOLDS)])
        return votes[folds, :, np.arange(len(folds))]

    def _votes(self, view: View, roots: np.ndarray) -> np.ndarray:
        votes = aligned_zeros(len(self._shares), view.codes.shape[1], dtype=np.uint8)
        count_votes(self._nodes, roots, view.codes, votes)
        return votes[:, : len(view)] / np.float32(len(roots))
