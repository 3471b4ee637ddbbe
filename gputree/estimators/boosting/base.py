"""What the four boosters share: the way into a fit, raw scores, and the learning curve."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from gputree.backends.arrays import beside, namespace
from gputree.backends.ranges import slices
from gputree.backends.records import Array, FlatForest
from gputree.estimators import checks
from gputree.estimators.base import BaseModel
from gputree.estimators.ensemble.members import FlatForestCache
from gputree.estimators.fit.boosting import Callbacks, FittedBooster, fit_booster
from gputree.estimators.fit.boosting_parameters import BoostingParameters
from gputree.estimators.fit.boosting_rows import UserRows, initial_scores
from gputree.estimators.fit.inputs import InputData
from gputree.estimators.fit.parameters import Parameters
from gputree.estimators.missing_methods import FOR_QUANTILES, ManyTreesMixin, MissingMethod
from gputree.estimators.prediction import Decoder
from gputree.estimators.reasons import ReasonsMixin
from gputree.export.fitted import Boosting, Fitted, PackedTrees
from gputree.table.source import is_dask
from gputree.tree.packed import PackedTree, flatten_forest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Staged predictions send the rows down about this many trees at a time.
_TREES_PER_STAGE_BATCH = 16


class BaseBooster(ReasonsMixin, ManyTreesMixin, BaseModel):
    """A model that adds up the values of many small regression trees."""

    #: The parameter that counts the rounds.
    _rounds_parameter: ClassVar[str]
    #: The fitted estimator that scores start from, if `init` is one.
    _fitted_init: Any = None
    #: An X whose raw scores need not be computed, with those. Only a scorer's copy has one.
    _known_scores: tuple[Any, np.ndarray] | None = None
    _flat_forests: list[FlatForestCache]

    warm_start: bool

    predict_quantiles = MissingMethod(FOR_QUANTILES)

    # Fitting.

    @abstractmethod
    def _boosting_parameters(self) -> BoostingParameters: ...

    def _tree_parameters(self, n_cols: int) -> Parameters:
        return self._parameters()

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        validation: UserRows | None = None,
        monitor: Callable[..., Any] | None = None,
    ) -> Self:
        boosting = self._boosting_parameters()
        data = self._read_input(X, y, sample_weight, validation.data if validation else None)
        result = fit_booster(
            self._tree_parameters(data.source.shape[1]),
            boosting,
            UserRows(X, data),
            validation,
            self._warm_start_from(data, boosting.n_rounds),
            Callbacks(self._copy_as, monitor),
        )
        self._adopt(*result)
        return self

    def _warm_start_from(self, data: InputData, n_rounds: int) -> FittedBooster | None:
        if not checks.check_flag("warm_start", self.warm_start) or not self.__sklearn_is_fitted__():
            return None
        if n_rounds < self._n_rounds:
            raise ValueError(
                f"{self._rounds_parameter}={n_rounds} must be larger than or equal to the "
                f"{self._n_rounds} rounds so far when warm_start==True."
            )
        self._check_columns(data.source)
        return FittedBooster(self._fit_result, self._fitted_init)

    def _copy_as(self, result: FittedBooster, known: tuple[Any, np.ndarray] | None) -> Self:
        model = copy.copy(self)
        model._adopt(*result)
        model._known_scores = known
        return model

    def _adopt(self, fitted: Fitted, init: Any = None) -> None:
        boosting = fitted.boosting
        assert boosting is not None
        if not isinstance(fitted.trees, PackedTrees):  # As from a model file.
            fitted = replace(fitted, trees=PackedTrees(list(map(PackedTree.of, fitted.trees)), 1))
        attributes = {
            "n_trees_per_iteration_": boosting.n_scores,
            "_fitted_init": init,
            "_flat_forests": [FlatForestCache() for _ in range(boosting.n_scores)],
        }
        self._replace_fit(fitted, attributes | self._own_attributes(fitted, boosting))

    @abstractmethod
    def _own_attributes(self, fitted: Fitted, boosting: Boosting) -> dict[str, Any]:
        """Return the public attributes that only this kind of booster has."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_flat_forests", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._flat_forests = [FlatForestCache() for _ in range(self._boosting.n_scores)]

    # Reading the fitted value.

    @property
    def _boosting(self) -> Boosting:
        self._check_fitted()
        assert self._fit_result.boosting is not None
        return self._fit_result.boosting

    @property
    def _n_rounds(self) -> int:
        return len(self._fit_result.trees) // self._boosting.n_scores

    def _with_current_trees(self, fitted: Fitted) -> Fitted:
        if self._fitted_init is not None:
            raise ValueError(
                f"This model starts from the predictions of its init, a "
                f"{type(self._fitted_init).__name__}, which its trees alone do not give. So it "
                "cannot be saved, exported or explained. Pickle it, or fit it with init=None."
            )
        return fitted

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of what the splits of all trees have gained."""
        self._check_fitted()
        gains = np.zeros(len(self._fit_result.schema.columns))
        for tree in self._fit_result.packed_trees:
            if tree.n_splits:
                of_splits = tree.at_splits("decrease") * tree.at_splits("impurity")[0]
                gains += np.bincount(tree.at_splits("feature"), of_splits, len(gains))
        return gains / (gains.sum() or 1.0)

    # Predicting.

    def _predict(self, method: str, X: Any, decode: Decoder) -> Array:
        if not is_dask(X):
            return self._predict_here(X, decode)
        no_scores = np.empty((0, self._boosting.n_scores))
        return self._call_on_partitions(method, X, decode(self._fit_result, no_scores))

    def _predict_here(self, X: Any, decode: Decoder) -> Array:
        boosting = self._boosting
        fitted = self._fit_result
        if self._known_scores is not None and X is self._known_scores[0]:
            return decode(fitted, self._known_scores[1])

        trees = fitted.packed_trees
        with self._backend_for(X, len(trees)) as (backend, table):
            by_score = []
            for score, cache in enumerate(self._flat_forests):
                own_trees = trees[score :: boosting.n_scores]
                if not own_trees:  # A scorer may ask before the first round.
                    by_score.append(np.full((len(table.values), 1), boosting.baseline[score]))
                    continue
                forest = _starting_at(boosting.baseline[score], cache.get(own_trees, table.kinds))
                by_score.append(backend.vote(table, forest, leaves=False))
            sums = by_score[0]
            if len(by_score) > 1:
                sums = namespace(sums).concatenate(by_score, axis=1)
            return decode(fitted, sums + self._initial_scores(X, sums))

    def _initial_scores(self, X: Any, like: Array) -> Array:
        """Return what `init` adds to the trees' sums."""
        if self._fitted_init is None:
            return 0.0
        boosting = self._boosting
        scores = initial_scores(self._fitted_init, boosting.link, boosting.n_scores, X, len(like))
        return namespace(like).asarray(scores)

    def _staged(self, X: Any, decode: Decoder) -> Iterator[Array]:
        """Yield the decoded scores after each round. The last are `_predict_here`'s to the bit."""
        boosting = self._boosting
        fitted = self._fit_result
        if is_dask(X):
            raise TypeError("Staged predictions need the rows in this process. Pass X.compute().")
        n_scores = boosting.n_scores
        sums = initial = None
        batch_size = n_scores * max(_TREES_PER_STAGE_BATCH // n_scores, 1)
        for span in slices(len(fitted.trees), batch_size):
            # The device is not held while the caller runs.
            with self._backend_for(X, len(fitted.trees)) as (backend, table):
                forest = flatten_forest(fitted.packed_trees[span], table.kinds)
                leaves = backend.vote(table, forest, leaves=True)
                xp = namespace(leaves)
                values = xp.asarray(forest.values[:, 0])[leaves]
                if sums is None:
                    sums = xp.asarray(boosting.baseline)
                    initial = self._initial_scores(X, leaves)
            for trees_of_round in slices(values.shape[1], n_scores):
                with beside(values):
                    sums = sums + values[:, trees_of_round]
                    result = decode(fitted, sums + initial)
                yield result

    # Drawing.

    @abstractmethod
    def _curves(self) -> tuple[np.ndarray, np.ndarray, str, int]:
        """Return the training and validation curves, lower being better, a label and a start."""

    def plot_learning_curve(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss after each round, on the training rows and on any validation rows.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn in.
        """
        from gputree.export.charts import learning_curve_chart

        train, validation, label, first_round = self._curves()
        checks.check_axes(ax)
        return learning_curve_chart(train, validation, ax, ylabel=label, first_round=first_round)


def _starting_at(baseline: float, forest: FlatForest) -> FlatForest:
    """Add the baseline to the first tree's leaves, so that sums are rounded as in training."""
    second_root = int(forest.roots[1]) if len(forest.roots) > 1 else len(forest.routes.nodes)
    n_leaves = second_root + 1 if second_root >= 0 else ~second_root
    values = forest.values.copy()
    values[:n_leaves] += baseline
    return forest._replace(values=values)
