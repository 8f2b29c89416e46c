"""The genetic operators, on points of the unit cube."""

import numpy as np

from autodal_mpi.search.space import Space

MUTATION = 0.5  # the chance that a number moves by about one step
FRESH_NUMBER, FRESH_CATEGORY = 0.1, 0.25  # the chances of being drawn anew


def tournament(population: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The better of two, `count` times, from a population in order of loss."""
    return population[(rng.random((2, count)).min(axis=0) * len(population)).astype(int)]


def breed(
    space: Space, mothers: np.ndarray, fathers: np.ndarray, step: float | np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Half of a child's genes are its mother's. The other numbers lie on the line through both parents."""
    ordered = space.ordered
    crossed, mutated, fresh, drawn = rng.random((4, *fathers.shape))
    blend = mothers + (fathers - mothers) * rng.uniform(-0.5, 1.25, (len(fathers), 1))
    children = np.where(crossed < 0.5, mothers, np.where(ordered, blend, fathers))
    children += (mutated < MUTATION) * ordered * step * rng.standard_normal(fathers.shape)
    return np.where(fresh < np.where(ordered, FRESH_NUMBER, FRESH_CATEGORY), drawn, children).clip(0, 1)
