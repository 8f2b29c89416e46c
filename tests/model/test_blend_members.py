"""The members and their blend, against scikit-learn and refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, nnls
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge, linear_model
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from autodal_mpi.features.encoding import CODES, COLUMNS, Encoder
from autodal_mpi.features.extraction import Extractor
from autodal_mpi.kernels.growing import grow_tree
from autodal_mpi.model import blend
from autodal_mpi.model.blend import blend_weights, fit_sharpness
from autodal_mpi.model.evidence import WIDTH, evidence
from autodal_mpi.model.labels import capped, others_mean, stratified_folds
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members import focused, logistic
from autodal_mpi.model.members.catalogue import MEMBERS
from autodal_mpi.model.members.discriminant import Parting
from autodal_mpi.model.members.forest import grow_trees, scorer_of
from autodal_mpi.model.members.protocol import NUMBER, TrainingSet
from autodal_mpi.model.ridge import KernelRidge, kernel_held_out, kernel_matrix
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import from_arrays, to_arrays

FEATURES = np.random.default_rng(0).normal(size=(1100, 9)).astype(np.float32)
CLASSES = FEATURES[:61, :3].argmax(axis=1)
TARGETS = np.eye(3)[CLASSES]


def training_on(features, classes):
    """The first rows have the labels, and the others are the unlabelled ones."""
    encoder, count = Encoder.of(Extractor(), features, "standard", False, 32), len(classes)
    seen, others = (encoder.encode(Inputs(part), (CODES, COLUMNS)) for part in (features[:count], features[count:]))
    types = np.full(features.shape[1], NUMBER)
    return TrainingSet(seen, classes, classes.max() + 1, np.ones((count, 1)), np.arange(count) % 4, others, types, 0)


@pytest.fixture(scope="module")
def training():
    return training_on(FEATURES, CLASSES)


def kernel(a, b, width=2.5):
    return 1 / (1 + cdist(a, b, "sqeuclidean") / width) ** 4


def kernel_refit(points, targets, others):
    model = kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    return model.fit(kernel(points, points), targets - targets.mean(axis=0)).predict(kernel(others, points))


def linear_refit(points, targets, others):
    return linear_model.Ridge(alpha=0.1).fit(points.astype(float), targets).predict(others) - targets.mean(axis=0)


def each_left_out(refit, points):
    return [refit(np.delete(points, i, 0), np.delete(TARGETS, i, 0), points[[i]])[0] for i in range(len(points))]


@pytest.mark.parametrize("kind", ["focus", "parting"])
def test_kernel_ridge(training, kind):
    seen, others = training.rows, training.unlabelled
    metric = focused.Focus(np.arange(9), np.float32(np.arange(9) / 800))
    metric = Parting.of(seen.points(), TARGETS) if kind == "parting" else metric
    points = metric.points(seen)
    expected = kernel_refit(points, TARGETS, metric.points(others))
    assert_allclose(KernelRidge.of(metric, seen, TARGETS, 2.5, 0.1).scores(others).T, expected, atol=1e-4)
    held_out = kernel_held_out(kernel_matrix(points, 2.5), TARGETS, 0.1)
    assert_allclose(held_out, each_left_out(kernel_refit, points), atol=1e-4)


@pytest.mark.parametrize("components", [2, 32])
def test_linear_ridge(training, components):
    member, params = MEMBERS.get("linear")(), {"components": components, "penalty": 0.1}
    points, others = training.rows.points(components), training.unlabelled
    expected = linear_refit(points, TARGETS, others.points(components))
    assert_allclose(member.fit(training, params).scores(others).T, expected, atol=1e-4)
    assert_allclose(member.held_out(training, params), each_left_out(linear_refit, points), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("numbers", [False, True])
def test_each_split_gains_as_much_as_scikit_learns_best(seed, numbers):
    rng = np.random.default_rng(seed)
    codes, classes = rng.integers(256, size=(5, 120), dtype=np.uint8), rng.integers(4, size=120, dtype=np.int32)
    outputs, values = (0 * classes, rng.normal(size=120)) if numbers else (classes, np.ones(120))
    nodes = grow_tree(codes, outputs, values, np.arange(120), 5, False, seed, np.zeros(5))
    y, stump = (values, DecisionTreeRegressor) if numbers else (classes, DecisionTreeClassifier)
    targets, waiting = np.eye(4)[outputs] * values[:, None], [(0, np.arange(120))]

    def impurity(*parts):
        return sum(targets[part].var(axis=0).sum() * len(part) for part in parts)

    while waiting:
        node, rows = waiting.pop()
        column, cut, right = nodes[node]
        if not right:
            assert column in rows and impurity(rows) < 1e-9
            continue
        left, theirs = (
            codes[column, rows] <= cut,
            stump(max_depth=1).fit(codes.T[rows], y[rows]).apply(codes.T[rows]) == 1,
        )
        assert impurity(rows[left], rows[~left]) == pytest.approx(impurity(rows[theirs], rows[~theirs]), abs=1e-9)
        waiting += [(node + 1, rows[left]), (node + right, rows[~left])]


def test_votes_are_those_of_walking_the_trees(training):
    trees, others = grow_trees(training, np.arange(61), 8)[0], training.unlabelled

    def walk(nodes, codes, node=0):
        column, cut, right = nodes[node]
        return walk(nodes, codes, node + (1 if codes[column] <= cut else right)) if right else TARGETS[column]

    expected = [np.mean([walk(tree, codes) for tree in trees], axis=0) for codes in others.codes.T[: len(others)]]
    assert_allclose(scorer_of(trees, training).scores(others).T + training.shares, expected, atol=1e-6)


def test_the_gradient_of_the_evidence(training):
    points, y = training.rows.points(4).astype(float), TARGETS[:, :1] - TARGETS[:, 0].mean()

    def reference(logarithms):
        scaled = points * np.exp(logarithms[:4])
        covariance = kernel(scaled, scaled, WIDTH) + 1 + 0.2 * np.exp(logarithms[4]) * np.eye(61)
        return -61 / 2 * np.log(y[:, 0] @ np.linalg.solve(covariance, y[:, 0])) - np.linalg.slogdet(covariance)[1] / 2

    value, gradient = evidence(points, y, 0.2)
    assert value == pytest.approx(reference(np.zeros(5)))
    assert_allclose(gradient, approx_fprime(np.zeros(5), reference, 1e-6), atol=1e-3)


@pytest.mark.parametrize("columns", [5, 90])
def test_logistic_regression(columns):
    design = np.random.default_rng(0).normal(size=(61, columns)).astype(np.float32) / np.float32(columns**0.5)
    peer = linear_model.LogisticRegression(C=1 / 0.06, fit_intercept=False, tol=1e-8).fit(design, CLASSES)
    assert_allclose(
        softmax((design @ logistic._minimise(design, TARGETS, 0.06)).T).T, peer.predict_proba(design), atol=0.01
    )


def test_gaussian_classes_learn_their_radii_from_unlabelled_rows():
    rng, classes = np.random.default_rng(0), np.arange(1500) % 2
    features = (rng.normal(size=(1500, 20)) * (1 + classes[:, None])).astype(np.float32)
    training, member = training_on(features, classes[:8]), MEMBERS.get("gaussian")()
    scores = member.fit(training, {"on": "columns"}).scores(training.unlabelled)
    assert np.mean(scores.argmax(axis=0) == classes[8:]) > 0.97


@pytest.mark.parametrize("classes", [CLASSES, CLASSES % 2])
def test_the_stored_layers_are_scikit_learns_network(classes, monkeypatch):
    training, fitted, fit = training_on(FEATURES, classes), [], MLPClassifier.fit
    monkeypatch.setattr(MLPClassifier, "fit", lambda *arguments: fitted.append(fit(*arguments)))
    scores = MEMBERS.get("neural")().fit(training, {"depth": 2, "units": 8}).scores(training.unlabelled)
    assert_allclose(scores.T + training.shares, fitted[0].predict_proba(training.unlabelled.points()), atol=1e-5)


@pytest.mark.parametrize("name", sorted(MEMBERS.built_in.keys() - {"process"}))
def test_every_member_learns_and_can_be_stored(training, name):
    member = MEMBERS.get(name)()
    scorer = member.fit(training, {**member.usual, **member.tune(training, member.usual)[0]})
    scores = scorer.scores(training.unlabelled)
    assert np.mean((scores.T + training.shares).argmax(axis=1) == FEATURES[61:, :3].argmax(axis=1)) > 0.55
    assert np.array_equal(from_arrays(to_arrays(scorer)).scores(training.unlabelled), scores)


@pytest.mark.parametrize("name", sorted(MEMBERS.built_in.keys() - {"process"}))
def test_no_member_predicts_random_labels_that_were_held_out(name):
    member, training = MEMBERS.get(name)(), training_on(FEATURES, np.random.default_rng(1).integers(2, size=240))
    probability = member.tune(training, member.usual)[1] + others_mean(training.targets)
    assert np.mean(probability.argmax(axis=1) == training.classes) < 0.61


@pytest.mark.parametrize("seed", range(5))
def test_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    columns, wanted = rng.normal(size=(40, 6)) + rng.normal(size=(40, 1)), rng.normal(size=40)
    assert_allclose(blend._non_negative(columns.T @ columns, columns.T @ wanted), nnls(columns, wanted)[0], atol=1e-9)


def test_the_blend_finds_the_member_that_knows():
    rng = np.random.default_rng(0)
    targets = np.eye(2)[rng.integers(2, size=1000)]
    good = targets - 0.5 + rng.normal(0, 0.1, targets.shape)
    held_out = {"spreading": rng.normal(0, 0.5, targets.shape), "linear": good, "forest": -good}
    weights = blend_weights(held_out, dict.fromkeys(held_out, 1), targets, np.ones((1000, 1)))
    assert weights["linear"] > 0.8
    assert 0 <= min(weights.values()) <= max(weights["spreading"], weights["forest"]) < 0.1


@pytest.mark.parametrize("sharpness", [4, 12])
def test_the_sharpness_that_made_the_labels_is_found(sharpness):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 0.15, (5000, 3))
    targets = rng.multinomial(1, softmax(sharpness * scores.T).T)
    assert fit_sharpness(scores, targets) == pytest.approx(sharpness, rel=0.15)


def test_a_capped_sample_keeps_rare_classes_whole():
    classes = np.random.default_rng(0).permutation(np.repeat(np.arange(5), [9000, 3000, 20, 3, 1]))
    kept = capped(classes, 500, seed=1)
    assert len(np.unique(kept)) == 500
    assert np.bincount(classes[kept])[2:].tolist() == [20, 3, 1]
    assert np.array_equal(kept, capped(classes, 500, seed=1))


def test_folds_share_out_each_class():
    folds = stratified_folds(CLASSES, 4, np.random.default_rng(0))
    assert all(np.ptp(np.bincount(folds[number == CLASSES], minlength=4)) <= 1 for number in range(3))
