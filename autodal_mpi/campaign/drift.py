"""How far the predictions of a fixed sample have moved over a stretch of labels. One round may be tiny."""

import zlib

import numpy as np

from autodal_mpi.storage.run import Run

WINDOW_SHARE, WINDOW_LABELS = 0.25, 30  # the window is the last quarter of the labels, and at least so many
SPACING = 1.1  # earlier predictions are kept whenever the labels have grown by this factor


def drift_figures(run: Run, sample: np.ndarray) -> dict[str, float]:
    """Compare a new fit's predictions with earlier ones, and keep them for later fits.

    `drift` is over the window, and weighs every class alike. `changed` is since the run had half its labels.
    """
    count = len(run.labels)
    if not count:
        return {}
    # A class is kept as the checksum of its name, as its number may change.
    now = sample if run.numeric else np.array([zlib.crc32(name.encode()) for name in run.classes], np.uint32)[sample]
    counts, earlier = run.evidence.get("labels", np.empty(0, np.int64)), run.evidence.get("predictions")
    if earlier is None or earlier.shape[1] != len(now):  # the sample shrinks with the shards
        counts, earlier = counts[:0], now[None][:0]
    start = np.searchsorted(counts, min(count * (1 - WINDOW_SHARE), count - WINDOW_LABELS), "right") - 1
    half = np.searchsorted(counts, count / 2 * SPACING**0.5, "right") - 1
    figures = {}
    if start >= 0:
        figures["drift"] = (_by_spread if run.numeric else _by_class)(earlier[start], now)
    if half >= 0 and counts[half] >= count / 4 and not run.numeric:
        # Over a stretch that is not quite one doubling, changes add up like a random walk.
        figures["changed"] = np.mean(earlier[half] != now) / np.log2(count / counts[half]) ** 0.5
    if not len(counts) or count >= SPACING * counts[-1]:
        counts, earlier = np.append(counts, count), np.vstack([earlier, now])
    needed = slice(max(min(start, half), 0), None)
    run.evidence |= {"labels": counts[needed], "predictions": earlier[needed]}
    return {name: float(value) for name, value in figures.items()}


def _by_spread(before: np.ndarray, after: np.ndarray) -> float:
    """Estimates that are all alike have learnt nothing yet, so their stillness does not count."""
    return float(np.sqrt(np.mean((after - before) ** 2) / np.var(after))) if np.ptp(after) > 0 else np.nan


def _by_class(before: np.ndarray, after: np.ndarray) -> float:
    """Of the rows that were or are in a class, the share that came or went; the mean over the classes."""
    codes = np.unique(np.concatenate([before, after]), return_inverse=True)[1]
    moved = np.bincount(codes, np.tile(before != after, 2))
    return float(np.mean(2 * moved / (np.bincount(codes) + moved)))
