"""90 % prediction intervals beside `quantile-forest`'s: `python -m bench.quantiles FILE`.

FILE is the table `flights` of nycflights13 (Hadley Wickham, CC0), as Parquet. Both libraries get
text as integers, one thread and the same parameters, and the peer keeps its other defaults.
"""

import argparse
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from time import process_time

import numpy as np
from quantile_forest import RandomForestQuantileRegressor
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from bench.flights_data import COLUMNS, sample_flights
from bench.output import print_heading, print_row, require
from bench.real_tables import RealTable, small_table
from gputree import RandomForestRegressor

QUANTILES = [0.05, 0.95]
FLIGHT_ROWS = 20_000
LEAF_SIZES = (1, 5, 20)


def processor_seconds(work: Callable[[], object]) -> float:
    started = process_time()
    work()
    return process_time() - started


def measure(table: RealTable, min_samples_leaf: int) -> None:
    """Print the held-out coverage and width, and the seconds to fit and to predict."""
    X = table.as_codes().X.to_numpy(np.float32)
    X_train, X_test, y_train, y_test = train_test_split(X, table.y, random_state=0)
    parameters = {"min_samples_leaf": min_samples_leaf, "random_state": 0, "n_jobs": 1}
    ours = RandomForestRegressor(keep_targets=True, device="numba", **parameters)
    peer = RandomForestQuantileRegressor(**parameters)
    compiling = clone(ours).set_params(n_estimators=2)
    compiling.fit(X_train, y_train).predict_quantiles(X_test, QUANTILES)

    columns = []
    for model, method in ((ours, ours.predict_quantiles), (peer, peer.predict)):
        predict = partial(method, X_test, QUANTILES)
        fit_seconds = processor_seconds(partial(model.fit, X_train, y_train))
        first_seconds = processor_seconds(predict)
        later_seconds = min(processor_seconds(predict) for _ in range(3))
        low, high = predict().T
        require((low <= high).all(), f"the intervals of {table.name}")
        coverage = np.mean((low <= y_test) & (y_test <= high))
        times = [f"{seconds:.2g}" for seconds in (fit_seconds, first_seconds, later_seconds)]
        columns.append([f"{coverage:.1%}", f"{np.mean(high - low):.1f}", *times])
    print_row(table.name, min_samples_leaf, *map(" / ".join, zip(*columns, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    flights = sample_flights(parser.parse_args().file, FLIGHT_ROWS)
    delays = RealTable("flights", flights[COLUMNS], flights["arr_delay"].to_numpy(), True)
    print(f"gputree / quantile-forest {version('quantile-forest')}\n")
    times = "fit, s", "first prediction, s", "later ones, s"
    print_heading("table", "`min_samples_leaf`", "coverage", "width", *times)
    for table in (small_table("abalone"), delays):
        for min_samples_leaf in LEAF_SIZES:
            measure(table, min_samples_leaf)


if __name__ == "__main__":
    main()
