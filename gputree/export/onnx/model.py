"""Puts the ONNX model together, from its inputs to its predictions."""

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper

from gputree.export.fitted import Boosting, Fitted
from gputree.export.onnx import routing
from gputree.export.onnx.graph import ML_DOMAIN, ROWS, GraphBuilder
from gputree.export.onnx.inputs import input_matrix
from gputree.export.onnx.nodes import FlatNodes, flatten_trees
from gputree.table.values import Family
from gputree.tree.tree import Missing
from gputree.version import __version__

#: Those of ONNX 1.15, the first that can look up float64 levels.
_IR_VERSION = 9
_OPSET_VERSIONS = {"": 20, ML_DOMAIN: 4}
#: C4.5's probabilities that agree to 14 places tie, as in `predict`.
_TIE_SCALE = 1e14


def to_onnx(fitted: Fitted, dtype: DTypeLike | None, missing_text: object) -> onnx.ModelProto:
    """Return a model that predicts as `fitted` does.

    `dtype` and `missing_text` are the user's arguments to an estimator's `to_onnx`, unchecked.
    """
    if not isinstance(missing_text, str):
        raise ValueError(f"missing_text must be a string, not {missing_text!r}.")
    input_dtype = _input_dtype(fitted, dtype)
    nodes, used_columns = _drop_unused_columns(flatten_trees(fitted))
    graph = GraphBuilder()
    X = input_matrix(graph, fitted, used_columns, input_dtype, missing_text)

    if fitted.boosting is None:
        _add_tree_outputs(graph, X, nodes, fitted)
    else:
        scores = _raw_scores(graph, X, nodes, fitted.boosting)
        _add_booster_outputs(graph, scores, fitted.boosting.link, fitted.classes)
    _check_input_names(graph.proto)

    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSET_VERSIONS.items()]
    return helper.make_model(
        graph.proto,
        ir_version=_IR_VERSION,
        opset_imports=opsets,
        producer_name="gputree",
        producer_version=__version__,
    )


def _input_dtype(fitted: Fitted, dtype: DTypeLike | None) -> np.dtype:
    """Return the type in which numbers are passed: by default float32 only if all were so."""
    if dtype is None:
        columns = fitted.schema.columns
        dtypes = {column.dtype for column in columns if column.family == Family.NUMBER}
        all_float32 = dtypes == {np.dtype(np.float32)}
        return np.dtype(np.float32 if all_float32 else np.float64)
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise ValueError(f"dtype must be None, 'float32' or 'float64', not {dtype!r}.")
    return np.dtype(dtype)


def _drop_unused_columns(nodes: FlatNodes) -> tuple[FlatNodes, np.ndarray]:
    """Number the columns among those that some split uses. Return the nodes, and those columns."""
    is_split = nodes.is_split
    used_columns = np.unique(nodes.column[is_split])
    renumbered = np.where(is_split, used_columns.searchsorted(nodes.column), 0)
    return nodes._replace(column=renumbered), used_columns


def _add_tree_outputs(graph: GraphBuilder, X: str, nodes: FlatNodes, fitted: Fitted) -> None:
    """Add the outputs of a tree or a forest."""
    # `values` has the shape (n_rows, n_outputs, n_classes), where regression has one "class".
    first_tree = fitted.trees[0]
    divides_rows = first_tree.missing == Missing.SHARED and first_tree.node_count > 1
    if divides_rows:
        probabilities = routing.c45_probabilities(graph, X, nodes, first_tree)
        values = graph.op("Unsqueeze", probabilities, [1])
    else:
        tree_values = graph.op("Gather", nodes.value, routing.final_nodes(graph, X, nodes))
        values = graph.op("Div", _sum_in_order(graph, tree_values), float(len(nodes.tree_sizes)))

    if fitted.classes is None:
        _add_regression_output(graph, values, fitted.n_outputs)
    else:
        _add_class_outputs(graph, values, fitted.classes, round_ties=divides_rows)


