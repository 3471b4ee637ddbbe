"""A forest's importances on Adult, beside held-out ones: `python -m bench.importances`."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.inspection import permutation_importance

from bench.output import print_heading, print_row
from bench.real_tables import adult
from bench.timing import time_once
from gputree import RandomForestClassifier
from gputree.cli.adult import TRAINING_ROWS


def main() -> None:
    _, X, y, _ = adult()
    training = X[:TRAINING_ROWS], y[:TRAINING_ROWS]
    plain = RandomForestClassifier(random_state=0, device="numba", n_jobs=1)
    forest = clone(plain).set_params(oob_importances=True)
    clone(forest).set_params(n_estimators=2).fit(*training)  # Compiles.
    plain_seconds, _ = time_once(partial(plain.fit, *training))
    seconds, _ = time_once(partial(forest.fit, *training))
    held_out = permutation_importance(
        forest, X[TRAINING_ROWS:], y[TRAINING_ROWS:], n_repeats=2, random_state=0
    )

    print(f"On one thread, fit takes {seconds:.1f} s with them and {plain_seconds:.1f} s without\n")
    print_heading("column", "`feature_importances_`", "`oob_importances_`", "held out")
    importances = forest.feature_importances_, forest.oob_importances_, held_out.importances_mean
    for column in np.argsort(-forest.oob_importances_):
        print_row(X.columns[column], *(f"{values[column]:z.3f}" for values in importances))


if __name__ == "__main__":
    main()
