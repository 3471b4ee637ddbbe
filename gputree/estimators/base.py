"""What all models share: the fitted value, the way to a prediction, and the exports."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from gputree.backends import devices
from gputree.backends.protocol import Backend
from gputree.backends.records import Array, Table
from gputree.distributed.prediction import predict_lazily
from gputree.distributed.source import DaskSource
from gputree.estimators import checks, shap_values
from gputree.estimators.attributes import public_attributes, with_attributes
from gputree.estimators.fit.inputs import AnySource, InputData, open_source
from gputree.estimators.fit.parameters import Criteria, Parameters
from gputree.estimators.fit.targets import TargetSchema
from gputree.estimators.pickles.state import from_plain_state, to_plain_state
from gputree.estimators.prediction import Decoder
from gputree.estimators.warm_up.choice import backend_to_predict
from gputree.export.fitted import Fitted
from gputree.export.saved import document
from gputree.export.sql.expression import sql
from gputree.export.writing import replacing
from gputree.table.source import Source, is_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto

#: The `__module__` of every public estimator, and so the path under which pickles name it.
PUBLIC_MODULE = "gputree"
#: The value that gives the earlier behaviour, for each parameter whose default does not.
_WHEN_ABSENT = {"regularize_categories": False, "keep_targets": False, "oob_importances": False}


class BaseModel(BaseEstimator, ABC):
    """An estimator that keeps the one frozen value that its fit returned.

    A subclass's `fit` passes `_parameters()` and `_read_input(...)` to a function in `fit/`, and
    the result to `_adopt`. Nothing changes before that, so a failed fit leaves the old model whole.
    """

    _criteria: ClassVar[Criteria]
    #: What the fit left. `_fitted()` completes it from the public attributes, which users may set.
    _fit_result: Fitted

    device: str
    n_jobs: int | None

    # Fitting.

    def _parameters(self) -> Parameters:
        return Parameters.of(self, criteria=self._criteria, classify=is_classifier(self))

    def _read_input(
        self, X: Any, y: Any, sample_weight: Any, validation: InputData | None = None
    ) -> InputData:
        """Return the rows of a fit with their columns' names, which `validation` must share."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        source = open_source(X)
        # scikit-learn reads the names by setting them on an estimator, which must not be this one.
        scratch = copy.copy(self)
        validate_data(scratch, source.header, skip_check_array=True)
        if validation is not None:
            scratch._check_columns(validation.source)
        names = getattr(scratch, "feature_names_in_", None)
        return InputData(source, y, sample_weight, None if names is None else names.tolist())

    @abstractmethod
    def _adopt(self, fitted: Fitted) -> None:
        """Become the model that a fit or a file describes, by a call of `_replace_fit`."""

    def _replace_fit(self, fitted: Fitted, attributes: dict[str, Any]) -> None:
        """Drop all attributes of an earlier fit, and set those of `fitted` and these besides."""
        unfitted = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        # One assignment, so that not even Ctrl-C leaves half of each model.
        self.__dict__ = unfitted | {"_fit_result": fitted} | public_attributes(fitted) | attributes

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit_result" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        is_cart = not any(algorithm.multiway for algorithm in self._criteria.values())
        tags.target_tags.multi_output = is_cart
        return tags

    # Reading the fitted value.

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's check is slow beside one prediction.
            check_is_fitted(self)

    @abstractmethod
    def _with_current_trees(self, fitted: Fitted) -> Fitted:
        """Return `fitted` with the trees of `tree_` or `estimators_`, which users may change."""

    def _fitted(self, feature_names: Sequence[str] | None = None) -> Fitted:
        """Return the model as it is now, with its columns under `feature_names` if given."""
        return self._with_current_trees(self._named(feature_names))

    def _named(self, feature_names: Sequence[str] | None) -> Fitted:
        """As `_fitted`, for a caller that reads no trees."""
        self._check_fitted()
        fitted = with_attributes(self._fit_result, vars(self))
        if feature_names is not None:
            n_cols = len(fitted.schema.columns)
            if isinstance(feature_names, str) or len(feature_names) != n_cols:
                checks.refuse("feature_names", f"a list of {n_cols} names", feature_names)
            fitted = replace(fitted, feature_names=list(map(str, feature_names)))
        return fitted

    @property
    @abstractmethod
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the fall in impurity, as an array of shape (n_features,)."""

    # Predicting.

    @abstractmethod
    def _predict_here(self, X: Any, decode: Decoder) -> Array:
        """Return the decoded values of the rows of X, on the host or the card that holds it."""

    def _predict(self, method: str, X: Any, decode: Decoder) -> Array:
        """As `_predict_here`, or for Dask a lazy array that calls `method` on each partition."""
        if not is_dask(X):
            return self._predict_here(X, decode)
        self._check_fitted()
        fitted = self._fit_result
        if fitted.n_outputs > 1 and method != "predict":
            raise TypeError(f"With several outputs {method} gives a list. Pass X.compute().")
        width = TargetSchema.of(fitted).n_classes or 1
        empty_result = decode(fitted, np.empty((0, fitted.n_outputs, width)))
        if method != "predict":
            empty_result = empty_result[:, 0]
        return self._call_on_partitions(method, X, empty_result)

    def _call_on_partitions(self, method: str, X: Any, empty_result: np.ndarray) -> Array:
        """Return a Dask array of the results of `method`. For no rows, it gives `empty_result`."""
        self._check_fitted()
        self._check_columns(DaskSource(X))
        return predict_lazily(self, method, X, empty_result)

    @contextmanager
    def _backend_for(self, X: Any, n_trees: int = 1) -> Iterator[tuple[Backend, Table]]:
        """Convert X, and hold the device that suits sending it down so many trees."""
        self._check_fitted()
        checks.check_device_and_jobs(self.device, self.n_jobs)
        source = Source(X)
        self._check_columns(source)
        table = self._fit_result.schema.table(source)
        device = devices.choose_to_predict(
            self.device, self.n_jobs, table.values.size, n_trees, source.card
        )
        with devices.activate(device, fitting=False) as backend:
            yield backend_to_predict(backend, self.device), table

    def _check_columns(self, source: AnySource) -> None:
        """Refuse other names or another number of columns than in training."""
        has_names = source.frame is not None or hasattr(self, "feature_names_in_")
        if not has_names and source.shape[1] == self.n_features_in_:
            return  # scikit-learn's check takes longer than one prediction.
        try:
            validate_data(self, source.header, skip_check_array=True, reset=False)
        except ValueError as error:
            if source.name == "X":
                raise
            raise ValueError(f"{source.name} does not have the columns of X. {error}") from None

    # Explaining.

    def shap_values(self, X: Any) -> Array | list[Array]:
        """Return what each column adds to each row's prediction.

        These are the exact Shapley values in which a column that is left out follows the training
        weight down every branch, as in `shap.TreeExplainer` without background data. A category is
        one column. With `expected_value_`, a row's values add up to `predict_proba`, to a
        regressor's `predict`, or to a booster's raw score.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
            On the host or a GPU.

        Returns
        -------
        array of shape (n_samples, n_features) or (n_samples, n_features, n_values)
            Dense, and where X is. The last axis is that of `expected_value_`: classes, outputs or
            raw scores. A classifier of several outputs gives a list, as `predict_proba` does.
        """
        fitted = self._fitted()
        with self._backend_for(X, shap_values.equivalent_trees(fitted)) as (backend, table):
            return shap_values.as_published(fitted, shap_values.compute(backend, table, fitted))

    @property
    def expected_value_(self) -> float | np.ndarray | list[np.ndarray]:
        """What `shap_values` start from: the mean of the leaves, by their training weight.

        It is one number, or an array with one for each class, output or raw score.
        """
        fitted = self._fitted()
        return shap_values.as_published(fitted, shap_values.expected_values(fitted))

    # Copies and pickles.

    def __copy__(self) -> Self:
        """Share the fitted value, which `copy` would otherwise rebuild from plain state."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(vars(self))
        return duplicate

    def __getstate__(self) -> dict[str, Any]:
        return to_plain_state(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._absent_parameters() | from_plain_state(state))

    @classmethod
    def _absent_parameters(cls) -> dict[str, Any]:
        """Return what the parameters stand at in a model that was saved before they existed."""
        names = cls._public_class()._get_param_names()
        return {name: value for name, value in _WHEN_ABSENT.items() if name in names}

    # Exports.

    @classmethod
    def _public_class(cls) -> type["BaseModel"]:
        """Return this class or, for a user's subclass, its base in gputree."""
        return next(base for base in cls.__mro__ if base.__module__ == PUBLIC_MODULE)

    def _public_description(self) -> tuple[str, dict[str, Any]]:
        """Return the public class's name and its parameters."""
        public_class = self._public_class()
        names = public_class._get_param_names()
        parameters = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return public_class.__name__, parameters

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all, for `gputree.load` of any later release.

        A RandomState among the parameters is saved as None. Of a splitter only the description is
        kept, so set `cv` again before fitting the loaded model anew.

        Parameters
        ----------
        path : str or path-like
            The file to write. One that exists is replaced.
        """
        name, parameters = self._public_description()
        for parameter, absent in self._absent_parameters().items():
            if parameters.get(parameter) is absent:  # Earlier releases can then read the file.
                del parameters[parameter]
        saved = document.Saved(name, parameters, self._fitted())
        with replacing(path) as draft:
            document.write(draft, saved)

    def to_sql(
        self,
        dialect: str = "sqlite",
        *,
        probability: Any = None,
        threshold: float | tuple[Any, float] | None = None,
        output: int | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return one SQL expression over the columns that gives what `predict` does.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "mysql", "bigquery"}, default="sqlite"
            The database that will run it.
        probability : one of `classes_`, default=None
            Give the probability of this class instead.
        threshold : float or (class, float), default=None
            Give this class where its probability is at least this, and elsewhere the likeliest
            other class. A number alone is for the second of two classes.
        output : int, default=None
            Which output to give, if y had several.
        feature_names : list of str, default=None
            The columns' names in the database. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        str
            An expression to put after `SELECT`.
        """
        return sql(self._fitted(feature_names), dialect, probability, output, threshold)

    def to_onnx(
        self,
        *,
        dtype: DTypeLike | None = None,
        missing_text: str = "",
        feature_names: Sequence[str] | None = None,
    ) -> "ModelProto":
        """Return the model in ONNX. This needs the `onnx` package.

        If all columns held numbers, its input is the matrix `X`. Otherwise each column is an input
        of shape (n_samples, 1) under its own name, with times as float64 microseconds.

        Parameters
        ----------
        dtype : {"float32", "float64"}, default=None
            The type in which numbers are passed. By default float32 only if all were so in `fit`.
        missing_text : str, default=""
            What is passed for a missing text, since ONNX has no null.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        onnx.ModelProto
            A model whose outputs are `label` and `probabilities`, or `prediction`.
        """
        if find_spec("onnx") is None:
            raise ImportError("to_onnx needs the onnx package: pip install 'gputree-trainer[onnx]'")
        from gputree.export.onnx.model import to_onnx

        return to_onnx(self._fitted(feature_names), dtype, missing_text)

    def to_sklearn(self) -> BaseEstimator:
        """Return scikit-learn's estimator of the same name, fitted, with the same nodes.

        Returns
        -------
        estimator
            One that `plot_tree`, `export_text` and SHAP accept.

        Raises
        ------
        ValueError
            If scikit-learn cannot express the model. Only CART's splits of numbers and booleans
            carry over.
        """
        from gputree.export.scikit_learn import to_sklearn

        name, parameters = self._public_description()
        return to_sklearn(self._fitted(), name, parameters)

    def plot_importances(
        self,
        *,
        ax: "Axes | None" = None,
        max_columns: int | None = 20,
        feature_names: Sequence[str] | None = None,
    ) -> "Axes":
        """Draw `feature_importances_` as bars, largest first.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, in a new figure.
        max_columns : int or None, default=20
            The columns beyond this many share one bar.
        feature_names : list of str, default=None
            The columns' names. By default the frame's, else x0, x1 and so on.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn in.
        """
        from gputree.export.charts import importance_chart

        names = self._named(feature_names).names
        max_columns = checks.check_optional_integer("max_columns", max_columns, 1)
        checks.check_axes(ax)
        return importance_chart(names, self.feature_importances_, ax, max_columns)
