"""Labels as the models see them: centred targets, folds, and capped samples."""

import numpy as np

PROTECTED = 2048  # half as many places go to rare classes; being fixed, it makes a larger sample hold a smaller one


def one_hot(classes: np.ndarray, count: int) -> np.ndarray:
    targets = np.zeros((len(classes), count), np.float32)
    targets[np.arange(len(classes)), classes] = 1
    return targets


def centred(targets: np.ndarray) -> np.ndarray:
    return targets - targets.mean(axis=0)


def others_mean(targets: np.ndarray) -> np.ndarray:
    """The class shares among all labels but each one. A held-out score is an offset from these."""
    return (targets.sum(axis=0) - targets) / max(len(targets) - 1, 1)


def stratified_folds(classes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    folds = np.empty(len(classes), np.int32)
    folds[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % count
    return folds


def grouped_folds(groups: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """Whole groups, the largest first, each to the fold that has least of its classes so far."""
    _, group_of = np.unique(groups, return_inverse=True)
    members = np.split(classes[np.argsort(group_of, kind="stable")], np.cumsum(np.bincount(group_of))[:-1])
    worth = 1 / np.maximum(np.bincount(classes), 1)
    held, folds = np.zeros((count, len(worth))), np.empty(len(members), np.int32)
    for group in np.argsort([-worth[each].sum() for each in members], kind="stable"):
        folds[group] = (held[:, members[group]].mean(axis=1) + 1e-3 * held.sum(axis=1)).argmin()
        np.add.at(held[folds[group]], members[group], worth[members[group]])
    return folds[group_of]


def capped(classes: np.ndarray, cap: int, seed: int) -> np.ndarray:
    """Positions of at most `cap` labels, in order: a random sample, in which rare classes are kept whole."""
    if len(classes) <= cap:
        return np.arange(len(classes))
    order = np.random.default_rng(seed).permutation(len(classes))
    counts = np.bincount(classes)
    by_class = order[np.argsort(classes[order], kind="stable")]
    place_in_class = np.empty(len(classes), np.int64)
    place_in_class[by_class] = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    protected = place_in_class[order] < max(min(cap, PROTECTED) // (2 * int(np.count_nonzero(counts))), 1)
    return np.sort(order[np.argsort(~protected, kind="stable")[:cap]])
