"""The text that describes a tree's branches and nodes, shared by every export for people."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gputree.export.fitted import Fitted
from gputree.table.printing import level_name, quoted, threshold_text
from gputree.tree.tree import Missing

#: Stands where other nodes have the condition of the branch that leads to them.
ROOT_LABEL = "all rows"

#: The characters of a name, and the levels of a list, that fit a box of a picture.
_MAX_NAME_LENGTH = 40
_MAX_LISTED_LEVELS = 6

#: Significant digits of a regression tree's means. The most still hide the noise of rounding.
_MIN_DIGITS = 4
_MAX_DIGITS = 12

#: Beyond this a float64 does not hold every integer, so its last digits would mean nothing.
_MAX_EXACT_COUNT = 2**53


def format_amount(count: float) -> str:
    """Return a count of rows or of weight, such as "2.5" or "1,200"."""
    if count >= _MAX_EXACT_COUNT:
        return f"{count:.3g}"
    return f"{count:,.2f}".rstrip("0").rstrip(".")


def format_count(count: float, singular: str, plural: str) -> str:
    """Return a count with its noun, such as "1 row", "2.5 rows" or "1,200 rows"."""
    noun = singular if count == 1 else plural
    return f"{format_amount(count)} {noun}"


def shorten(name: str) -> str:
    """Drop the middle of a long name, since names that are alike often differ at the end."""
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    head_length = _MAX_NAME_LENGTH // 2
    tail_length = head_length - 1  # Leaves room for the ellipsis.
    return f"{name[:head_length]}…{name[-tail_length:]}"


def levels_text(name: str, levels: list[str], negated: bool) -> str:
    """Say that a column has one of these levels, or if `negated` none of them."""
    if len(levels) == 1:
        operator = "!=" if negated else "="
        return f"{name} {operator} {levels[0]}"
    operator = "not in" if negated else "in"
    listed = ", ".join(levels)
    return f"{name} {operator} {{{listed}}}"


class TreeLabels:
    """Describes the branches and nodes of one tree in words.

    In the line ``age <= 7.5: yes (75.0%, 4 rows)``, ``age <= 7.5`` is a branch's *condition* and
    the rest is the node's *outcome*: its *prediction*, and in brackets the *evidence* for it.

    Parameters
    ----------
    fitted : Fitted
        A model of one tree.
    round_means : bool
        Give a regression tree's means only as many digits as tell them apart.
    abbreviate : bool
        Cut long names and long lists of levels, so that they fit a box.

    Attributes
    ----------
    column_names : list of str
        Quoted where they could be misread.
    class_names : list of list of str
        For each output, likewise. Empty for regression.
    """

    def __init__(
        self, fitted: Fitted, *, round_means: bool = False, abbreviate: bool = False
    ) -> None:
        self.fitted = fitted
        self.tree = fitted.tree
        self._round_means = round_means
        self.abbreviate = abbreviate
        self.column_names = self._printable(fitted.names)
        self.class_names = [self._printable(classes) for classes in fitted.classes or []]

    @property
    def is_classifier(self) -> bool:
        return bool(self.class_names)

    @property
    def support(self) -> np.ndarray:
        """Each node's number of training rows. C4.5 divides rows, so there it is their weight."""
        if self.tree.missing == Missing.SHARED:
            return self.tree.weighted_n_node_samples
        return self.tree.n_node_samples

    @cached_property
    def is_weighted(self) -> bool:
        """Whether rows counted unequally, so that a share or a mean is not that of the rows."""
        factors = self.fitted.class_factors
        if factors is not None and np.ptp(factors) > 0:
            return True
        weights = self.tree.weighted_n_node_samples
        n_rows = self.tree.n_node_samples
        if self.tree.missing == Missing.SHARED or self.tree.node_count == 1:
            return not np.isclose(weights[0], n_rows[0])
        return not np.allclose(weights, n_rows * (weights[0] / n_rows[0]), atol=0)

    def branch_conditions(self, split: int) -> dict[int, str]:
        """Return the condition of each child. Missing values are named if the split saw any."""
        children = self.tree.children(split).tolist()
        return dict(zip(children, self._conditions(split), strict=True))

    def level_condition(self, column: int, keys: Iterable[int], negated: bool = False) -> str:
        """Say that a column has one of the levels with these keys, or if `negated` none of them."""
        name = self.column_names[column]
        schema_column = self.fitted.schema.columns[column]
        levels = [self._abbreviated(level_name(schema_column, key)) for key in keys]
        if levels == ["missing"]:
            return f"{name} is missing"
        if self.abbreviate and len(levels) > _MAX_LISTED_LEVELS:
            n_shown = _MAX_LISTED_LEVELS - 1
            n_hidden = len(levels) - n_shown
            levels = [*levels[:n_shown], f"… {n_hidden:,} more"]
        return levels_text(name, levels, negated)

    def format_mean(self, output: int, mean: float) -> str:
        digits = self._mean_digits[output]
        return f"{mean:.{digits}g}"

    def prediction(self, node: int) -> str:
        """Return the node's class or mean, or a bracketed list with each output's."""
        value = self.tree.value[node]
        if self.is_classifier:
            best_classes = value.argmax(axis=1)
            texts = [self.class_names[output][best] for output, best in enumerate(best_classes)]
        else:
            texts = [self.format_mean(output, mean) for output, mean in enumerate(value[:, 0])]
        if len(texts) == 1:
            return texts[0]
        return f"[{', '.join(texts)}]"

    def evidence(self, node: int) -> str:
        """Return the probability of each output's predicted class, if any, and the support."""
        mark = " weighted" if self.is_weighted else ""
        if self.is_classifier:
            shares = self.tree.value[node].max(axis=1)
            texts = [f"{share:.1%}{mark if share < 1 else ''}" for share in shares]
        else:
            texts = ["weighted"] if self.is_weighted else []
        return ", ".join([*texts, self.format_support(node)])

    def format_support(self, nodes: int | list[int]) -> str:
        """Return the nodes' rows, or their cases if C4.5's rows had weights."""
        count = self.support[nodes].sum()
        if self.is_weighted and self.tree.missing == Missing.SHARED:
            return format_count(count, "case", "cases")
        return format_count(count, "row", "rows")

    def outcome(self, node: int) -> str:
        """Return the prediction with its evidence."""
        return f"{self.prediction(node)} ({self.evidence(node)})"

    def _printable(self, names: Iterable[object]) -> list[str]:
        return [self._abbreviated(quoted(name)) for name in names]

    def _abbreviated(self, name: str) -> str:
        return shorten(name) if self.abbreviate else name

    @cached_property
    def _mean_digits(self) -> list[int]:
        """The significant digits of each output's means."""
        if not self._round_means:
            return [_MAX_DIGITS] * self.fitted.n_outputs
        means = self.tree.value[:, :, 0]
        with np.errstate(all="ignore"):
            magnitude = np.abs(means).max(axis=0)
            spread = np.ptp(means, axis=0)
            # Enough to tell a thousandth of the spread apart, and to need no exponent.
            digits_for_spread = _MIN_DIGITS + np.log10(magnitude / spread)
            digits_before_point = 1 + np.log10(magnitude)
            digits = np.fmax(digits_for_spread, digits_before_point)
        return np.nan_to_num(digits).clip(_MIN_DIGITS, _MAX_DIGITS).astype(int).tolist()

    def _conditions(self, split: int) -> list[str]:
        """Return the conditions of a split's branches, in the order of its children."""
        tree = self.tree
        column = tree.feature[split]
        name = self.column_names[column]
        keys = tree.levels[tree.listed(split)].tolist()
        is_cart = tree.missing == Missing.ONE_SIDE
        if keys and not is_cart:
            return [self.level_condition(column, [key]) for key in keys]
        if tree.threshold[split] == np.inf:
            return [f"{name} is not missing", f"{name} is missing"]

        missing_go_left = bool(tree.missing_go_to_left[split])
        if keys:
            # The listed levels take the branch that missing values do not.
            left = self.level_condition(column, keys, negated=missing_go_left)
            right = self.level_condition(column, keys, negated=not missing_go_left)
        else:
            threshold = threshold_text(
                self.fitted.schema.columns[column],
                tree.threshold.item(split),
                tree.threshold_residual.item(split),
                tree.margin.item(split),
            )
            left = f"{name} <= {threshold}"
            right = f"{name} > {threshold}"
        if is_cart and tree.saw_missing[split]:
            if missing_go_left:
                left += " or missing"
            else:
                right += " or missing"
        return [left, right]
