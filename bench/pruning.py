"""What pruning costs: `python -m bench.pruning`. One thread throughout."""

from functools import partial

import numpy as np
import sklearn.tree
from sklearn.model_selection import GridSearchCV

from bench.measuring import print_header, print_ratio, require, timed
from bench.tables import noisy_rule
from gputree import DecisionTreeClassifier
from gputree.pruning import EntropyLoss, ErrorBased

tree = partial(DecisionTreeClassifier, device="numba", n_jobs=1)


def main() -> None:
    X, score = noisy_rule(1_500_000)
    X, X_val, X_test = np.split(X, ends := [1_000_000, 1_250_000])
    y, y_val, y_test = np.split((score > 0).astype(np.int64), ends)
    held = {"X_val": X_val, "y_val": y_val}
    tree(pruning="cost_complexity").fit(X[:5000], y[:5000])
    print_header("scikit-learn")

    small = X[:20_000], y[:20_000]
    ours, chosen = timed(partial(tree(pruning="cost_complexity").fit, *small))
    grid = {"ccp_alpha": np.geomspace(1e-5, 1e-2, 20)}
    search = GridSearchCV(sklearn.tree.DecisionTreeClassifier(), grid, scoring="neg_brier_score")
    theirs, _ = timed(partial(search.fit, *small), repeats=1)
    require(
        chosen.score(X_test, y_test) > search.best_estimator_.score(X_test, y_test) - 0.01, "score"
    )
    print_ratio("5 folds, every alpha, 20,000 rows", "scikit-learn, 20 alphas", theirs, ours, None)

    print("\n| 1M rows | time | in plain fits | target | leaves | held-out accuracy |")
    print("|---|---|---|---|---|---|")

    def report(case: str, seconds: float, plain: float, target: int | None, model: object) -> None:
        verdict = (
            "" if target is None else f"at most {target}{', missed' * (seconds > target * plain)}"
        )
        print(
            f"| {case} | {seconds:.2f} s | {seconds / plain:.2f} | {verdict} "
            f"| {model.get_n_leaves():,} | {model.score(X_test, y_test):.3f} |",
            flush=True,
        )

    for depth, name in ((12, "depth 12"), (None, "fully grown")):
        plain, full = timed(partial(tree(max_depth=depth).fit, X, y))
        report(f"plain fit, {name}", plain, plain, None, full)
        folded = tree(max_depth=depth, pruning="cost_complexity")
        seconds, _ = timed(partial(folded.fit, X, y), repeats=2)
        require(
            folded.score(X_test, y_test) > full.score(X_test, y_test) - 0.005, "accuracy by folds"
        )
        report("the same fit with 5 folds", seconds, plain, 6, folded)
    require(full.tree_.node_count >= 200_000, "the size of the tree")
    methods = {
        "pre-validation": partial(full.prune, "pre_validation", **held),
        "reduced error": partial(full.prune, "reduced_error", **held),
        "pessimistic": partial(full.prune, "pessimistic"),
        "error-based, no raising": partial(full.prune, ErrorBased(subtree_raising=False)),
        "cost complexity, validation rows": partial(full.prune, "cost_complexity", **held),
        "entropy loss": partial(full.prune, EntropyLoss(), **held),
        "error-based, raising": partial(full.prune, "error_based", X=X, y=y),
    }
    commonest = np.mean(y_test == np.bincount(y).argmax())
    for name, prune in methods.items():
        seconds, pruned = timed(prune, repeats=1)
        # Pre-validation stops early by design: it promises only to do no worse than the root.
        beaten = commonest if name == "pre-validation" else full.score(X_test, y_test)
        require(pruned.score(X_test, y_test) > beaten, name)
        report(f"`prune`: {name}", seconds, plain, None if ", raising" in name else 1, pruned)


if __name__ == "__main__":
    main()
