import math

import numpy as np
import pytest

from autodal_mpi.search.catalogue import search_named
from autodal_mpi.search.published import PublishedGaGss
from autodal_mpi.search.run import minimise
from autodal_mpi.search.space import Choice, Integer, Real, Space


def branin(x, y):
    return (
        (y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6) ** 2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10
    )


def camel(x, y):
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2


def rosenbrock(x, y):
    return 100 * (y - x**2) ** 2 + (1 - x) ** 2


def rastrigin(**point):
    return sum(value**2 + 10 - 10 * math.cos(2 * math.pi * value) for value in point.values())


def gear_train(a, b, c, d):
    return (1 / 6.931 - a * b / (c * d)) ** 2


def mixed(rate, count, kind, shift):
    return math.log10(rate / 0.02) ** 2 + abs(count - 37) / 10 + "cab".index(kind) + (shift - count / 100) ** 2


MIXED = [Real("rate", 1e-5, 10, log=True), Integer("count", 1, 100), Choice("kind", list("abc")), Real("shift", -1, 1)]


def best(function, variables, **options):
    trials = minimise(
        search_named("ga-gss"), Space(variables), lambda generation: [function(**p) for p in generation], **options
    )
    return min(loss for _, loss in trials)


@pytest.mark.parametrize(
    ("function", "variables", "optimum", "tolerance", "evaluations"),
    [
        (branin, [Real("x", -5, 10), Real("y", 0, 15)], 0.397887, 1e-3, 200),
        (camel, [Real("x", -3, 3), Real("y", -2, 2)], -1.031628, 1e-3, 200),
        (rosenbrock, [Real("x", -2, 2), Real("y", -1, 3)], 0, 0.1, 500),
        (rastrigin, [Real("x", -4, 5.12), Integer("m", -3, 5), Integer("n", -5, 4)], 0, 1e-3, 500),
        (gear_train, [Integer(name, 12, 60) for name in "abcd"], 2.7e-12, 1e-6, 500),
        (mixed, MIXED, 0, 1e-3, 300),
    ],
)
def test_known_optima_are_found(function, variables, optimum, tolerance, evaluations):
    gaps = [best(function, variables, seed=seed, evaluations=evaluations) - optimum for seed in range(5)]
    assert min(gaps) > -1e-6 and np.median(gaps) < tolerance


def test_the_unit_of_the_loss_does_not_matter():
    def settings(unit):
        trials = minimise(
            search_named("ga-gss"), Space(MIXED), lambda g: [unit * mixed(**p) for p in g], seed=0, evaluations=80
        )
        return [params for params, _ in trials]

    assert settings(2.0**-30) == settings(1) == settings(2.0**30)


def published_generations(slope):
    generations = []

    def evaluate(generation):
        generations.append([(params["k"], params["sigma"]) for params in generation])
        return [slope * (abs(params["k"] - 50) + abs(params["sigma"] - 505)) for params in generation]

    space = Space([Integer("k", 1, 100, step=2), Real("sigma", 0.001, 10000, step=5)])
    minimise(PublishedGaGss, space, evaluate, seed=0, evaluations=60, starts=[{"k": 50, "sigma": 500}])
    return generations


def test_the_published_search_polls_in_natural_units_from_a_population_of_ten():
    generations = published_generations(1)
    assert len(generations[0] + generations[1]) == 10
    assert {(48, 500), (52, 500), (50, 495), (50, 505)} <= set(generations[2])


def test_a_published_move_needs_a_decrease_of_the_step_squared():
    moved, halved = set(published_generations(5.1)[3]), set(published_generations(4.9)[3])
    assert {(48, 505), (52, 505), (50, 510)} <= moved
    assert {(49, 500), (51, 500), (50, 497.5), (50, 502.5)} <= halved
