"""`rank_splits`: the table that textbooks work out by hand for the root."""

from dataclasses import replace
from math import prod
from typing import Any

import narwhals as nw
import numpy as np

from gputree.backends.criterion import Criterion
from gputree.backends.keys import MAX_KEY
from gputree.backends.numpy.criteria.entropy import ENTROPY
from gputree.backends.numpy.criteria.gini import GINI
from gputree.backends.numpy.criteria.squared_error import SQUARED_ERROR
from gputree.backends.protocol import Backend
from gputree.backends.records import NodeBatch
from gputree.estimators import checks
from gputree.estimators.fit.context import activate_to_fit
from gputree.estimators.fit.targets import learn_targets
from gputree.estimators.fit.training import dataset_on
from gputree.estimators.warm_up.choice import backend_to_fit
from gputree.grow.column_gains import ColumnGains, measure_columns
from gputree.grow.column_variance import measure_variance
from gputree.grow.node_summary import describe_nodes
from gputree.grow.problem import Problem
from gputree.grow.settings import Algorithm, Settings
from gputree.grow.tallies import request_sides, tally_requests
from gputree.grow.trainer import Trainer
from gputree.table.schema import Schema
from gputree.table.schema import learn as learn_schema
from gputree.table.source import Source
from gputree.tree.thresholds import midpoints
from gputree.tree.tree import Missing


def rank_splits(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    task: str = "classification",
    categorical_features: Any = None,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Measure how well each column alone would split the target `y`.

    A category has a branch for each level, and a number two, at the cut of highest gain. As in
    C4.5, gain is found on the rows whose value is known and multiplied by their share, and split
    information counts the others as one more branch. The Gini index is that of the known rows.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        On the host or a GPU. NaN, None and NaT are missing values.
    y : array-like of shape (n_samples,)
        The classes, or the numbers.
    sample_weight : array-like of shape (n_samples,), default=None
        Not negative. A row of weight 0 is left out.
    task : {"classification", "regression"}, default="classification"
        Whether `y` holds classes or numbers.
    categorical_features : list of names or indices, or a mask, default=None
        The columns that are categories. By default, a frame's category and boolean columns. Text
        always is one.
    device : {"auto", "cuda", "cuda:N", "cpu", "numba", "numpy"}, default="auto"
        Where to count. The result is the same everywhere.
    n_jobs : int, default=None
        Threads of the Numba back end. By default, all the cores that the process may use.

    Returns
    -------
    frame of X's library, or for an array a dict of arrays
        A row for each column, in order: `column`, `cut`, `gain` and `split_info` in bits,
        `gain_ratio` and `gini_index`. `cut` is NaN for a category, and in seconds (since 1970) for
        durations and dates. For regression: `column`, `cut`, `gain`, which is the fall in the mean
        squared error, and `r2`, which is that as a share of the variance.

    Examples
    --------
    >>> from gputree import rank_splits
    >>> ranks = rank_splits([[1, 5], [2, 7], [3, 5], [4, 7]], ["no", "no", "yes", "yes"])
    >>> ranks["cut"].tolist(), ranks["gain"].tolist()
    ([2.5, 6.0], [1.0, 0.0])
    """
    if not isinstance(task, str) or task not in ("classification", "regression"):
        checks.refuse("task", "'classification' or 'regression'", task)
    classify = task == "classification"
    source = Source(X)
    with activate_to_fit(device, n_jobs, source, prod(source.shape)) as backend:
        ranks = _rank(backend, device, source, y, sample_weight, categorical_features, classify)
    if source.frame is None:
        return ranks
    columns = ranks | {"column": source.names}  # A frame's names need not share a type.
    return nw.from_dict(columns, backend=source.frame.implementation).to_native()


def _rank(
    backend: Backend,
    device: str,
    source: Source,
    y: Any,
    sample_weight: Any,
    categorical_features: Any,
    classify: bool,
) -> dict[str, np.ndarray]:
    n_rows, n_cols = source.shape
    target_schema, weighted = learn_targets(
        [(y, "y")], sample_weight, n_rows, classify=classify, class_weight=None
    )
    schema, table = learn_schema(source, weighted.targets.rows, categorical_features, id3=False)
    dataset = dataset_on(backend.device, table, weighted)
    algorithm = Algorithm(ENTROPY if classify else SQUARED_ERROR, Missing.NOWHERE)
    settings = Settings(algorithm, target_schema.n_classes, n_cols)
    problem = Problem.of(dataset, schema.n_levels, settings)
    like_problem = problem if classify else _regression_tree_of_categories(problem)
    backend = backend_to_fit(backend, device, n_rows * n_cols, like_problem, n_rows)
    trainer = Trainer(backend, dataset, problem, None)
    measures = _rank_by_entropy(trainer, schema) if classify else _rank_by_variance(trainer, schema)
    return {"column": np.array(source.names)} | measures


def _regression_tree_of_categories(problem: Problem) -> Problem:
    """Return a fit that needs the kernels of a ranking, as no multiway regression can be grown."""
    settings = replace(problem.settings, algorithm=Algorithm(SQUARED_ERROR))
    return problem._replace(settings=settings, n_levels=np.maximum(problem.n_levels, 1))


def _rank_by_entropy(trainer: Trainer, schema: Schema) -> dict[str, np.ndarray]:
    best = _measure_root(trainer, ENTROPY, thresholds=None)
    has_cut = best.usable & (schema.n_levels == 0)
    by_gini = _measure_root(trainer, GINI, np.where(has_cut, best.highest_left, MAX_KEY))
    cuts = _cuts(trainer, schema, best.highest_left, best.lowest_right)
    return {
        "cut": np.where(has_cut, cuts, np.nan),
        "gain": best.gain,
        "split_info": best.split_info,
        "gain_ratio": best.gain / np.where(best.split_info > 0, best.split_info, 1.0),
        "gini_index": by_gini.branch_impurity,
    }


def _rank_by_variance(trainer: Trainer, schema: Schema) -> dict[str, np.ndarray]:
    best = measure_variance(*trainer.unbinned_root(keep_codes=True))
    cuts = _cuts(trainer, schema, best.highest_left, best.lowest_right)
    return {
        "cut": np.where(best.has_cut, cuts, np.nan),
        "gain": best.share * best.variance,
        "r2": best.share,
    }


def _cuts(
    trainer: Trainer, schema: Schema, highest_left: np.ndarray, lowest_right: np.ndarray
) -> np.ndarray:
    """Return the value midway between two keys of each column, with times in seconds."""
    cuts, _, _ = midpoints(highest_left, lowest_right, trainer.dataset.table.kinds)
    return cuts / np.array([column.keys_per_second for column in schema.columns])


def _measure_root(
    trainer: Trainer, criterion: Criterion, thresholds: np.ndarray | None
) -> ColumnGains:
    """Measure every column: numbers at the keys `thresholds` [n_cols], or else at their best cuts.

    Each field of the result is [n_cols].
    """
    workspace, root = trainer.unbinned_root(keep_codes=True, criterion=criterion)
    totals = describe_nodes(workspace.stages, workspace.objective, root).totals
    root["min_weight"] = 1  # Any side that is not empty will do.

    n_cols = len(workspace.kinds)
    requests = tally_requests(workspace, root, np.zeros(n_cols, np.int64), np.arange(n_cols))
    if thresholds is not None:
        request_sides(workspace, requests, thresholds)
    batch = NodeBatch(root, totals, np.arange(n_cols)[None])
    gains = measure_columns(workspace, batch, requests)
    return ColumnGains._make(field[0] for field in gains)
