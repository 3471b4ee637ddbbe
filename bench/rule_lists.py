"""Rule lists beside the trees that they come from: `python -m bench.rule_lists`.

It prints sizes and held-out accuracy in percent, and the time of `rule_list` beside that of `fit`,
with NumPy on one thread. Adult has its own test rows, and other tables hold out a third.
"""

from time import process_time

import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from bench.datasets import Dataset, synthetic_dataset
from bench.output import print_heading, print_row
from gputree import C45Classifier, DecisionTreeClassifier
from gputree.cli.adult import TRAINING_ROWS, load_adult
from gputree.estimators.tree.base import BaseTree
from tests.real import load

C45 = C45Classifier()
UNPRUNED = DecisionTreeClassifier()
PRUNED = DecisionTreeClassifier(min_samples_leaf=20, pruning="cost_complexity")
SMALL_TABLES = "credit-g", "vote", "soybean", "segment", "vehicle"
SYNTHETIC_ROWS = 200_000


def adult() -> Dataset:
    values, y, names = load_adult()
    X = pd.DataFrame(values, columns=names).infer_objects()
    split = TRAINING_ROWS
    return Dataset(X[:split], y[:split], X[split:], y[split:], n_classes=2)


def small_table(name: str) -> Dataset:
    X, y = load(name)
    X, X_test, y, y_test = train_test_split(X, y.to_numpy(), test_size=1 / 3, random_state=0)
    return Dataset(X, y, X_test, y_test, n_classes=len(set(y)))


def compare(table: str, data: Dataset, name: str, model: BaseTree) -> None:
    start = process_time()
    tree = clone(model).set_params(device="numpy").fit(data.X, data.y)
    fitted = process_time()
    rules = tree.rule_list(data.X, data.y)
    listed = process_time()
    print_row(
        table,
        name,
        f"{tree.get_n_leaves():,}",
        f"{100 * data.score(tree.predict):.1f}",
        len(rules),
        sum(len(rule.conditions) for rule in rules),
        f"{100 * data.score(rules.predict):.1f}",
        f"{fitted - start:.2f} s",
        f"{listed - fitted:.2f} s",
    )


def main() -> None:
    sizes = "leaves", "accuracy", "rules", "conditions", "accuracy"
    print_heading("table", "tree", *sizes, "`fit`", "`rule_list`")
    census = adult()
    compare("Adult", census, "C4.5", C45)
    compare("Adult", census, "CART, cost complexity", PRUNED)
    compare("Adult", census, "CART, unpruned", UNPRUNED)
    for name in SMALL_TABLES:
        compare(name, small_table(name), "C4.5", C45)
    synthetic = synthetic_dataset(SYNTHETIC_ROWS)
    large = DecisionTreeClassifier(min_samples_leaf=20)
    compare(f"synthetic, {SYNTHETIC_ROWS:,} rows", synthetic, "CART, 20 rows a leaf", large)


if __name__ == "__main__":
    main()
