"""Trees as builtins and NumPy arrays, and back. No array is copied."""

from dataclasses import fields
from typing import Any

from gputree.export.saved.words import MISSING_RULES, missing_word
from gputree.tree.packed import PackedTree
from gputree.tree.tree import Tree


def tree_to_plain(tree: Tree) -> dict[str, Any]:
    """Return the fields under their public names, without anything that the tree has cached."""
    plain = {field.name: getattr(tree, field.name) for field in fields(tree)}
    return plain | {"missing": missing_word(tree.missing)}


def tree_from_plain(plain: dict[str, Any]) -> Tree:
    arguments = dict(plain)
    arguments["missing"] = MISSING_RULES[plain["missing"]]
    return Tree(**arguments)


def packed_tree_to_plain(tree: PackedTree) -> dict[str, Any]:
    """Return a forest's tree still packed, which halves the pickle and spares packing it again."""
    return {
        "is_split": tree.is_split,
        "whole": tree.whole | {"missing": missing_word(tree.whole["missing"])},
        "parts": tree.parts,
    }


def packed_tree_from_plain(plain: dict[str, Any]) -> PackedTree:
    whole = plain["whole"] | {"missing": MISSING_RULES[plain["whole"]["missing"]]}
    return PackedTree(plain["is_split"], whole, plain["parts"])
