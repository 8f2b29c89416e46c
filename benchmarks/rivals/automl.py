"""auto-sklearn, or FLAML as the stand-in for Auto-WEKA, trained on the labelled rows alone.

This script runs in its tool's own environment. auto-sklearn's has Python 3.9, so it imports nothing of the project.
"""

import argparse
import copy
import os
from typing import Any

import h5py
import numpy as np

BLOCK = 100_000
POLYNOMIAL_COLUMNS = 100  # the cubes of more would take hundreds of GiB when the pool is predicted
FEW_LABELS = 20  # below this the tools may refuse, for want of rows to validate on


def fit_flaml(features: np.ndarray, classes: np.ndarray, options: argparse.Namespace) -> Any:
    from flaml import AutoML

    model = AutoML(task="classification", metric="accuracy", n_jobs=1, seed=options.seed, verbose=0)
    model.fit(features, classes, time_budget=options.seconds, max_iter=options.evaluations)
    return model


def fit_autosklearn(features: np.ndarray, classes: np.ndarray, options: argparse.Namespace) -> Any:
    from autosklearn.classification import AutoSklearnClassifier

    model = AutoSklearnClassifier(
        time_left_for_this_task=max(options.seconds, 30),  # its own lower limit
        per_run_time_limit=max(options.seconds // 4, 10),
        memory_limit=8192,
        exclude={"feature_preprocessor": ["polynomial"]} if features.shape[1] > POLYNOMIAL_COLUMNS else None,
        seed=options.seed,
        tmp_folder=os.path.join(os.path.dirname(options.output), "auto-sklearn"),
        initial_configurations_via_metalearning=min(25, options.evaluations - 1) if options.evaluations else 25,
        smac_scenario_args={"runcount_limit": options.evaluations} if options.evaluations else None,
    )
    model.fit(features, classes)
    print(model.sprint_statistics())
    if all("Dummy" in type(member).__name__ for _, member in model.get_models_with_weights()):
        if "Success" not in model.cv_results_["status"]:
            raise RuntimeError("auto-sklearn trained no model")
        return None  # none beat a constant guess
    try:
        return copy.deepcopy(model).refit(features, classes)  # the search held a third of the labels out
    except ValueError:  # some of its pipelines, such as FastICA, fail on other rows than they were found on
        return model


TOOLS = {"flaml": fit_flaml, "auto-sklearn": fit_autosklearn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=TOOLS)
    parser.add_argument("pool", help="HDF5, of which only X is read")
    parser.add_argument("known", help="NPY: each row's class index, or -1")
    parser.add_argument("output", help="NPZ: the classes seen, every row's probabilities, and whether the tool refused")
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--seed", type=int, required=True)
    options = parser.parse_args()
    known = np.load(options.known)
    rows = np.flatnonzero(known >= 0)
    seen, classes = np.unique(known[rows], return_inverse=True)
    probability = None
    with h5py.File(options.pool) as file:
        features = file["X"]
        try:
            if (model := TOOLS[options.tool](features[rows], classes, options)) is not None:
                starts = range(0, len(known), BLOCK)
                blocks = [model.predict_proba(features[start : start + BLOCK]) for start in starts]
                probability = np.concatenate(blocks).reshape(len(known), len(seen))
        except (ValueError, RuntimeError, AssertionError, IndexError):
            if len(rows) >= FEW_LABELS and len(seen) > 1:
                raise
    if refused := probability is None:
        probability = np.tile(np.bincount(classes) / len(rows), (len(known), 1))
    np.savez(options.output, seen=seen, probability=probability, refused=refused)


if __name__ == "__main__":
    main()
