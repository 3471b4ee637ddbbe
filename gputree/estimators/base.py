"""What all the estimators share."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, metadata_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from gputree.backends import devices
from gputree.backends.arrays import as_array, namespace, to_host
from gputree.backends.records import Array, Table
from gputree.estimators import parameters
from gputree.estimators.deploying import Deployable
from gputree.estimators.fitting import Job, Rows, on_device, rows_of
from gputree.estimators.reading import Readable
from gputree.grow.settings import Algorithm
from gputree.pruning.cost_complexity import impurity_sequence
from gputree.pruning.method import Evidence, Method, Pruned
from gputree.table.source import Source
from gputree.tree.routing import Router

#: Attributes that a new fit may lack, and must then not inherit from the last.
_NOT_ALWAYS_SET = "feature_names_in_", "pruning_table_"


class BaseTree(Readable, Deployable):
    #: The algorithm for each value of `criterion`, or for None if there is no such parameter.
    _algorithms: ClassVar[Mapping[str | None, Algorithm]]
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    device: str
    n_jobs: int | None
    memory_limit: int | str | None
    pruning: str | Method | None
    ccp_alpha: float

    def _store(self, given: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, given[name])

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Grow and prune the tree. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_cols)
            On the host or a GPU. NaN, None and NaT are missing values.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Not negative. A row of weight 0 is left out.
        check_input : bool
            Accepted as in scikit-learn. Input is always checked.
        X_val, y_val, sample_weight_val : optional
            Validation rows for `pruning`. A method that needs them and gets none holds out a
            quarter of the rows, drawn by `random_state`.
        groups : array of shape (n_rows,), optional
            For the splitter of cost-complexity pruning.
        """
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        method = parameters.pruning_of(self.pruning, self.ccp_alpha)
        rows = Rows(Source(X), y, sample_weight)
        validation = rows_of(X_val, y_val, sample_weight_val, "_val")
        if validation and not (method and method.uses_validation):
            warnings.warn(f"X_val is not used with pruning={self.pruning!r}.", stacklevel=2)
        # All is learned by a stand-in, whose attributes replace ours in one step at the end.
        new = type(self)(**self.get_params(deep=False))
        validate_data(new, rows.source.shaped, skip_check_array=True)
        new._run(rows.source, lambda job: job.fit(rows, validation, groups, method))
        kept = {name: value for name, value in vars(self).items() if name not in _NOT_ALWAYS_SET}
        self.__dict__ = kept | vars(new)
        return self

    def _run(self, source: Source, work: Callable[[Job], Pruned]) -> None:
        self._adopt(on_device(self.device, self.n_jobs, source, lambda *on: work(Job(self, *on))))

    def _table(self, source: Source) -> Table:
        try:
            validate_data(self, source.shaped, skip_check_array=True, reset=False)
        except ValueError as error:
            if source.name == "X":
                raise
            raise ValueError(f"{source.name} does not have the columns of X. {error}") from None
        return self._schema.table(source)

    def _adopt(self, pruned: Pruned) -> None:
        self.tree_ = pruned.tree
        self.__dict__.pop("pruning_table_", None)
        if pruned.table is not None:
            self.pruning_table_ = Bunch(**pruned.table)

    def prune(
        self,
        method: str | Method | None = None,
        *,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        max_leaves: int | None = None,
    ) -> Self:
        """Return a pruned copy, without growing the tree again.

        Parameters
        ----------
        method : str or an object from `gputree.pruning`
        X, y, sample_weight, groups : optional
            The rows that `fit` was given, for folds and for subtree raising.
        X_val, y_val, sample_weight_val : optional
            Validation rows.
        max_leaves : int, optional
            In place of `method`: take the largest tree of the cost-complexity sequence that fits.
        """
        check_is_fitted(self)
        result, chosen = copy.copy(self), parameters.pruning_of(method, 0.0)
        if (chosen is None) == (max_leaves is None):
            raise ValueError("Pass either a pruning method or max_leaves.")
        if chosen is None:
            limit = parameters.whole("max_leaves", max_leaves, 1)
            tree, path = self.tree_, impurity_sequence(self.tree_)
            if tree.n_leaves > limit:
                tree = path.at(path.alphas[np.argmax(path.leaves <= limit)])
            result._adopt(Pruned(tree, path.table()))
            return result
        chosen.check(self._answers.n_classes)
        result.pruning, result.ccp_alpha = method, 0.0
        rows = rows_of(X, y, sample_weight)
        validation = rows_of(X_val, y_val, sample_weight_val, "_val")
        if given := rows or validation:
            result._run(given.source, lambda job: job.prune(rows, validation, groups, chosen))
        else:
            result._adopt(chosen.prune(self.tree_, Evidence(self._answers.n_classes)))
        return result

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow an unpruned tree. Return its distinct `ccp_alphas`, and the `impurities` at each."""
        path = impurity_sequence(
            clone(self).set_params(pruning=None, ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        )
        return Bunch(ccp_alphas=path.alphas, impurities=path.costs)

    @contextmanager
    def _routed(self, X: Any) -> Iterator[Router]:
        check_is_fitted(self)
        parameters.check_placement(self.device, self.n_jobs)
        source = Source(X)
        table = self._table(source)
        device = devices.choose_to_predict(self.device, self.n_jobs, table.values.size, source.card)
        kernels = devices.load(device.backend)
        with kernels.activate(device, fitting=False) as context:
            yield Router(kernels, context, self.tree_, table)

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Return the number of the leaf that each row ends in.

        In ID3, a level with no branch ends at its split. In C4.5, a missing value takes the
        heaviest branch.
        """
        with self._routed(X) as router:
            return router.leaves()

    def _predicted(self, X: Any, answer: Callable[[np.ndarray], np.ndarray]) -> Array:
        """Apply `answer` to each row's class shares or mean, and give the result where X is."""
        with self._routed(X) as router:
            stops, value = router.stops, self.tree_.value[:, 0]
            if isinstance(stops, np.ndarray) and len(stops) < len(value):
                result = answer(value[stops])
            else:
                by_node = answer(value)
                if by_node.dtype.kind not in "biuf":  # A card holds no text.
                    stops = to_host(stops)
                result = namespace(stops).asarray(by_node).take(stops, axis=0)
            if len(router.divided):
                xp = namespace(result)
                result[xp.asarray(router.divided)] = xp.asarray(answer(router.mixed()))
            return result

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> float:
        y, weights = (a if a is None else to_host(as_array(a, "y")) for a in (y, sample_weight))
        return float(metric(y, to_host(self.predict(X)), sample_weight=weights))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        check_is_fitted(self)
        return self.tree_.importances()

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves, empty branches included."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
