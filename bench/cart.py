"""CART's speed and memory beside its peers: `python -m bench.cart`. Needs the `bench` extra."""

import argparse
import tracemalloc
from functools import partial

import joblib
import lightgbm
import numpy as np
import sklearn.tree
import xgboost

from bench.measuring import print_header, print_ratio, require, timed
from bench.tables import noisy_rule
from gputree import DecisionTreeClassifier

DEPTH = 12


def lightgbm_tree(X: object, y: np.ndarray, threads: int) -> lightgbm.Booster:
    """One tree of our depth, with no other limit. Naming the layout spares it a trial of both."""
    options = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbose": -1}
    options |= {"min_data_in_leaf": 1, "min_sum_hessian_in_leaf": 0, "force_col_wise": True}
    return lightgbm.train(options | {"num_threads": threads}, lightgbm.Dataset(X, y), 1)


def xgboost_tree(X: np.ndarray, y: np.ndarray, threads: int) -> xgboost.Booster:
    options = {"objective": "binary:logistic", "max_depth": DEPTH, "min_child_weight": 0}
    table = xgboost.QuantileDMatrix(X, y, nthread=threads)
    return xgboost.train(options | {"reg_lambda": 0, "nthread": threads}, table, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n_rows = parser.parse_args().rows
    X, score = noisy_rule(n_rows + 100_000)
    (X, X_test), (y, y_test) = (np.split(a, [n_rows]) for a in (X, (score > 0).astype(np.int64)))

    def ours(depth: int | None, device: str = "numba", threads: int = 1) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(max_depth=depth, device=device, n_jobs=threads).fit(X, y)

    expected = ours(DEPTH)  # Compiles, too.
    accuracy = expected.score(X_test, y_test)
    print_header("scikit-learn", "lightgbm", "xgboost")

    def beside_scikit_learn(depth: int | None, *cases: tuple[str, str, float]) -> None:
        peer = sklearn.tree.DecisionTreeClassifier(max_depth=depth, random_state=0)
        theirs, _ = timed(partial(peer.fit, X, y), repeats=1)
        for case, device, target in cases:
            seconds, tree = timed(partial(ours, depth, device))
            # The two break ties differently, which moves a few leaves.
            require(abs(tree.get_n_leaves() / peer.get_n_leaves() - 1) < 0.01, f"{case}: leaves")
            require(abs(tree.score(X, y) - peer.score(X, y)) < 1e-3, f"{case}: accuracy")
            require(depth is None or tree.tree_.tobytes() == expected.tree_.tobytes(), case)
            print_ratio(case, "scikit-learn", theirs, seconds, target)

    beside_scikit_learn(
        DEPTH, ("depth 12, 1 thread", "numba", 40), ("depth 12, NumPy back end", "numpy", 5)
    )
    beside_scikit_learn(None, ("fully grown, 1 thread", "numba", 10))
    for threads in sorted({1, joblib.cpu_count()}):
        case = f"depth 12, {threads} thread{'s' * (threads > 1)}"
        seconds, tree = timed(partial(ours, DEPTH, "numba", threads))
        require(tree.tree_.tobytes() == expected.tree_.tobytes(), case)
        for name, fit in (("LightGBM", lightgbm_tree), ("XGBoost", xgboost_tree)):
            theirs, peer = timed(partial(fit, X, y, threads))
            found = (peer.inplace_predict if name == "XGBoost" else peer.predict)(X_test) > 0.5
            require(abs((found == y_test).mean() - accuracy) < 0.02, f"{name}'s accuracy")
            print_ratio(case, f"{name}, binned", theirs, seconds, 3)

    tracemalloc.start()  # Sees all of it: the kernels allocate nothing themselves.
    ours(DEPTH, "numba", joblib.cpu_count())
    peak = tracemalloc.get_traced_memory()[1]
    print(f"\nPeak memory beyond X, depth 12: {peak / X.nbytes:.2f} times X (target: under 1.5).")
    print(f"Held-out accuracy, depth 12: {accuracy:.4f}.")


if __name__ == "__main__":
    main()
