"""What categories of many levels do to the AUC: `python -m bench.many_levels FILE`.

FILE is the table `flights` of nycflights13 (Hadley Wickham, CC0), as Parquet.
"""

import argparse
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree

import gputree
from bench.output import print_heading, print_row
from bench.real_tables import RealTable, adult, late_arrivals, long_flights

NOISE_LEVELS = (50, 500, 5000)
#: Our class, scikit-learn's, and their parameters.
MODELS: dict[str, tuple[Any, Any, dict[str, int]]] = {
    "tree of depth 8": (
        gputree.DecisionTreeClassifier,
        sklearn.tree.DecisionTreeClassifier,
        {"max_depth": 8},
    ),
    "random forest": (
        gputree.RandomForestClassifier,
        sklearn.ensemble.RandomForestClassifier,
        {"n_jobs": -1},
    ),
}


def with_noise(table: RealTable, n_levels: int) -> RealTable:
    noise = np.random.default_rng(0).integers(n_levels, size=len(table.y)).astype(str)
    name = f"{table.name} and noise of {n_levels:,} levels"
    return table._replace(name=name, X=table.X.assign(noise=noise.astype(object)))


def with_renamed_aircraft(table: RealTable) -> RealTable:
    """Give the aircraft random names, so that their order says nothing of their fleets."""
    codes, levels = table.X["tailnum"].factorize()
    names = np.random.default_rng(0).permutation(len(levels)).astype(str).astype(object)
    return table._replace(
        name="the same, renamed at random", X=table.X.assign(tailnum=names[codes])
    )


def mean_auc(table: RealTable, model_class: Any, **parameters: Any) -> str:
    scores = table.scores(lambda seed: model_class(random_state=seed, **parameters))
    return f"{scores.mean():.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    file = parser.parse_args().file
    plain = adult()
    flights = late_arrivals(file)
    by_aircraft = long_flights(file)
    tables = [
        plain,
        *(with_noise(plain, n_levels) for n_levels in NOISE_LEVELS),
        flights._replace(name="flights without tail number", X=flights.X.drop(columns="tailnum")),
        flights,
        by_aircraft,
        with_renamed_aircraft(by_aircraft),
    ]
    print_heading("table", "model", "gputree", "textbook subsets", "scikit-learn, on codes")
    for model_name, (ours, peer, parameters) in MODELS.items():
        for table in tables:
            print_row(
                table.name,
                model_name,
                mean_auc(table, ours, **parameters),
                mean_auc(table, ours, regularize_categories=False, **parameters),
                mean_auc(table.as_codes(), peer, **parameters),
            )


if __name__ == "__main__":
    main()
