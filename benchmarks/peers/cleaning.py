"""cleanlab's lists of wrong labels: `python -m benchmarks.peers.cleaning LABELS.npz OUT.json`."""

import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale


def main(source: str, target: str) -> None:
    with np.load(source) as arrays:
        features, classes = scale(arrays["X"].astype(float)), np.unique(arrays["y"], return_inverse=True)[1]
    models = {"logistic": LogisticRegression(max_iter=1000), "forest": RandomForestClassifier(random_state=0)}
    held_out = {
        name: cross_val_predict(each, features, classes, method="predict_proba") for name, each in models.items()
    }
    listed = {name: find_label_issues(classes, each, n_jobs=1).tolist() for name, each in held_out.items()}
    Path(target).write_text(json.dumps(listed))


if __name__ == "__main__":
    main(*sys.argv[1:])