def _sum_in_order(graph: GraphBuilder, tree_values: str) -> str:
    """Sum over axis 1. CumSum adds in order, as `predict` does, so that even ties fall alike."""
    tree_axis = 1
    running_sums = graph.op("CumSum", tree_values, tree_axis)
    return graph.op("Gather", running_sums, -1, axis=tree_axis)


def _raw_scores(graph: GraphBuilder, X: str, nodes: FlatNodes, boosting: Boosting) -> str:
    """Return a booster's raw scores, of shape (n_rows, n_scores)."""
    # The first round's values take in the baseline, since a sum starts with that.
    starts = np.repeat(boosting.baseline, nodes.tree_sizes[: boosting.n_scores])
    node_values = nodes.value[:, 0, 0].copy()
    node_values[: len(starts)] += starts
    tree_values = graph.op("Gather", node_values, routing.final_nodes(graph, X, nodes))
    n_rounds = len(nodes.tree_sizes) // boosting.n_scores
    by_round = graph.op("Reshape", tree_values, [-1, n_rounds, boosting.n_scores])
    return _sum_in_order(graph, by_round)


def _add_booster_outputs(
    graph: GraphBuilder, scores: str, link: str, classes: list[np.ndarray] | None
) -> None:
    if classes is None:
        numbers = graph.op("Exp", scores) if link == "log" else scores
        graph.add_output(graph.op("Squeeze", numbers, [1]), "prediction", np.float64, [ROWS])
        return

    # Of two classes, the first has the score 0, or under "half_logit" the second's negative.
    if link != "softmax":
        factors = [0.0, 1.0] if link == "logit" else [-1.0, 1.0]
        scores = graph.op("Mul", scores, factors)
    probabilities = graph.op("Softmax", scores, axis=1)
    _add_label_and_probabilities(graph, classes[0], scores, probabilities, suffix="")


def _add_regression_output(graph: GraphBuilder, values: str, n_outputs: int) -> None:
    if n_outputs == 1:
        means = graph.op("Squeeze", values, [1, 2])
        graph.add_output(means, "prediction", np.float64, [ROWS])
    else:
        means = graph.op("Squeeze", values, [2])
        graph.add_output(means, "prediction", np.float64, [ROWS, n_outputs])


def _add_class_outputs(
    graph: GraphBuilder, values: str, classes_by_output: list[np.ndarray], round_ties: bool
) -> None:
    """Add "label" and "probabilities". With several outputs, their names end in its number."""
    for output, classes in enumerate(classes_by_output):
        # `values` is padded for the outputs that have fewer classes than others.
        padded = graph.op("Gather", values, output, axis=1)
        starts = [0]
        ends = [len(classes)]
        axes = [1]
        probabilities = graph.op("Slice", padded, starts, ends, axes)

        scores = probabilities
        if round_ties:
            scaled = graph.op("Mul", probabilities, _TIE_SCALE)
            scores = graph.op("Round", scaled)
        suffix = f"_{output}" if len(classes_by_output) > 1 else ""
        _add_label_and_probabilities(graph, classes, scores, probabilities, suffix)


def _add_label_and_probabilities(
    graph: GraphBuilder, classes: np.ndarray, scores: str, probabilities: str, suffix: str
) -> None:
    """The label is the first class of highest score. Both inputs are (n_rows, n_classes)."""
    best_class = graph.op("ArgMax", scores, axis=1, keepdims=0)
    labels = _as_onnx_labels(classes)
    label = graph.op("Gather", labels, best_class)
    graph.add_output(label, f"label{suffix}", labels.dtype, [ROWS])
    graph.add_output(probabilities, f"probabilities{suffix}", np.float64, [ROWS, len(classes)])


def _as_onnx_labels(classes: np.ndarray) -> np.ndarray:
    """Booleans and numbers keep their type. All other classes become strings."""
    if classes.dtype.kind in "biuf":
        return classes
    return np.array([str(label) for label in classes], object)


def _check_input_names(graph: onnx.GraphProto) -> None:
    input_names = {value.name for value in graph.input}
    output_names = {value.name for value in graph.output}
    clashes = input_names & output_names
    if clashes:
        raise ValueError(f"{min(clashes)!r} is the name of an output. Pass other feature_names.")
