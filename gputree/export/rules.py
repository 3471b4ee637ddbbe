"""A tree as if-then rules, and the rule that each row meets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from gputree.backends.arrays import to_host
from gputree.export.conditions import Paths
from gputree.export.fitted import Fitted
from gputree.export.text import Wording, counted
from gputree.tree.routing import Parts, Router

#: Of the rules that share a row of C4.5, which may be thousands, this many are spelled out.
_MOST_PARTS = 3


def _sentence(conditions: Iterable[str], answer: str) -> str:
    joined = " and ".join(conditions)
    return f"if {joined} then {answer}" if joined else f"always {answer}"


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """One leaf. With several outputs, `prediction` and `probabilities` are lists."""

    leaf: int  #: as `apply` numbers it
    conditions: tuple[str, ...]  #: one for each column on the path
    prediction: Any
    probabilities: Any  #: in the order of `classes_`, or None for regression
    support: float  #: training rows; in C4.5, the weight of their parts
    _answer: str

    def __repr__(self) -> str:
        return _sentence(self.conditions, self._answer)


class Rules(list[Rule]):
    """A list that prints as one rule a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def _outcome(fitted: Fitted, leaf: int) -> tuple[Any, Any]:
    """Return a leaf's prediction and probabilities."""
    value, single = fitted.tree.value[leaf], fitted.n_outputs == 1
    if fitted.classes is None:
        return value.item() if single else value[:, 0].tolist(), None
    shares = [value[output, : len(own)].copy() for output, own in enumerate(fitted.classes)]
    winners = [own[k] for own, k in zip(fitted.classes, value.argmax(axis=1), strict=True)]
    return (winners[0], shares[0]) if single else (winners, shares)


def tree_rules(fitted: Fitted) -> Rules:
    wording = Wording(fitted)
    paths = Paths(wording)
    return Rules(
        Rule(
            leaf,
            tuple(paths.conditions(leaf).values()),
            *_outcome(fitted, leaf),
            wording.support.item(leaf),
            wording.answer(leaf),
        )
        for leaf in np.flatnonzero(~fitted.tree.is_split).tolist()
    )


def _largest(batches: list[Parts]) -> Parts:
    """Return each row's largest parts, by row and then size."""
    parts = Parts._make(map(np.concatenate, zip(*batches, strict=True)))
    order = np.lexsort((parts.nodes, -parts.shares, parts.items))
    items = parts.items[order]
    order = order[np.arange(len(order)) - items.searchsorted(items) < _MOST_PARTS]
    return Parts._make(field[order] for field in parts)


def _largest_parts(router: Router) -> tuple[Parts, np.ndarray]:
    """Return the divided rows' largest parts, and how many each has, in bounded memory."""
    batches, added, counts = [], 0, np.zeros(len(router.divided), np.int64)
    for parts in router.parts():
        np.add.at(counts, parts.items, 1)
        batches.append(parts)
        if (added := added + len(parts.items)) > _MOST_PARTS * len(counts):
            batches, added = [_largest(batches)], 0
    return _largest(batches), counts


def _mixtures(router: Router, classes: list[str], rule: Callable[[int], str]) -> list[str]:
    """Return the texts of the divided rows."""
    (parts, counts), texts = _largest_parts(router), []
    listed: list[list[str]] = [[] for _ in counts]
    for item, node, share in zip(*(field.tolist() for field in parts), strict=True):
        listed[item].append(f"{share:.1%} of [{rule(node)}]")
    rests = np.maximum(1 - np.bincount(parts.items, parts.shares), 0.0)
    for own, count, rest, shares in zip(listed, counts, rests, router.mixed(), strict=True):
        if count > _MOST_PARTS:
            own.append(f"{rest:.1%} of {counted(count - _MOST_PARTS, 'more rule', 'more rules')}")
        texts.append(f"{classes[shares.argmax()]} ({shares.max():.1%}), from {' + '.join(own)}")
    return texts


def explanations(fitted: Fitted, router: Router) -> list[str]:
    wording, tree = Wording(fitted), fitted.tree
    paths = Paths(wording)

    @cache
    def rule(node: int) -> str:
        conditions = list(paths.conditions(node).values())
        if tree.is_split[node]:
            conditions.append(f"{wording.names[tree.feature[node]]} has no branch")
        return _sentence(conditions, wording.answer(node))

    texts = list(map(rule, to_host(router.stops).tolist()))
    if len(router.divided):
        for row, text in zip(
            router.divided, _mixtures(router, wording.classes[0], rule), strict=True
        ):
            texts[row] = text
    return texts
