"""Three ways for a graph to send the rows of its matrix down the trees.

The runtime's own tree operator is the fastest. A loop of ordinary operators serves the models that
are too large for it. C4.5 divides a row among branches, and so needs a third way.
"""

import numpy as np
from onnx import TensorProto, numpy_helper

from gputree.backends.ranges import offsets, positions, range_numbers
from gputree.export.onnx.binary_nodes import MAX_NODES_PER_LEVEL, binary_nodes
from gputree.export.onnx.graph import ROWS, GraphBuilder, Shape
from gputree.export.onnx.nodes import FlatNodes, fits_in_graph
from gputree.tree.tree import Tree

#: The tree operator returns a node's number as a float32, which holds every integer up to here.
_MAX_ENSEMBLE_TREE_SIZE = 2**24
_NOT_LISTED = -1


def final_nodes(graph: GraphBuilder, X: str, nodes: FlatNodes) -> str:
    """Return the node at which each row stops in each tree, of shape (n_rows, n_trees)."""
    most_binary_nodes = len(nodes.column) + MAX_NODES_PER_LEVEL * len(nodes.level_key)
    fits = fits_in_graph(most_binary_nodes, nodes.value.nbytes)
    if fits and nodes.tree_sizes.max() <= _MAX_ENSEMBLE_TREE_SIZE:
        return _route_by_tree_ensemble(graph, X, nodes)
    return _route_by_loop(graph, X, nodes)


def _route_by_tree_ensemble(graph: GraphBuilder, X: str, nodes: FlatNodes) -> str:
    """Find the leaves with TreeEnsembleRegressor.

    Its sums are float32, so it is asked not for a leaf's value but for the leaf's number in its
    tree. Each tree has a target of its own, so that these numbers are not added up.
    """
    n_trees = len(nodes.tree_sizes)
    roots = offsets(nodes.tree_sizes)
    binary = binary_nodes(nodes)
    # The operator takes the nodes tree by tree, root first, and numbers each tree's from 0.
    tree_ids = range_numbers(nodes.tree_sizes)[binary.origin]
    order = np.argsort(tree_ids, kind="stable")
    node_ids = np.empty_like(order)
    node_ids[order] = positions(np.bincount(tree_ids))

    is_leaf = binary.is_leaf
    leaves = order[is_leaf[order]]
    final_node_ids = binary.origin[leaves] - roots[tree_ids[leaves]]
    has_threshold = nodes.left_child != nodes.right_child
    missing_go_left = has_threshold & (nodes.missing_child == nodes.left_child)
    modes = np.full(len(order), b"BRANCH_LEQ", object)
    modes[is_leaf] = b"LEAF"

    leaf_ids = graph.op(
        "TreeEnsembleRegressor",
        X,
        n_targets=n_trees,
        nodes_treeids=tree_ids[order],
        nodes_nodeids=node_ids[order],
        nodes_modes=modes[order],
        nodes_featureids=nodes.column[binary.origin][order],
        nodes_values_as_tensor=numpy_helper.from_array(binary.threshold[order]),
        nodes_truenodeids=np.where(is_leaf, 0, node_ids[binary.true_child])[order],
        nodes_falsenodeids=np.where(is_leaf, 0, node_ids[binary.false_child])[order],
        nodes_missing_value_tracks_true=missing_go_left[binary.origin][order].astype(int),
        target_treeids=tree_ids[leaves],
        target_nodeids=node_ids[leaves],
        target_ids=tree_ids[leaves],
        target_weights=final_node_ids.astype(np.float32),
    )
    leaf_ids = graph.op("Cast", leaf_ids, to=TensorProto.INT64)
    return graph.op("Add", leaf_ids, roots)


def _route_by_loop(graph: GraphBuilder, X: str, nodes: FlatNodes) -> str:
    """Find the final nodes with a Loop that takes all rows one depth further each time."""
    body = _loop_body(graph, X, nodes)
    n_rows = graph.op("Shape", X, end=1)
    column_shape = graph.op("Concat", n_rows, [1], axis=0)
    roots = graph.op("Expand", offsets(nodes.tree_sizes), column_shape)
    max_iterations = int(nodes.tree_sizes.max())
    keep_going = True
    return graph.op("Loop", max_iterations, keep_going, roots, body=body.proto)


