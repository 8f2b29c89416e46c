"""The paper's noisy set: 20 variants of each heartbeat, written in a stream."""

from pathlib import Path

import h5py
import numpy as np

from data.arrays import as_float, creating

VARIANCES = np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], 4)
BLOCK = 2048  # beats in memory at once


def build(heartbeats: Path, path: Path) -> None:
    """Row 20·i + j is beat i plus Gaussian noise of variance VARIANCES[j]."""
    copies = len(VARIANCES)
    deviations = np.sqrt(VARIANCES, dtype=np.float32)[:, None]
    random = np.random.default_rng(0)
    with h5py.File(heartbeats) as source, creating(path) as target:
        beats, width = source["X"].shape
        features = target.create_dataset("X", (beats * copies, width), np.float32)
        for start in range(0, beats, BLOCK):
            clean = as_float(source["X"][start : start + BLOCK])
            noisy = clean[:, None] + deviations * random.standard_normal((len(clean), copies, width), np.float32)
            features[start * copies : (start + len(clean)) * copies] = noisy.reshape(-1, width)
        for name in source.keys() - {"X"}:
            target[name] = np.repeat(source[name][:], copies)
