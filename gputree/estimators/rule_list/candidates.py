"""The rules from which a list is chosen: the paths to a tree's nodes, less needless conditions."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

import numpy as np

from gputree.estimators.rule_list.conditions import Condition, Operator, all_levels, among_levels
from gputree.estimators.rule_list.fitted import Premise
from gputree.estimators.rule_list.sample import Sample
from gputree.export import conditions as tree_conditions
from gputree.export.fitted import Fitted
from gputree.export.labels import TreeLabels
from gputree.pruning.cost_complexity import impurity_sequence
from gputree.pruning.error_based import estimated_errors
from gputree.table.column import Column
from gputree.tree.tree import Missing, Tree

#: Of a larger tree, only so many nodes give rules, so the search's time does not grow with it.
_MAX_NODES = 512
#: Of a longer path, only so many conditions are tried: those that rule out the most rows.
_MAX_CONDITIONS = 16
#: A node gives a rule for each of its commonest patterns of gaps.
_MAX_GAP_PATTERNS = 3
#: C4.5's default, for the upper limit of a rule's errors.
_CONFIDENCE = 0.25
#: Estimated rates of error are rounded, so that noise in their last bits decides nothing.
_RATE_DECIMALS = 12

#: What a path asks of each of its columns.
_Path = dict[int, tree_conditions.Condition]


class Candidate(NamedTuple):
    """A rule that may enter the list."""

    premise: Premise
    label: int  #: the index of its class


def candidate_rules(fitted: Fitted, sample: Sample) -> list[Candidate]:
    """Return distinct rules from the nodes of a tree, each of which covers some of the sample."""
    shares_gaps = fitted.tree.missing == Missing.SHARED
    premises = dict.fromkeys(
        premise for path in _paths(fitted) for premise in _premises(path, sample, shares_gaps)
    )
    distinct: dict[frozenset[Condition], Candidate] = {}
    for premise in premises:
        label = int(sample.class_cases(sample.meeting_all(premise)).argmax())
        shortened = _without_needless_conditions(premise, label, sample)
        distinct.setdefault(frozenset(shortened), Candidate(shortened, label))
    return list(distinct.values())


def _chief_nodes(tree: Tree) -> np.ndarray:
    """Return the nodes below the root that cost-complexity pruning would keep longest."""
    weights = tree.weighted_n_node_samples
    nodes = np.flatnonzero(weights[1:]) + 1
    if len(nodes) <= _MAX_NODES:
        return nodes
    gone_at = impurity_sequence(tree).node_alphas[tree.parent[nodes]]
    return np.sort(nodes[np.lexsort((-weights[nodes], -gone_at))[:_MAX_NODES]])


def _paths(fitted: Fitted) -> Iterator[_Path]:
    """Yield the path to each chief node, and to each group of its siblings that share a class."""
    tree = fitted.tree
    paths = tree_conditions.PathConditions(TreeLabels(fitted))
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    for node in _chief_nodes(tree).tolist():
        yield paths.conditions(node)
        groups[tree.parent[node], tree.value[node, 0].argmax()].append(node)

    if tree.missing == Missing.ONE_SIDE:
        return
    for (split, label), nodes in groups.items():
        listed = tree.listed(split)
        children = tree.level_children[listed]
        has_label = tree.value[children, 0].argmax(axis=1) == label
        levels = tree.levels[listed][has_label & (tree.weighted_n_node_samples[children] > 0)]
        if len(levels) > 1:
            group = tree_conditions.Condition(
                allowed_levels=frozenset(levels.tolist()), allows_missing=False
            )
            yield paths.conditions(nodes[0]) | {tree.feature.item(split): group}


def _alternatives(index: int, column: Column, asked: tree_conditions.Condition) -> list[Premise]:
    """Return the ways to meet what a path asks of one column: with a value, or with a gap."""
    alternatives: list[Premise] = []
    allows_missing = asked.allows_missing
    if column.levels is not None:
        levels = all_levels(column)
        allowed = levels if asked.allowed_levels is None else asked.allowed_levels
        allows_missing |= len(levels) in allowed  # ID3 has a branch for gaps.
        allowed = (allowed & levels) - asked.excluded_levels
        if allowed:
            alternatives.append((among_levels(index, column, allowed),))
    elif asked.lower is None or asked.lower.threshold < inf:
        bounds = tuple(
            Condition(index, operator, bound.threshold, bound.residual, bound.margin)
            for operator, bound in ((Operator.ABOVE, asked.lower), (Operator.AT_MOST, asked.upper))
            if bound is not None and bound.threshold < inf
        )
        alternatives.append(bounds or (Condition(index, Operator.PRESENT),))
    if allows_missing:
        alternatives.append((Condition(index, Operator.MISSING),))
    return alternatives


def _premises(path: _Path, sample: Sample, shares_gaps: bool) -> list[Premise]:
    """Return the premises that cover most of a path's rows. Without gaps there is only one.

    `shares_gaps` says that a row with a gap takes every branch, as in C4.5.
    """
    premises: list[Premise] = [()]
    rows = sample.everything[None]
    for index, asked in path.items():
        if shares_gaps:
            asked = asked._replace(allows_missing=True)
        alternatives = _alternatives(index, sample.schema.columns[index], asked)
        premises = [premise + more for premise in premises for more in alternatives]
        if not premises:
            break
        meeting = np.array([sample.meeting_all(more) for more in alternatives])
        rows = (rows[:, None] & meeting).reshape(len(premises), -1)
        cases = sample.cases(rows)
        commonest = np.argsort(-cases, kind="stable")[:_MAX_GAP_PATTERNS]
        commonest = commonest[cases[commonest] > 0]
        premises = [premises[place] for place in commonest]
        rows = rows[commonest]
    return premises


def _without_needless_conditions(premise: Premise, label: int, sample: Sample) -> Premise:
    """Drop conditions one by one, while that does not raise the rule's estimated rate of error.

    As in C4.5, the estimate is an upper confidence limit, so it favours rules that cover more.
    """
    meeting = np.array([sample.meeting(condition) for condition in premise])
    kept = np.sort(np.argsort(sample.cases(meeting), kind="stable")[:_MAX_CONDITIONS])
    while len(kept) > 1:
        up_to = np.bitwise_and.accumulate(meeting[kept])
        from_on = np.bitwise_and.accumulate(meeting[kept[::-1]])[::-1]
        # The rows that the rule would cover without each of its conditions, and last with all.
        covered = np.vstack([from_on[1], up_to[:-2] & from_on[2:], up_to[-2:]])
        class_cases = sample.class_cases(covered)
        cases = class_cases.sum(axis=1)
        errors = estimated_errors(_CONFIDENCE, cases, cases - class_cases[:, label])
        best = np.round(errors / cases, _RATE_DECIMALS).argmin()
        if best == len(kept):
            break
        kept = np.delete(kept, best)
    return tuple(premise[place] for place in kept)
