"""Standard test functions, each on random rows of its usual box. A pool's columns run from 0 to 1."""

from collections.abc import Callable

import numpy as np

ROWS, BEST_ROWS = 20_000, 20  # that is 0.1%
MOST_CALLS = 100

HARTMANN_DEPTHS = np.array([1, 1.2, 3, 3.2])
HARTMANN = {
    3: (
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    ),
    6: (
        [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    ),
}


def branin(unit: np.ndarray) -> np.ndarray:
    x, y = 15 * unit[:, 0] - 5, 15 * unit[:, 1]
    return (y - 5.1 * (x / (2 * np.pi)) ** 2 + 5 * x / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def camel(unit: np.ndarray) -> np.ndarray:
    x, y = 6 * unit[:, 0] - 3, 4 * unit[:, 1] - 2
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + 4 * (y**2 - 1) * y**2


def hartmann(unit: np.ndarray) -> np.ndarray:
    steepness, centres = map(np.array, HARTMANN[unit.shape[1]])
    return -np.exp(-(steepness * np.square(unit[:, None] - centres / 10_000)).sum(axis=2)) @ HARTMANN_DEPTHS


def rosenbrock(unit: np.ndarray) -> np.ndarray:
    x = 15 * unit - 5
    return (100 * np.square(x[:, 1:] - x[:, :-1] ** 2) + np.square(x[:, :-1] - 1)).sum(axis=1)


def ackley(unit: np.ndarray) -> np.ndarray:
    x = 50 * unit - 20  # off centre, where a first guess would be
    return (
        20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.square(x).mean(axis=1))) - np.exp(np.cos(2 * np.pi * x).mean(axis=1))
    )


def levy(unit: np.ndarray) -> np.ndarray:
    w = 1 + (20 * unit - 11) / 4
    inner = np.square(w[:, :-1] - 1) * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)
    last = np.square(w[:, -1] - 1) * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    return np.sin(np.pi * w[:, 0]) ** 2 + inner.sum(axis=1) + last


def styblinski_tang(unit: np.ndarray) -> np.ndarray:
    x = 10 * unit - 5
    return (x**4 - 16 * x**2 + 5 * x).sum(axis=1) / 2


FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], int]] = {
    "branin-2": (branin, 2),
    "camel-2": (camel, 2),
    "hartmann-3": (hartmann, 3),
    "rosenbrock-4": (rosenbrock, 4),
    "ackley-5": (ackley, 5),
    "hartmann-6": (hartmann, 6),
    "levy-7": (levy, 7),
    "styblinski-tang-8": (styblinski_tang, 8),
}


def pool(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows, their values, and the value that the best rows reach."""
    function, inputs = FUNCTIONS[name]
    rows = np.random.default_rng([seed, inputs]).random((ROWS, inputs))
    values = function(rows)
    return rows, values, float(np.sort(values)[BEST_ROWS - 1])
