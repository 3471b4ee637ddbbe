"""Size and held-out accuracy of each pruning method on real tables: `python -m bench.methods`."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_validate

from gputree import C45Classifier, DecisionTreeClassifier
from tests.real import load

TABLES = "adult", "credit-g", "vote", "soybean", "segment", "vehicle"
METHODS = (
    None,
    "pre_validation",
    "reduced_error",
    "pessimistic",
    "error_based",
    "cost_complexity",
    "entropy_loss",
)


def main() -> None:
    tables, folds = list(map(load, TABLES)), StratifiedKFold(5, shuffle=True, random_state=0)
    models = {f"`{method}`": DecisionTreeClassifier(pruning=method) for method in METHODS}
    print(f"| `pruning` | {' | '.join(TABLES)} |\n|---{'|---' * len(TABLES)}|")
    for name, model in (models | {"C4.5, as it comes": C45Classifier()}).items():
        cells = []
        for X, y in tables:
            found = cross_validate(
                model, X, y, cv=folds, return_estimator=True, error_score="raise"
            )
            leaves = np.mean([tree.get_n_leaves() for tree in found["estimator"]])
            cells.append(f"{100 * found['test_score'].mean():.1f} ({leaves:,.0f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
