"""What the classifier and the regressor share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import metadata_routing
from sklearn.utils.validation import check_is_fitted, validate_data

from gputree.backends import devices
from gputree.backends.arrays import as_array, beside, card_of, namespace, on_card, to_host
from gputree.backends.protocol import Device
from gputree.backends.records import Array, Table, Targets
from gputree.estimators.parameters import check_placement, memory_bytes, settings_of
from gputree.export.text import tree_text
from gputree.grow.grower import grow
from gputree.table.columns import read_columns
from gputree.tree.model import Tree


class BaseTree(BaseEstimator):
    _criteria: ClassVar[Mapping[str, int]]
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED}
    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    device: str
    n_jobs: int | None
    memory_limit: int | str | None
    tree_: Tree

    def _store(self, parameters: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, parameters[name])

    def _read_targets(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Targets, float, dict[str, Any]]:
        """Return the targets, the unit of their weights, and the attributes that they settle."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array or frame of shape (n_rows, n_cols)
            Numbers, on the host or a GPU. NaN is a missing value.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Not negative. A row of weight 0 is left out.
        check_input : bool
            Accepted as in scikit-learn. Input is always checked, which needs no pass over X.
        """
        check_placement(self.device, self.n_jobs)
        memory_limit = memory_bytes(self.memory_limit)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = read_columns(X)
        n_rows, n_cols = table.values.shape
        names = BaseEstimator()
        validate_data(names, X, skip_check_array=True)
        device = devices.choose(self.device, self.n_jobs, n_rows * n_cols, card_of(table.values))
        with devices.load(device.backend).activate(device, fitting=True) as context:
            tree, fitted = self._grow(device, context, table, y, sample_weight, memory_limit)
        fitted.update(vars(names), tree_=tree, n_features_in_=n_cols, n_outputs_=1)
        fitted["device_"] = device.backend
        kept = {name: value for name, value in vars(self).items() if name != "feature_names_in_"}
        self.__dict__ = kept | fitted
        return self

    def _grow(
        self,
        device: Device,
        context: Any,
        table: Table,
        y: Any,
        sample_weight: Any,
        memory_limit: int | None,
    ) -> tuple[Tree, dict[str, Any]]:
        targets, unit, fitted = self._read_targets(y, sample_weight, len(table.values))
        shape, n_classes = (len(targets.rows), len(table.kinds)), fitted.get("n_classes_", 0)
        settings = settings_of(self.get_params(deep=False), self._criteria, shape, n_classes)
        if device.backend != "cuda":
            table = Table(to_host(table.values), table.kinds)
            targets = Targets(*(part if part is None else to_host(part) for part in targets))
        tree = grow(devices.load(device.backend), context, table, targets, settings, memory_limit)
        with np.errstate(over="ignore"):
            tree.weighted_n_node_samples *= unit
        return tree, fitted | {"max_features_": settings.max_columns}

    def _device_to_predict(self, table: Table) -> Device:
        """Follow `device` where this machine can, so that a fitted model predicts anywhere."""
        check_placement(self.device, self.n_jobs)
        resident, (word, card) = card_of(table.values), devices.parse(self.device)
        size = table.values.size
        if resident is not None:
            return devices.choose("cuda", None, size, resident)
        # Sending a table to a card takes longer than walking its rows down one tree.
        if word == "auto" or (word != "cpu" and devices.problem(word, card or 0)):
            name = "cpu" if size >= devices.NUMBA_MIN_CELLS else "numpy"
            return devices.choose(name, self.n_jobs, size, None)
        return devices.choose(self.device, self.n_jobs, size, None)

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Return the number of the leaf that each row ends in."""
        check_is_fitted(self)
        table = read_columns(X)
        shaped = X if card_of(table.values) is None else table.values  # X may be a bare pointer.
        validate_data(self, shaped, skip_check_array=True, reset=False)
        device = self._device_to_predict(table)
        kernels = devices.load(device.backend)
        with kernels.activate(device, fitting=False) as context:
            return kernels.predict(context, table, self.tree_.routes(table.kinds))

    def _answers(self, X: Any, answer: Callable[[np.ndarray], np.ndarray]) -> Array:
        """Apply `answer` to the value of each row's leaf, and give the result where X is."""
        leaves, value = self.apply(X), self.tree_.value[:, 0]
        if isinstance(leaves, np.ndarray) and len(leaves) < len(value):
            return answer(value[leaves])
        by_node = answer(value)
        if by_node.dtype.kind not in "biuf":  # A card holds no text.
            leaves = to_host(leaves)
        with beside(leaves):
            return namespace(leaves).asarray(by_node).take(leaves, axis=0)

    def _score(self, metric: Callable[..., Any], X: Any, y: Any, sample_weight: Any) -> float:
        y, weights = (to_host(as_array(a, "y")) if on_card(a) else a for a in (y, sample_weight))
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
        check_is_fitted(self)
        return self.tree_.n_leaves

    def to_text(
        self, *, max_depth: int | None = None, feature_names: Sequence[str] | None = None
    ) -> str:
        """Return the tree as indented rules: all of it, or the splits above `max_depth`.

        Columns are called by `feature_names`, else by the frame's names, else x0, x1 and so on.
        """
        check_is_fitted(self)
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", None)
        return tree_text(self.tree_, feature_names, getattr(self, "classes_", None), max_depth)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
