"""C4.5 beside J48, and CART from a frame beside LightGBM: `python -m bench.categories`.

Needs the `bench` extra, and for J48 Debian's package `weka`.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from bench.frames import mixed_frame
from bench.measuring import print_header, print_ratio, require, timed
from bench.peers import DEPTH, boosted
from gputree import C45Classifier, DecisionTreeClassifier

WEKA = Path("/usr/share/java/weka.jar")
#: The levels of the text columns. C4.5 copies a row with a gap to every branch, so a split on 200
#: levels makes eleven times as many entries.
FEW_LEVELS, MANY_LEVELS = (2, 3, 5, 8, 12, 30), (3, 5, 8, 12, 30, 200)
ONE_THREAD = {"device": "numba", "n_jobs": 1}


def j48(X: pd.DataFrame, y: np.ndarray) -> tuple[float, int, int]:
    """Return J48's time to build its tree (without reading the file), its leaves and its hits."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/table.arff", "w") as file:
        file.write("@relation table\n")
        for name, column in X.items():
            levels = (
                "{" + ",".join(sorted(column.dropna().unique())) + "}" if "text" in name else ""
            )
            file.write(f"@attribute {name} {levels or 'numeric'}\n")
        file.write("@attribute class {0,1}\n@data\n")
        X.assign(y=y).to_csv(file, header=False, index=False, na_rep="?")
        file.flush()
        command = ["java", "-Xmx8g", "-XX:+UseSerialGC", "-cp", WEKA, "weka.classifiers.trees.J48"]
        said = subprocess.check_output([*command, "-t", file.name, "-no-cv"], text=True)
    labels = "Time taken to build model:", "Number of Leaves  :", "Correctly Classified Instances"
    seconds, leaves, right = (re.search(rf"{label}\s+([\d.]+)", said)[1] for label in labels)
    return float(seconds), int(leaves), int(right)


def c45_beside_j48(levels: tuple[int, ...]) -> None:
    if not (WEKA.exists() and shutil.which("java")):
        print("| C4.5 | J48 | skipped: install Debian's package `weka` | | | |")
        return
    X, y = mixed_frame(300_000, 0.05, levels)
    ours, tree = timed(lambda: C45Classifier(**ONE_THREAD).fit(X, y))
    theirs, leaves, right = j48(X, y)
    # In large nodes J48 may settle for a cut within 0.000001 of the best gain, so trees can differ.
    require(abs(tree.score(X, y) - right / len(y)) < 0.005, "training accuracy beside J48's")
    case = f"C4.5, up to {max(levels)} levels: {tree.get_n_leaves():,} leaves, J48 {leaves:,}"
    print_ratio(case, "J48", theirs, ours, 15)


def cart_beside_lightgbm() -> None:
    X, y = mixed_frame(1_100_000, 0.05, MANY_LEVELS)
    (X, X_test), (y, y_test) = ((a[:1_000_000], a[1_000_000:]) for a in (X, y))
    as_categories = {name: "category" for name in X if "text" in name}  # LightGBM takes no text.
    for case, frame in (("text", X), ("category", X.astype(as_categories))):
        ours, tree = timed(
            lambda f=frame: DecisionTreeClassifier(max_depth=DEPTH, **ONE_THREAD).fit(f, y)
        )
        theirs, peer = timed(lambda f=frame: boosted("LightGBM", f.astype(as_categories), y, 2, 1))
        accuracy = (peer(X_test.astype(as_categories)) == y_test).mean()
        require(tree.score(X_test, y_test) > accuracy - 0.01, "accuracy beside LightGBM's")
        target = 2 if case == "text" else None
        print_ratio(f"CART, 1M rows, {case} columns", "LightGBM, binned", theirs, ours, target)


if __name__ == "__main__":
    print_header("pandas", "lightgbm")
    c45_beside_j48(FEW_LEVELS)
    c45_beside_j48(MANY_LEVELS)
    cart_beside_lightgbm()
