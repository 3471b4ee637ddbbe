"""Held-out accuracy of forests beside scikit-learn's: `python -m bench.forest_accuracy FILE`.

FILE is the table `flights` of nycflights13 (Hadley Wickham, CC0), as Parquet.
"""

import argparse
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.model_selection import train_test_split

import gputree
from bench.flights import COLUMNS
from gputree.cli.adult import load_adult
from tests.real import load

FORESTS = {"random forest": "RandomForestClassifier", "extra trees": "ExtraTreesClassifier"}
SMALL_TABLES = "credit-g", "segment", "vehicle"
FLIGHT_ROWS = 50_000
#: A small table's accuracy varies more from seed to seed, and costs less to measure.
LARGE_SEEDS, SMALL_SEEDS = 3, 10


def tables(flights_file: str) -> Iterator[tuple[str, pd.DataFrame, np.ndarray, int]]:
    """Yield each table's name, columns, classes and number of seeds."""
    adult = load_adult()
    yield "Adult", pd.DataFrame(adult.X).infer_objects(), adult.y, LARGE_SEEDS
    flights = pd.read_parquet(flights_file).dropna(subset="arr_delay")
    flights = flights.sample(FLIGHT_ROWS, random_state=0)
    yield "flights", flights[COLUMNS], flights["arr_delay"].to_numpy() > 15, LARGE_SEEDS
    for name in SMALL_TABLES:
        X, y = load(name)
        yield name, X, np.asarray(y), SMALL_SEEDS


def coded(X: pd.DataFrame) -> np.ndarray:
    """Number the levels of text in sorted order. Missing text becomes -1."""
    columns = [
        column if column.dtype.kind in "biuf" else pd.factorize(column, sort=True)[0]
        for _, column in X.items()
    ]
    return np.column_stack(columns).astype(np.float32)


def accuracy(forest: type, X: np.ndarray, y: np.ndarray, seed: int) -> float:
    """Return the percentage right of a quarter of the rows. `seed` draws them and the forest."""
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=seed, stratify=y)
    return 100 * forest(random_state=seed, n_jobs=-1).fit(X_train, y_train).score(X_test, y_test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    flights_file = parser.parse_args().file
    print(f"Mean ± standard deviation over seeds; scikit-learn {version('scikit-learn')}\n")
    print("| table | rows | seeds | forest | gputree | scikit-learn | difference |")
    print("|---|---|---|---|---|---|---|")
    for name, frame, y, n_seeds in tables(flights_file):
        X = coded(frame)
        for label, forest in FORESTS.items():
            ours, theirs = (
                np.array([accuracy(getattr(library, forest), X, y, s) for s in range(n_seeds)])
                for library in (gputree, ensemble)
            )
            cells = " | ".join(
                f"{scores.mean():.2f} ± {scores.std(ddof=1):.2f}"
                for scores in (ours, theirs, ours - theirs)
            )
            print(f"| {name} | {len(y):,} | {n_seeds} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
