"""Peers that ask about their likeliest rows of a rare class, and about random rows until they know one."""

import argparse
import os
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.needles import BATCH, Needles, cut
from benchmarks.results import absolute, stored

Ranker = Callable[[np.ndarray], np.ndarray]  # from the labelled rows to all rows, the likeliest first


def scikit_learn(name: str, task: Needles, seed: int) -> Ranker:
    model = RandomForestClassifier(random_state=seed) if name == "forest" else LogisticRegression(max_iter=1000)
    rows = (
        TfidfVectorizer(sublinear_tf=True).fit_transform(task.rows) if task.is_text else scale(task.rows.astype(float))
    )
    return lambda known: np.argsort(-model.fit(rows[known], task.positive[known]).predict_proba(rows)[:, 1])


def asreview_default(task: Needles) -> Ranker:
    import pandas as pd
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    rows = cycle.transform(pd.DataFrame({"title": "", "abstract": task.rows}))
    return lambda known: cycle.fit(rows[known], task.positive[known].astype(int)).rank(rows)


def search(name: str, task: Needles, seed: int) -> list[int]:
    """After how many questions each positive was found."""
    rank = asreview_default(task) if name == "asreview" else scikit_learn(name, task, seed)
    asked, at_random = np.zeros(0, int), np.random.default_rng(seed).permutation(len(task.rows))
    while not task.is_over(asked, to_recall=name == "asreview"):
        known = np.append(task.given, asked)
        order = rank(known) if len(set(task.positive[known])) == 2 else at_random
        asked = np.append(asked, order[~np.isin(order, known)][:BATCH])
    return (1 + np.flatnonzero(task.positive[asked])).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in {"data": absolute, "folder": absolute, "seeds": int, "given": int}.items():
        parser.add_argument(name, type=kind)
    parser.add_argument("peers", nargs="+")
    options = parser.parse_args()
    os.chdir(options.folder)  # ASReview leaves a cache file where it is imported
    for seed in range(options.seeds):
        task = cut(options.data, seed, options.given)
        for name in options.peers:
            stored(options.folder / f"{name}-{seed}.json", partial(search, name, task, seed))


if __name__ == "__main__":
    main()
