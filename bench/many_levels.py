"""What a category of many levels costs in accuracy: `python -m bench.many_levels`."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score

from bench.drop_in import both_estimators
from bench.output import print_heading, print_row
from gputree.cli.adult import TRAINING_ROWS, load_adult

NOISE_LEVELS = 3000


def held_out_auc(model: BaseEstimator, X: pd.DataFrame, y: np.ndarray) -> str:
    model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    scores = model.predict_proba(X[TRAINING_ROWS:])[:, 1]
    return f"{roc_auc_score(y[TRAINING_ROWS:], scores):.3f}"


def main() -> None:
    """Print the held-out AUC on Adult, with and without a random category of many levels."""
    values, y, names = load_adult()
    adult = pd.DataFrame(values, columns=names).infer_objects()
    noise = np.random.default_rng(0).integers(NOISE_LEVELS, size=len(y))
    noisy = adult.assign(noise=pd.Categorical(noise))
    as_codes = noisy.copy()
    for name in noisy.select_dtypes(exclude="number"):
        as_codes[name] = noisy[name].astype("category").cat.codes

    print_heading("model", "ours", "ours with the noise", "scikit-learn with the noise, as codes")
    models = {"DecisionTreeClassifier": {"max_depth": 8}, "RandomForestClassifier": {}}
    for name, parameters in models.items():
        ours, peer = both_estimators(name, **parameters)
        runs = (ours, adult), (ours, noisy), (peer, as_codes)
        print_row(name, *(held_out_auc(model, X, y) for model, X in runs))


if __name__ == "__main__":
    main()
