"""Judges a forest by predicting each training row with the members that did not draw it."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from gputree.backends.arrays import to_host
from gputree.backends.hashing import mix
from gputree.backends.ranges import slices
from gputree.estimators.fit import seeds
from gputree.estimators.fit.context import FitContext
from gputree.estimators.fit.shuffled_routes import find_detours
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.warm_up.choice import backend_to_predict
from gputree.export.fitted import Fitted
from gputree.grow.dataset import Dataset
from gputree.grow.forest import Bootstrap
from gputree.tree.routing import Router
from gputree.tree.tree import Tree

#: As many columns are shuffled in one pass over the trees as have room for their votes in this.
_SHUFFLED_VOTES_BYTES = 512 << 20
#: Shuffling takes votes away and adds others. Rounded to this, classes that tie still do.
_VOTE_DECIMALS = 9


class OutOfBag:
    """The votes that each row gets from the members that did not draw it."""

    def __init__(
        self, context: FitContext, fitted: Fitted, dataset: Dataset, bootstrap: Bootstrap
    ) -> None:
        self._context = context
        self._backend = backend_to_predict(context.backend, context.parameters.device)
        self._fitted = fitted
        self._dataset = dataset
        self._bootstrap = bootstrap
        #: The rows of positive weight. The others are predicted, but not scored.
        self._rows = to_host(dataset.targets.rows)

        n_rows = len(dataset.table.values)
        width = TargetSchema.of(fitted).n_classes or 1
        #: [n_rows, n_outputs, n_classes or 1] the sums of the leaves' values
        self._sums = np.zeros((n_rows, fitted.n_outputs, width))
        self._n_votes = np.zeros(n_rows)
        for tree, rows in self._members("Scoring out of bag"):
            leaves = Router(self._backend, tree, dataset.table, rows).stops
            self._sums[rows] += tree.value[to_host(leaves)]
            self._n_votes[rows] += 1
        self._has_votes = self._n_votes[self._rows] > 0

    def _members(self, activity: str) -> Iterator[tuple[Tree, np.ndarray]]:
        """Yield each tree with the rows that it did not draw, if there are any."""
        fitted = self._fitted
        members = zip(fitted.trees, fitted.seeds or (), strict=True)
        for index, (tree, random_state) in enumerate(members):
            seed = seeds.tree_seed(random_state)
            drawn = self._bootstrap.places(seed, self._dataset.targets.rows)
            is_out_of_bag = np.ones(len(self._sums), bool)
            is_out_of_bag[self._rows[to_host(drawn)]] = False
            if is_out_of_bag.any():
                yield tree, np.flatnonzero(is_out_of_bag)
            if self._context.report:
                self._context.report(activity, index / len(fitted.trees))

    def _means(self, sums: np.ndarray) -> np.ndarray:
        return sums / np.maximum(self._n_votes, 1)[:, None, None]

    @cached_property
    def _scored_targets(self) -> np.ndarray:
        return to_host(self._dataset.targets.values)[self._has_votes]

    def _score(self, sums: np.ndarray, accuracy: Callable[..., float]) -> float:
        """Score these votes by the user's function, or else by `accuracy` or R²."""
        if not self._has_votes.any():
            return np.nan
        means = self._means(sums)[self._rows[self._has_votes]]
        predicted = means.argmax(axis=2) if self._fitted.classes else means[..., 0]
        if self._fitted.n_outputs == 1:
            predicted = predicted[:, 0]
        metric = self._context.parameters.oob_score
        if not callable(metric):
            metric = accuracy if self._fitted.classes else r2_score
        return metric(self._scored_targets, predicted)

    def score(self) -> float:
        """Return `oob_score_`."""
        if not self._has_votes.all():
            warnings.warn(
                f"Some inputs do not have OOB scores: {np.count_nonzero(~self._has_votes):,} rows "
                "were drawn for every tree, and are left out of oob_score_. Grow more trees.",
                stacklevel=5,  # The user's call lies beyond two fit functions and the estimator.
            )
        return self._score(self._sums, accuracy_score)

    def predictions(self) -> np.ndarray:
        """Return `oob_decision_function_` or `oob_prediction_`.

        Those have scikit-learn's shapes: [n_rows, n_classes] or [n_rows], and for several outputs
        one more axis at the end.
        """
        means = self._means(self._sums)
        published = means.swapaxes(1, 2) if self._fitted.classes else means[..., 0]
        return published[..., 0] if self._fitted.n_outputs == 1 else published

    def importances(self) -> np.ndarray:
        """Return how far the score falls when each column is shuffled, as [n_cols]."""
        n_cols = len(self._fitted.schema.columns)
        if not self._has_votes.any():
            return np.full(n_cols, np.nan)
        split_columns = [np.unique(tree.at_splits("feature")) for tree in self._fitted.packed_trees]
        used_columns = np.unique(np.concatenate(split_columns))
        donors = shuffled_rows(self._rows, len(self._sums), self._fitted)

        def score_of(sums: np.ndarray) -> float:
            if self._fitted.classes:
                sums = np.round(sums, _VOTE_DECIMALS)
            return self._score(sums, _share_right)

        score = score_of(self._sums)
        importances = np.zeros(n_cols)
        for span in slices(len(used_columns), _SHUFFLED_VOTES_BYTES // self._sums.nbytes):
            columns = used_columns[span]
            for column, sums in zip(columns, self._shuffled_sums(columns, donors), strict=True):
                importances[column] = score - score_of(sums)
        return importances

    def _shuffled_sums(self, columns: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Return the sums of the votes once for each of `columns`, with that one shuffled."""
        table = self._dataset.table
        is_shuffled = np.isin(np.arange(len(table.kinds)), columns)
        first_sums = (np.cumsum(is_shuffled) - 1) * len(self._sums)
        sums = np.concatenate([self._sums] * len(columns))
        for tree, rows in self._members("Shuffling columns out of bag"):
            detours = find_detours(self._backend, tree, table, rows, donors[rows], is_shuffled)
            changes = tree.value[detours.leaves] - tree.value[detours.own_leaves]
            sums[first_sums[detours.columns] + rows[detours.items]] += changes
        return sums.reshape(len(columns), *self._sums.shape)


def shuffled_rows(rows: np.ndarray, n_rows: int, fitted: Fitted) -> np.ndarray:
    """Return [n_rows] the row whose value each gets in a shuffled column. Only `rows` take part.

    The order follows from the first member's seed, so a warm start gives what one fit would.
    """
    assert fitted.seeds
    seed = mix(np.array([seeds.tree_seed(fitted.seeds[0])], np.uint64))
    hashes = mix(mix(np.arange(len(rows), dtype=np.uint64)) ^ seed)
    donors = np.arange(n_rows)
    donors[rows] = rows[np.argsort(hashes)]
    return donors


def _share_right(actual: np.ndarray, predicted: np.ndarray) -> float:
    """As `accuracy_score`, which refuses several outputs of more than two classes."""
    return float((actual == predicted).reshape(len(actual), -1).all(axis=1).mean())
