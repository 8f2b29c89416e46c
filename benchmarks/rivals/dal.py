"""DAL: the paper's method with its hyperparameters drawn at random, uniformly over the paper's ranges."""

import numpy as np


def drawn_settings(seed: int) -> dict[str, float]:
    """k, sigma, mu and the batch size h. The ablation frees one of them and keeps the same draws for the others."""
    random = np.random.default_rng([seed, 1])  # not the stream that picks the starting labels
    return {
        "k": int(random.integers(1, 100, endpoint=True)),
        "sigma": random.uniform(0.001, 10_000),
        "mu": 10 - random.uniform(0, 10),  # never 0, where the system is singular
        "h": int(random.integers(1, 30, endpoint=True)),
    }
