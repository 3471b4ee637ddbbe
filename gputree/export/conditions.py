"""The conditions on the path to a node, merged into one for each column.

The path ``age > 15``, ``job = a``, ``age <= 25`` reads ``15 < age <= 25 and job = a``. Unlike the
label of a branch, such a condition is exact for new rows too, so it always says where missing
values go.
"""

from math import inf
from typing import NamedTuple

from gputree.export.labels import TreeLabels
from gputree.table.column import Column
from gputree.table.printing import rule_threshold
from gputree.tree.tree import Missing


class Bound(NamedTuple):
    """One end of a range of values. Bounds compare as their thresholds do."""

    threshold: float  #: infinite if the split only parts values from missing ones
    residual: float  #: as `Tree.threshold_residual`
    text: str  #: the threshold as it is printed, which may be rounded
    printed_value_goes_left: bool  #: decides between "<=" and "<"
    margin: float  #: as `Tree.margin`


def bound_of(column: Column, threshold: float, residual: float, margin: float) -> Bound:
    """Return the bound at a threshold of this column."""
    if threshold == inf:
        return Bound(threshold, residual, "", printed_value_goes_left=True, margin=margin)
    text, goes_left = rule_threshold(column, threshold, residual, margin)
    return Bound(threshold, residual, text, goes_left, margin)


class Condition(NamedTuple):
    """The values of one column that reach a node. By default, all."""

    lower: Bound | None = None
    upper: Bound | None = None
    allowed_levels: frozenset[int] | None = None  #: keys; None allows any that is not excluded
    excluded_levels: frozenset[int] = frozenset()
    allows_missing: bool = True

    def intersection(self, other: "Condition") -> "Condition":
        """Return the condition that holds where both do."""
        lowers = [bound for bound in (self.lower, other.lower) if bound is not None]
        uppers = [bound for bound in (self.upper, other.upper) if bound is not None]
        allowed = [keys for keys in (self.allowed_levels, other.allowed_levels) if keys is not None]
        return Condition(
            lower=max(lowers, default=None),
            upper=min(uppers, default=None),
            allowed_levels=frozenset.intersection(*allowed) if allowed else None,
            excluded_levels=self.excluded_levels | other.excluded_levels,
            allows_missing=self.allows_missing and other.allows_missing,
        )


class _PrintedCondition(NamedTuple):
    """A condition with its text, which is made once for all the nodes that inherit it."""

    condition: Condition
    text: str


class PathConditions:
    """Finds nodes' conditions on demand, so that one row of a huge tree costs one path."""

    def __init__(self, labels: TreeLabels) -> None:
        self._labels = labels
        self._tree = labels.tree
        #: For each split visited so far, its conditions by column. The root has none.
        self._cache: dict[int, dict[int, _PrintedCondition]] = {0: {}}

    def texts(self, node: int) -> dict[int, str]:
        """Return the text of each column's condition, in the order of the columns' first splits."""
        return {column: printed.text for column, printed in self._by_column(node).items()}

    def conditions(self, node: int) -> dict[int, Condition]:
        """Return each column's condition, in the same order."""
        return {column: printed.condition for column, printed in self._by_column(node).items()}

    def _by_column(self, node: int) -> dict[int, _PrintedCondition]:
        tree = self._tree
        uncached_path = []
        ancestor = node
        while ancestor not in self._cache:
            uncached_path.append(ancestor)
            ancestor = tree.parent.item(ancestor)

        by_column = self._cache[ancestor]
        for child in reversed(uncached_path):
            column = tree.feature.item(tree.parent[child])
            condition = self._branch_condition(child)
            if column in by_column:
                condition = condition.intersection(by_column[column].condition)
            by_column = by_column.copy()
            by_column[column] = _PrintedCondition(condition, self._text(column, condition))
            if tree.is_split[child]:
                self._cache[child] = by_column
        return by_column

    def _branch_condition(self, child: int) -> Condition:
        """Return the condition of the one branch that leads to `child`."""
        tree = self._tree
        split = tree.parent.item(child)
        keys = tree.levels[tree.listed(split)]
        is_left = child == tree.children_left[split]
        is_cart = tree.missing == Missing.ONE_SIDE
        takes_missing = bool(is_cart and is_left == tree.missing_go_to_left[split])
        if len(keys) == 0:
            if is_left:
                return Condition(upper=self._bound(split), allows_missing=takes_missing)
            return Condition(lower=self._bound(split), allows_missing=takes_missing)
        if takes_missing:
            # It also takes every level that the split does not list.
            return Condition(excluded_levels=frozenset(keys.tolist()))
        if is_cart:
            return Condition(allowed_levels=frozenset(keys.tolist()), allows_missing=False)
        branch = tree.children(split).searchsorted(child)
        return Condition(allowed_levels=frozenset([keys.item(branch)]), allows_missing=False)

    def _bound(self, split: int) -> Bound:
        tree = self._tree
        threshold = tree.threshold.item(split)
        residual = tree.threshold_residual.item(split)
        column = self._labels.fitted.schema.columns[tree.feature[split]]
        return bound_of(column, threshold, residual, tree.margin.item(split))

    def _text(self, column: int, condition: Condition) -> str:
        labels = self._labels
        name = labels.column_names[column]
        if condition.allowed_levels is not None:
            keys = sorted(condition.allowed_levels - condition.excluded_levels)
            return labels.level_condition(column, keys)
        if condition.lower is not None and condition.lower.threshold == inf:
            return f"{name} is missing"
        if condition.excluded_levels:
            text = labels.level_condition(column, sorted(condition.excluded_levels), negated=True)
        else:
            text = range_text(name, condition.lower, condition.upper)
        return f"({text} or missing)" if condition.allows_missing else text


def range_text(name: str, lower: Bound | None, upper: Bound | None) -> str:
    """Return a text such as "x > 1", "x <= 2" or "1 < x <= 2"."""
    if upper is None or upper.threshold == inf:
        if lower is None:
            return f"{name} is not missing"
        above = ">" if lower.printed_value_goes_left else ">="
        return f"{name} {above} {lower.text}"
    upper_sign = "<=" if upper.printed_value_goes_left else "<"
    if lower is None:
        return f"{name} {upper_sign} {upper.text}"
    lower_sign = "<" if lower.printed_value_goes_left else "<="
    return f"{lower.text} {lower_sign} {name} {upper_sign} {upper.text}"