def _loop_body(graph: GraphBuilder, X: str, nodes: FlatNodes) -> GraphBuilder:
    """Return a graph that moves each row from its node to a child, and says if any has moved."""
    body = GraphBuilder(outer=graph)
    shape: Shape = [ROWS, len(nodes.tree_sizes)]
    # Loop passes these two to every body: the number of the iteration, and whether to go on.
    body.add_input(body.new_name(), np.int64, [])
    body.add_input(body.new_name(), bool, [])
    current = body.add_input(body.new_name(), np.int64, shape)

    def at_current(by_node: np.ndarray) -> str:
        return body.op("Gather", graph.constant(by_node), current)

    column = at_current(nodes.column)
    threshold = at_current(nodes.threshold)
    left_child = at_current(nodes.left_child)
    right_child = at_current(nodes.right_child)
    missing_child = at_current(nodes.missing_child)

    x = body.op("GatherElements", X, column, axis=1)
    goes_left = body.op("LessOrEqual", x, threshold)
    child = body.op("Where", goes_left, left_child, right_child)
    if len(nodes.level_key):
        level_child = _look_up_level_child(body, current, x, nodes)
        is_unlisted = body.op("Less", level_child, 0)
        child = body.op("Where", is_unlisted, child, level_child)
    is_missing = body.op("IsNaN", x)
    child = body.op("Where", is_missing, missing_child, child)

    # A child's number is above its parent's, so the steps sum to 0 only if no row has moved.
    steps = body.op("Sub", child, current)
    total_steps = body.op("ReduceSum", steps, keepdims=0)
    any_moved = body.op("Greater", total_steps, 0)
    body.add_output(any_moved, body.new_name(), bool, [])
    body.add_output(child, body.new_name(), np.int64, shape)
    return body


def _look_up_level_child(body: GraphBuilder, current: str, x: str, nodes: FlatNodes) -> str:
    """Return the child that the `current` node lists for the level `x`, or `_NOT_LISTED`.

    One table serves all splits, with a node and a key packed into one integer. At a node with a
    threshold it finds nothing, whatever x is.
    """
    # A value that is out of range takes this key, and so cannot match another node's entry.
    unlisted_key = int(nodes.level_key.max()) + 1
    keys_per_node = unlisted_key + 1
    is_not_negative = body.op("GreaterOrEqual", x, 0.0)
    is_below_unlisted = body.op("Less", x, float(unlisted_key))
    is_in_range = body.op("And", is_not_negative, is_below_unlisted)
    key = body.op("Where", is_in_range, x, float(unlisted_key))
    key = body.op("Cast", key, to=TensorProto.INT64)
    node_offset = body.op("Mul", current, keys_per_node)
    packed = body.op("Add", node_offset, key)
    return body.op(
        "LabelEncoder",
        packed,
        keys_int64s=nodes.level_split * keys_per_node + nodes.level_key,
        values_int64s=nodes.level_child,
        default_int64=_NOT_LISTED,
    )


def c45_probabilities(graph: GraphBuilder, X: str, nodes: FlatNodes, tree: Tree) -> str:
    """Return C4.5's class probabilities, of shape (n_rows, n_classes).

    A row takes all of a branch, none of it, or if its value is missing the branch's share of the
    split's weight. The product of these fractions along a path is the part that reaches a leaf.
    """
    # The branch that leads to a node takes the values above `low` and not above `high`. A low of
    # NaN is no bound at all, and unlike -inf it lets -inf itself pass.
    parent = tree.parent
    is_first_child = np.arange(tree.node_count) == parent + 1
    low = np.where(is_first_child, np.nan, nodes.threshold[parent])
    high = np.where(is_first_child, nodes.threshold[parent], np.inf)
    low[nodes.level_child] = nodes.level_key - 1
    high[nodes.level_child] = nodes.level_key
    # The root takes every row.
    low[0] = np.nan
    high[0] = np.inf

    # From here on, each value has the shape (n_rows, n_nodes).
    x = graph.op("Gather", X, nodes.column[parent], axis=1)
    is_too_low = graph.op("LessOrEqual", x, low)
    passes_low = graph.op("Not", is_too_low)
    passes_high = graph.op("LessOrEqual", x, high)
    takes_branch = graph.op("And", passes_low, passes_high)
    one_or_zero = graph.op("Cast", takes_branch, to=TensorProto.DOUBLE)
    is_missing = graph.op("IsNaN", x)
    weights = tree.weighted_n_node_samples
    fraction = graph.op("Where", is_missing, weights / weights[parent], one_or_zero)

    # Each round doubles the stretch of the path that has been multiplied, up to the root.
    ancestor = parent
    while ancestor.any():
        ancestor_fraction = graph.op("Gather", fraction, ancestor, axis=1)
        fraction = graph.op("Mul", fraction, ancestor_fraction)
        ancestor = ancestor[ancestor]

    leaf_probabilities = np.where(tree.is_split[:, None], 0.0, tree.value[:, 0])
    return graph.op("MatMul", fraction, leaf_probabilities)
