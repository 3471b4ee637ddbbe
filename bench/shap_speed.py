"""`shap_values` beside `shap.TreeExplainer`, on one thread: `python -m bench.shap_speed`.

Both explain the very same trees, so the tables are numeric. The explainer is built before its
clock starts, while our time includes laying the trees out.
"""

from functools import partial

import numpy as np
import shap

from bench.output import print_ratio, print_ratio_heading, require
from bench.real_tables import RealTable, adult, small_table
from bench.timing import time_in_turns
from gputree import RandomForestClassifier, RandomForestRegressor

#: The least ratio that we want.
TARGET = 3
N_TREES = 20
ROUNDS = 2


def compare(table: RealTable, max_depth: int | None, n_rows: int) -> None:
    X = table.as_codes().X.to_numpy(np.float32)
    forest_class = RandomForestRegressor if table.is_regression else RandomForestClassifier
    forest = forest_class(N_TREES, max_depth=max_depth, random_state=0).fit(X, table.y)
    forest.set_params(device="numba", n_jobs=1)
    explainer = shap.TreeExplainer(forest.to_sklearn())
    peers = partial(explainer.shap_values, check_additivity=False)

    depth = "fully grown" if max_depth is None else f"depth {max_depth}"
    case = f"{table.name}, {N_TREES} trees, {depth}, {n_rows:,} rows"
    require(np.allclose(forest.shap_values(X[:5]), peers(X[:5]), rtol=0, atol=1e-7), case)
    works = [partial(explain, X[:n_rows]) for explain in (peers, forest.shap_values)]
    print_ratio(case, "TreeExplainer", *time_in_turns(works, ROUNDS), TARGET)


def main() -> None:
    print_ratio_heading("shap")
    compare(adult(), max_depth=6, n_rows=5000)
    compare(adult(), max_depth=None, n_rows=100)
    compare(small_table("abalone"), max_depth=None, n_rows=500)
    compare(small_table("segment"), max_depth=None, n_rows=1500)


if __name__ == "__main__":
    main()
