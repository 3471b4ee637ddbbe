"""Chooses the rules of a list, and their order, by a local search.

A list's *cost* is the root of its errors, plus a price for each of its *terms*, which are its rules
and their conditions. With the root, a term must save a fixed share of a standard error: little on a
clean table, and more on a noisy one. Each step of the search lowers the cost, by adding the best
candidate at either end, or by dropping a rule, dropping a condition or changing one level of one.

While rules are added the default is the class of most rows, so that they describe the exceptions.
At the end it is the heaviest among the rows that are left, which may make more rules needless.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from gputree.estimators.rule_list.candidates import Candidate
from gputree.estimators.rule_list.conditions import (
    LEVEL_OPERATORS,
    Operator,
    all_levels,
    among_levels,
)
from gputree.estimators.rule_list.fitted import Premise
from gputree.estimators.rule_list.sample import Sample

#: The root of the errors falls by this when they fall by a tenth of their standard error.
_TERM_PRICE = 0.05
#: Added to the errors, so that even on a clean table one row does not pay for a whole rule.
_BASE_ERRORS = 16
#: Each level of a condition after its first counts as this much of a term.
_LEVEL_TERMS = 0.25
#: Levels are tried one by one only in a column that has no more than these.
_MAX_TRIED_LEVELS = 64
#: Costs are rounded, so that noise in their last bits decides nothing.
_COST_DECIMALS = 9


def _count_terms(premise: Premise) -> float:
    n_more_levels = sum(max(len(condition.levels) - 1, 0) for condition in premise)
    return 1 + len(premise) + _LEVEL_TERMS * n_more_levels


class _Choices:
    """Rules that compete for one place in the list, as arrays. The first choice is no rule."""

    def __init__(self, rules: Sequence[Candidate], sample: Sample) -> None:
        self.rules = [None, *rules]
        no_rows = np.zeros_like(sample.everything)
        self.rows = np.array([no_rows, *(sample.meeting_all(rule.premise) for rule in rules)])
        self.labels = np.array([0, *(rule.label for rule in rules)])
        self.n_terms = np.array([0, *(_count_terms(rule.premise) for rule in rules)])


def select_rules(candidates: list[Candidate], sample: Sample, max_rules: int) -> list[Premise]:
    """Return the premises of the list. Each of them, and the default, decides some rows."""
    search = _Search(sample)
    choices = _Choices(candidates, sample)
    while True:
        has_added = len(search.rules) < max_rules and search.add_best(choices)
        if not has_added and not search.simplify_all():
            break
    search.free_default()
    while search.simplify_all():
        pass
    return search.premises_in_order()


class _Search:
    """The list so far, and the steps that lower its cost."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.rules: list[Candidate] = []
        #: [n_rules, n_words]: the rows that meet each rule, whether or not an earlier one decides.
        self._rows = np.empty((0, len(sample.everything)), np.uint64)
        class_cases = sample.class_cases(sample.everything)
        self._n_cases = class_cases.sum()
        self._n_wrong_classes = max(np.count_nonzero(class_cases) - 1, 1)
        #: The classes of which the default may be one.
        self._defaults = np.array([sample.commonest_class])

    def free_default(self) -> None:
        """From now on, let the default be the heaviest class of the rows that no rule covers."""
        self._defaults = np.unique(self._sample.word_classes)

    def _insert(self, position: int, rule: Candidate) -> None:
        self.rules.insert(position, rule)
        self._rows = np.insert(self._rows, position, self._sample.meeting_all(rule.premise), axis=0)

    def _remove(self, position: int) -> Candidate:
        self._rows = np.delete(self._rows, position, axis=0)
        return self.rules.pop(position)

    def _costs(self, choices: _Choices, position: int) -> np.ndarray:
        """Return the cost with each choice inserted, leaving out the other rules' terms."""
        sample = self._sample
        # The rows that get as far as each rule, and last to the default.
        reaching = np.bitwise_and.accumulate(np.vstack([sample.everything, ~self._rows]))
        labels = np.array([rule.label for rule in self.rules])
        has_label = sample.word_classes == labels[:, None]
        right = np.bitwise_or.reduce(self._rows & reaching[:-1], where=has_label, initial=0)

        taken = choices.rows & reaching[position]
        right_by_choice = sample.class_cases(taken)[np.arange(len(taken)), choices.labels]
        right_by_others = sample.cases(right & ~taken)
        left_over = sample.class_cases(reaching[-1] & ~taken)
        right_by_default = left_over[:, self._defaults].max(axis=1)
        errors = self._n_cases - right_by_choice - right_by_others - right_by_default

        # Among many classes a rule can mend only a few errors, so each class has a root of its own.
        n_roots = self._n_wrong_classes
        costs = n_roots * np.sqrt(errors / n_roots + _BASE_ERRORS) + _TERM_PRICE * choices.n_terms
        return np.round(costs, _COST_DECIMALS)

    def add_best(self, choices: _Choices) -> bool:
        """Put the best rule at the end or the front, and simplify it. Return whether any paid."""
        positions = len(self.rules), 0
        costs = np.array([self._costs(choices, position) for position in positions])
        end, best = divmod(int(costs.argmin()), len(choices.rules))
        rule = choices.rules[best]
        if rule is None:
            return False
        self._insert(positions[end], rule)
        self._simplify(positions[end])
        return True

    def simplify_all(self) -> bool:
        """Simplify each rule once. Return whether any changed."""
        changes = [self._simplify(position) for position in reversed(range(len(self.rules)))]
        return any(changes)

    def _simplify(self, position: int) -> bool:
        """Drop a rule, or change it while that lowers the cost. Return whether either was done."""
        original = self._remove(position)
        rule = original
        while True:
            variants = [rule._replace(premise=premise) for premise in self._variants(rule.premise)]
            choices = _Choices([rule, *variants], self._sample)
            best = choices.rules[self._costs(choices, position).argmin()]
            if best is None:
                return True
            if best is rule:
                self._insert(position, rule)
                return rule is not original
            rule = best

    def _variants(self, premise: Premise) -> Iterator[Premise]:
        """Yield the premises that lack one condition, or differ in one level."""
        for place, condition in enumerate(premise):
            before = premise[:place]
            after = premise[place + 1 :]
            if before or after:
                yield before + after
            column = self._sample.schema.columns[condition.column]
            if condition.operator not in LEVEL_OPERATORS or column.n_levels > _MAX_TRIED_LEVELS:
                continue
            levels = all_levels(column)
            allowed = frozenset(condition.levels)
            if condition.operator == Operator.NOT_IN:
                allowed = levels - allowed
            for level in sorted(levels):
                yield (*before, among_levels(condition.column, column, allowed ^ {level}), *after)

    def premises_in_order(self) -> list[Premise]:
        """Return the premises, with the widest first among neighbours that share a class."""
        sample = self._sample
        ordered: list[Candidate] = []
        for _, neighbours in groupby(self.rules, key=lambda rule: rule.label):
            ordered += sorted(
                neighbours, key=lambda rule: -sample.cases(sample.meeting_all(rule.premise))
            )
        return [rule.premise for rule in ordered]
