"""An estimator's attributes as plain, versioned state, and back.

The state is one flat dict, as scikit-learn's is, so that a subclass can add to it or take from it.
Parameters, public results and whatever users have set stay under their own names.
"""

from typing import Any

from sklearn.utils import Bunch

from gputree.estimators.pickles import unversioned
from gputree.estimators.pickles.schemas import schema_from_plain, schema_to_plain
from gputree.estimators.pickles.trees import (
    packed_tree_from_plain,
    packed_tree_to_plain,
    tree_from_plain,
    tree_to_plain,
)
from gputree.export.fitted import Boosting, Fitted, PackedTrees, Sampling
from gputree.grow.forest import Bootstrap
from gputree.tree.tree import Tree

#: Raise this with any change that an earlier release would misread, and go on reading the others.
VERSION = 1
#: The attributes that are a Bunch of arrays.
_TABLES = "pruning_table_", "pruning_steps_"


def check_version(version: int) -> None:
    """Refuse the state of a later release, which might be misread without any error."""
    if version > VERSION:
        raise ValueError(
            f"This pickle has version {version} of gputree's format, and this release reads up to "
            f"{VERSION}. Upgrade gputree."
        )


def to_plain_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes with none of gputree's internal objects among them."""
    state = dict(attributes)
    state["_gputree_version"] = VERSION
    if isinstance(state.get("tree_"), Tree):
        state["tree_"] = tree_to_plain(state["tree_"])
    for table in _TABLES:
        if isinstance(state.get(table), Bunch):
            state[table] = dict(state[table])
    if "_fit_result" in state:
        state["_gputree_fit"] = _fit_to_plain(state.pop("_fit_result"))
    return state


def from_plain_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of the estimator whose state this is, from any release so far."""
    attributes = dict(state) if "_gputree_version" in state else unversioned.upgrade(state)
    check_version(attributes.pop("_gputree_version"))
    if isinstance(attributes.get("tree_"), dict):
        attributes["tree_"] = tree_from_plain(attributes["tree_"])
    if isinstance(attributes.get("tree_"), Tree):
        attributes["tree_"].locked()  # Pickle does not keep arrays read-only.
    for table in _TABLES:
        if isinstance(attributes.get(table), dict):
            attributes[table] = Bunch(**attributes[table])
    if "_gputree_fit" in attributes:
        plain = attributes.pop("_gputree_fit")
        attributes["_fit_result"] = _fit_from_plain(plain, attributes.get("tree_"))
    return attributes


def _fit_to_plain(fitted: Fitted) -> dict[str, Any]:
    """Return the parts of `fitted` that no public attribute shows. `_fitted()` adds the others."""
    packed_tree = None
    boosting = None
    if fitted.boosting is not None:
        trees = list(map(packed_tree_to_plain, fitted.packed_trees))
        boosting = {"trees": trees, "fields": fitted.boosting._asdict()}
    elif fitted.packed_trees:  # It is a forest's member.
        packed_tree = packed_tree_to_plain(fitted.packed_trees[0])
    return {
        "columns": schema_to_plain(fitted.schema),
        "classes": fitted.classes,
        "n_outputs": fitted.n_outputs,
        "class_factors": fitted.class_factors,
        "file_formats": fitted.file_formats,
        "target_name": fitted.target_name,
        "kept_targets": None if fitted.kept_targets is None else dict(fitted.kept_targets),
        "boosting": boosting,
        "packed_tree": packed_tree,
        "sampling": None if fitted.sampling is None else _sampling_to_plain(fitted.sampling),
    }


def _fit_from_plain(plain: dict[str, Any], tree: Tree | None) -> Fitted:
    trees: list[Tree] | PackedTrees
    boosting = None
    if plain.get("boosting") is not None:
        trees = PackedTrees(list(map(packed_tree_from_plain, plain["boosting"]["trees"])), 1)
        boosting = Boosting(**plain["boosting"]["fields"])
    elif plain["packed_tree"] is not None:
        trees = PackedTrees([packed_tree_from_plain(plain["packed_tree"])], plain["n_outputs"])
    elif tree is not None:
        trees = [tree]
    else:  # A forest's trees come with its members.
        trees = PackedTrees([], plain["n_outputs"])
    return Fitted(
        trees=trees,
        schema=schema_from_plain(plain["columns"]),
        feature_names=None,
        classes=plain["classes"],
        class_factors=plain["class_factors"],
        file_formats=plain.get("file_formats"),
        target_name=plain.get("target_name"),
        kept_targets=plain.get("kept_targets"),
        boosting=boosting,
        sampling=None if plain["sampling"] is None else _sampling_from_plain(plain["sampling"]),
    )


def _sampling_to_plain(sampling: Sampling) -> dict[str, Any]:
    bootstrap = sampling.bootstrap
    return {
        "n_rows": sampling.n_rows,
        "rows": sampling.rows,
        "n_draws": None if bootstrap is None else bootstrap.n_draws,
        "cumulative_weights": None if bootstrap is None else bootstrap.cumulative_weights,
    }


def _sampling_from_plain(plain: dict[str, Any]) -> Sampling:
    bootstrap = None
    if plain["n_draws"] is not None:
        bootstrap = Bootstrap(plain["n_rows"], plain["n_draws"], plain["cumulative_weights"])
    return Sampling(bootstrap, plain["n_rows"], plain["rows"])
