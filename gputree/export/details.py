"""The working behind each node, for `details=True`: its class counts, impurity and gain."""

import numpy as np
from scipy.special import entr

from gputree.export.labels import TreeLabels, format_amount
from gputree.grow.settings import Algorithm
from gputree.tree.tree import Missing

#: Up to this many classes are all named. Of more, a node names only those that it has.
_MAX_EMPTY_CLASSES = 4
#: The classes that fit a box of a picture.
_MAX_CLASSES_IN_A_BOX = 6
#: Textbooks print three decimals. A smaller figure gets two digits instead, unless it is noise.
_LEAST_FIXED = 0.001
_NOISE = 1e-9
#: Likewise for weights, which have two decimals.
_LEAST_FIXED_WEIGHT = 0.1
_IMPURITY_NAMES = {"squared_error": "squared error", "poisson": "half Poisson deviance"}


def _format_weight(weight: float) -> str:
    return f"{weight:.2g}" if 0 < weight < _LEAST_FIXED_WEIGHT else format_amount(weight)


class NodeDetails:
    """Describes the figures by which the nodes of one tree were split.

    Parameters
    ----------
    labels : TreeLabels
        Of the tree.
    algorithm : Algorithm
        The one that grew it, which says what its impurity is and whether gain ratios count.
    """

    def __init__(self, labels: TreeLabels, algorithm: Algorithm) -> None:
        self._labels = labels
        self._tree = labels.tree
        self._by_gain_ratio = algorithm.by_gain_ratio
        name = "absolute error" if algorithm.by_medians else algorithm.criterion.name
        self._impurity_name = _IMPURITY_NAMES.get(name, name)

    def lines(self, node: int) -> list[str]:
        """Return the node's number and impurity, each output's classes, and a split's gain."""
        impurity = self._figure(self._tree.impurity[node])
        lines = [f"node {node}, {self._impurity_name} {impurity}"]
        lines += [
            self._class_counts(node, output) for output in range(len(self._labels.class_names))
        ]
        if self._tree.is_split[node]:
            lines += self._gain_lines(node)
        return lines

    def _figure(self, value: float) -> str:
        if not self._labels.is_classifier:
            return f"{value:,.0f}" if 1e4 <= value < 1e12 else f"{value:.4g}"
        return f"{value:.2g}" if _NOISE < value < _LEAST_FIXED else f"{abs(value):.3f}"

    def _class_counts(self, node: int, output: int) -> str:
        labels = self._labels
        names = labels.class_names[output]
        total = self._tree.weighted_n_node_samples if labels.is_weighted else labels.support
        counts = total[node] * self._tree.value[node, output, : len(names)]
        shown = np.arange(len(names)) if len(names) <= _MAX_EMPTY_CLASSES else counts.nonzero()[0]
        n_hidden = len(shown) - _MAX_CLASSES_IN_A_BOX if labels.abbreviate else 0
        if n_hidden > 0:
            shown = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CLASSES_IN_A_BOX])
        texts = [f"{names[index]}: {_format_weight(counts[index])}" for index in shown]
        if n_hidden > 0:
            texts.append(f"… {n_hidden:,} more")
        mark = "weighted " if labels.is_weighted else ""
        return f"{mark}{{{', '.join(texts)}}}"

    def _gain_lines(self, split: int) -> list[str]:
        tree = self._tree
        weights = tree.weighted_n_node_samples
        children = tree.children(split)
        name = self._labels.column_names[tree.feature[split]]
        gain = tree.decrease[split] * tree.impurity[0] * (weights[0] / weights[split])
        gain_text = self._figure(gain)

        missing_share = self._missing_share(split)
        if tree.missing == Missing.SHARED and not missing_share:
            # The recorded gain of a number is what is left after C4.5's charge for its cut.
            remaining = np.average(tree.impurity[children], weights=weights[children])
            whole_gain = tree.impurity[split] - remaining
            if not tree.n_listed[split] and whole_gain - gain >= _LEAST_FIXED / 2:
                charge = self._figure(whole_gain - gain)
                gain_text = f"{self._figure(whole_gain)} less {charge} for the cut"
        lines = [f"{name}: gain {gain_text}"]

        if self._by_gain_ratio:
            known_shares = weights[children] / weights[split] * (1 - missing_share)
            split_info = entr([*known_shares, missing_share]).sum() / np.log(2)
            has_whole_rows = np.isclose(weights[split], tree.n_node_samples[split], atol=0)
            is_exact = not missing_share or (has_whole_rows and not self._labels.is_weighted)
            ratio = self._figure(gain / split_info if split_info else 0.0)
            lines.append(f"gain ratio {ratio}" if is_exact else f"gain ratio about {ratio}")
        return lines

    def _missing_share(self, split: int) -> float:
        """Return the share of a split's rows that C4.5 copied to every branch that has any.

        The tree keeps no record of their weight. So this is also their share of the weight only
        where all rows weigh the same.
        """
        n_rows = self._tree.n_node_samples
        of_children = n_rows[self._tree.children(split)]
        n_copies = of_children.sum() - n_rows[split]
        if n_copies <= 0:
            return 0.0
        return float(n_copies / (np.count_nonzero(of_children) - 1) / n_rows[split])
