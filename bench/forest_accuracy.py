"""Held-out scores of forests beside scikit-learn's: `python -m bench.forest_accuracy FILE`.

FILE is the table `flights` of nycflights13 (Hadley Wickham, CC0), as Parquet.
"""

import argparse
from importlib.metadata import version
from types import ModuleType

import numpy as np
import sklearn.ensemble

import gputree
from bench.output import print_heading, print_row
from bench.real_tables import RealTable, adult, late_arrivals, small_table

#: How the names of each kind's classes start.
FORESTS = {"random forest": "RandomForest", "extra trees": "ExtraTrees"}
SMALL_TABLES = ("credit-g", "soybean", "vote", "labor", "abalone")


def forest_scores(library: ModuleType, prefix: str, table: RealTable) -> np.ndarray:
    forest = getattr(library, prefix + ("Regressor" if table.is_regression else "Classifier"))
    return table.scores(lambda seed: forest(random_state=seed, n_jobs=-1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    tables = [adult(), late_arrivals(parser.parse_args().file), *map(small_table, SMALL_TABLES)]
    print(f"Means over seeds, and a standard error; scikit-learn {version('scikit-learn')}\n")
    print_heading("table", "rows", "seeds", "forest", "gputree", "scikit-learn", "difference")
    for table in tables:
        for forest_name, prefix in FORESTS.items():
            ours = forest_scores(gputree, prefix, table)
            peers = forest_scores(sklearn.ensemble, prefix, table.as_codes())
            differences = ours - peers
            standard_error = differences.std(ddof=1) / np.sqrt(table.n_seeds)
            print_row(
                table.name,
                f"{len(table.y):,}",
                table.n_seeds,
                forest_name,
                f"{ours.mean():.3f}",
                f"{peers.mean():.3f}",
                f"{differences.mean():+z.3f} ± {standard_error:.3f}",
            )


if __name__ == "__main__":
    main()
