"""Late arrivals, from the raw frame: `python -m bench.flights FILE`.

FILE is the table `flights` of nycflights13 (Hadley Wickham, CC0), as Parquet.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from bench.measuring import timed
from gputree import DecisionTreeClassifier
from gputree.pruning import CostComplexity

COLUMNS = ["month", "day", "sched_dep_time", "sched_arr_time", "distance"]
COLUMNS += ["carrier", "origin", "dest", "dep_delay"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    flights = pd.read_parquet(parser.parse_args().file).dropna(subset="arr_delay")
    X, y = flights[COLUMNS], flights["arr_delay"] > 15
    train = np.random.RandomState(0).rand(len(y)) < 0.75
    shuffled = StratifiedKFold(5, shuffle=True, random_state=0)
    methods = {
        "none": None,
        "5 shuffled folds": CostComplexity(shuffled),
        "5 shuffled folds, by Brier score": CostComplexity(shuffled, scoring="neg_brier_score"),
        "5 shuffled folds, by accuracy": CostComplexity(shuffled, scoring="accuracy"),
        "5 folds in time order, the default": CostComplexity(),
    }
    print("| pruning | leaves | held-out AUC | log-loss | time |\n|---|---|---|---|---|")
    for name, method in methods.items():
        tree = DecisionTreeClassifier(min_samples_leaf=100, pruning=method)
        seconds, _ = timed(partial(tree.fit, X[train], y[train]), repeats=2)
        late = tree.predict_proba(X[~train])[:, 1]
        auc, loss = roc_auc_score(y[~train], late), log_loss(y[~train], late)
        print(f"| {name} | {tree.get_n_leaves():,} | {auc:.4f} | {loss:.4f} | {seconds:.1f} s |")


if __name__ == "__main__":
    main()
