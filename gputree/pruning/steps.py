"""The record of a pruning: each split that was judged, the figures compared, and the verdict."""

import numpy as np

from gputree.tree.tree import Tree

#: The columns of `pruning_steps_`, with a row for each verdict. Here `column` is still a number.
Steps = dict[str, np.ndarray]

KEPT, PRUNED, RAISED = range(3)
#: As objects, so that a million verdicts share three strings.
_VERDICTS = np.array(["kept", "pruned", "raised"], object)


def list_steps(tree: Tree, nodes: np.ndarray, verdicts: np.ndarray, **figures: np.ndarray) -> Steps:
    """Return the steps of `nodes`, in their order. `verdicts` and `figures` are [len(nodes)]."""
    return {
        "node": nodes,
        "depth": tree.depth[nodes],
        "column": tree.feature[nodes],
        **figures,
        "verdict": _VERDICTS[verdicts],
    }


def no_steps(tree: Tree) -> Steps:
    """Return the steps of a pruning that had no need to judge any split."""
    no_nodes = np.empty(0, np.int64)
    return list_steps(tree, no_nodes, no_nodes, as_leaf=np.empty(0), as_subtree=np.empty(0))


def deepest_first(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """Return the order that puts `nodes` from the bottom up. Repeats of one keep their order."""
    return np.lexsort((nodes, -tree.depth[nodes]))


def _steps_at(
    tree: Tree, nodes: np.ndarray, leaves: np.ndarray, as_leaf: np.ndarray, as_subtree: np.ndarray
) -> Steps:
    verdicts = np.where(leaves[nodes], PRUNED, KEPT)
    return list_steps(tree, nodes, verdicts, as_leaf=as_leaf[nodes], as_subtree=as_subtree[nodes])


def upward_steps(
    tree: Tree, leaves: np.ndarray, as_leaf: np.ndarray, as_subtree: np.ndarray
) -> Steps:
    """Return the steps of a method that judges every split, and prunes those marked in `leaves`.

    All arrays are [n_nodes].
    """
    splits = np.flatnonzero(tree.is_split)
    return _steps_at(tree, splits[deepest_first(tree, splits)], leaves, as_leaf, as_subtree)


def downward_steps(
    tree: Tree, leaves: np.ndarray, as_leaf: np.ndarray, as_subtree: np.ndarray
) -> Steps:
    """As `upward_steps`, for a method that starts at the root and ends where it prunes."""
    is_reached = tree.count_above(leaves & tree.is_split) == 0
    return _steps_at(tree, np.flatnonzero(tree.is_split & is_reached), leaves, as_leaf, as_subtree)
