"""The members and their blend, against scikit-learn and refits."""

import numpy as np
import pytest
from autodal_mpi.model.forest import FOLDS, TREES, Forest, forest_folds, grow_trees
from autodal_mpi.model.metrics import Discriminant, Focus
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge, linear_model
from sklearn.tree import DecisionTreeClassifier

from autodal_mpi.features.encoding import Encoder, Representation
from autodal_mpi.model.blend import blend_weights, fit_sharpness, softmax
from autodal_mpi.model.labels import capped, stratified_folds
from autodal_mpi.model.ridge import KernelRidge, LinearRidge, kernel_held_out, kernel_matrix

FEATURES = np.random.default_rng(0).normal(size=(1100, 9)).astype(np.float32)
CLASSES = FEATURES[:61, :3].argmax(axis=1)
TARGETS = np.eye(3)[CLASSES]


@pytest.fixture(scope="module")
def views():
    encoder = Encoder(FEATURES, Representation("standard", "euclidean", 32))
    return encoder.view_of(FEATURES[:61]), encoder.view_of(FEATURES[61:])


def kernel(a, b):
    return 1 / (1 + cdist(a, b, "sqeuclidean") / 2.5) ** 4


def kernel_refit(points, targets, others):
    model = kernel_ridge.KernelRidge(alpha=0.1, kernel="precomputed")
    return model.fit(kernel(points, points), targets - targets.mean(axis=0)).predict(kernel(others, points))


def linear_refit(points, targets, others):
    return linear_model.Ridge(alpha=0.1).fit(points.astype(float), targets).predict(others) - targets.mean(axis=0)


def each_left_out(refit, points):
    return [refit(np.delete(points, i, 0), np.delete(TARGETS, i, 0), points[[i]])[0] for i in range(len(points))]


@pytest.mark.parametrize("kind", [Focus, Discriminant])
def test_kernel_ridge(views, kind):
    seen, others = views
    inputs = Focus.of(np.arange(9.0), np.full(9, 50.0)) if kind is Focus else Discriminant.of(seen.points(), TARGETS)
    points = inputs.points(seen)
    expected = kernel_refit(points, TARGETS, inputs.points(others))
    assert_allclose(KernelRidge(inputs, seen, TARGETS, 2.5, 0.1).scores(others).T, expected, atol=1e-4)
    held_out = kernel_held_out(kernel_matrix(points, 2.5), TARGETS, 0.1)
    assert_allclose(held_out, each_left_out(kernel_refit, points), atol=1e-4)


@pytest.mark.parametrize("components", [2, 32])
def test_linear_ridge(views, components):
    seen, others = views
    model, points = LinearRidge(components, seen, TARGETS, 0.1), seen.points(components)
    assert_allclose(model.scores(others).T, linear_refit(points, TARGETS, others.points(components)), atol=1e-4)
    assert_allclose(model.held_out, each_left_out(linear_refit, points), atol=1e-4)


def test_forest_votes_are_those_of_scikit_learns_trees(views, monkeypatch):
    seen, others = views
    models, fit = [], DecisionTreeClassifier.fit

    def remember(model, features, classes, sample_weight, **options):
        models.append((fit(model, features, classes, sample_weight, **options), sample_weight == 0))

    monkeypatch.setattr(DecisionTreeClassifier, "fit", remember)
    forest = Forest(grow_trees(seen, CLASSES, range(TREES), seed=3), TARGETS.mean(axis=0))

    def votes(view):
        return np.array([np.eye(3)[model.predict(view.codes[:, : len(view)].T)] for model, _ in models])

    assert_allclose(forest.scores(others).T, votes(others).mean(axis=0) - TARGETS.mean(axis=0), atol=1e-6)
    unseen = np.array([out for _, out in models])
    assert (unseen.sum(axis=0) == TREES // FOLDS).all()
    expected = (votes(seen) * unseen[:, :, None]).sum(axis=0) / (TREES // FOLDS)
    assert_allclose(forest.held_out_votes(seen, forest_folds(CLASSES, 3)), expected, atol=1e-6)


def test_the_blend_finds_the_member_that_knows():
    rng = np.random.default_rng(0)
    targets = np.eye(2)[rng.integers(2, size=1000)]
    good = targets - 0.5 + rng.normal(0, 0.1, targets.shape)
    held_out = {"spreading": rng.normal(0, 0.5, targets.shape), "linear": good, "forest": -good}
    weights = blend_weights(held_out, targets, np.ones((1000, 1)))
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
