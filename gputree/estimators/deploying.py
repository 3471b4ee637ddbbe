"""The methods by which a tree or a forest leaves Python."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from gputree.estimators.loading import public_estimators
from gputree.estimators.model import Model
from gputree.export.saved import document
from gputree.export.sql.expression import sql
from gputree.export.writing import replacing


class Deployable(Model):
    def _as_public(self) -> tuple[str, dict[str, Any]]:
        """Return the class's name and parameters. A user's subclass counts as its base."""
        ours = public_estimators().values()
        cls: Any = next(cls for cls in type(self).__mro__ if cls in ours)
        return cls.__name__, {k: v for k, v in vars(self).items() if k in cls._get_param_names()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all, for `gputree.load` of any later release.

        A RandomState among the parameters is saved as None. Of a splitter only the description is
        kept, so set `cv` again before fitting the loaded model anew.
        """
        saved = document.Saved(*self._as_public(), self._fitted())
        with replacing(path) as draft:
            document.write(draft, saved)

    def to_sql(
        self,
        dialect: str = "sqlite",
        *,
        probability: Any = None,
        output: int | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> str:
        """Return one SQL expression over the columns that gives `predict`'s answer.

        Parameters
        ----------
        dialect : {"sqlite", "duckdb", "postgres", "mysql", "bigquery"}
        probability : a class, optional
            Give the probability of this class instead.
        output : int, optional
            Which output to give, if y had several.
        feature_names : list of str, optional
            The columns' names in the database. By default the frame's, else x0, x1 and so on.
        """
        return sql(self._fitted(feature_names), dialect, probability, output)

    def to_onnx(
        self,
        *,
        dtype: Any = None,
        missing_text: str = "",
        feature_names: Sequence[str] | None = None,
    ) -> Any:
        """Return an `onnx.ModelProto` that gives `label` and `probabilities`, or `prediction`.

        If all columns held numbers, its input is the matrix `X`. Otherwise each column is an input
        of shape (n_rows, 1) under its own name, with times as float64 microseconds.

        Parameters
        ----------
        dtype : {"float32", "float64"}, optional
            The type in which numbers are passed. By default float32 only if all were so in `fit`.
        missing_text : str
            What is passed for a missing text, since ONNX has no null.
        feature_names : list of str, optional
        """
        if find_spec("onnx") is None:
            raise ImportError("to_onnx needs the onnx package: pip install 'gputree-trainer[onnx]'")
        from gputree.export.onnx.model import to_onnx

        return to_onnx(self._fitted(feature_names), dtype, missing_text)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's estimator of the same name, fitted, with the same nodes.

        It serves `plot_tree`, `export_text` and SHAP. ValueError says why if scikit-learn cannot
        express the model: only CART's splits of numbers and booleans carry over.
        """
        from gputree.export.scikit_learn import to_sklearn

        return to_sklearn(self._fitted(), *self._as_public())
