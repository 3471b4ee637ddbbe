"""The rows by which rules are judged. A set of them is an array of bits, 64 to a word."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from gputree.backends.hashing import mix
from gputree.backends.keys import read_keys
from gputree.backends.ranges import offsets
from gputree.backends.records import Table, Targets
from gputree.estimators.rule_list.conditions import Condition, meets
from gputree.table.schema import Schema

#: A larger table is sampled down to about this, so the search's time does not grow with it.
MAX_CASES = 1 << 16
_WORD_BITS = 64
#: Each cache takes about 32 MB at most.
_CACHED_COLUMNS = 64
_CACHED_CONDITIONS = 4096
_JITTER_STEPS = 1 << 20


def _draw(weights: np.ndarray, n_draws: int) -> np.ndarray:
    """Return one place from each of `n_draws` stretches of equal weight.

    With equal weights and a draw for each, that is every place once.
    """
    draws = np.arange(n_draws)
    jitter = (mix(draws.astype(np.uint64)) % _JITTER_STEPS + 0.5) / _JITTER_STEPS
    ends = np.cumsum(weights / weights.max())
    return ends.searchsorted((draws + jitter) / n_draws * ends[-1])


class Sample:
    """A table's rows, or a draw of them by weight, in which each class has words of its own.

    All drawn rows of one class weigh the same, so weighing a set of rows is counting bits. Weights
    are in *cases*, scaled so that the whole sample has one for each row, up to `MAX_CASES`.

    Attributes
    ----------
    everything : ndarray of shape (n_words,)
        The set of all rows. It leaves out the bits that pad each class's last word.
    word_classes : ndarray of shape (n_words,)
        The class of each word's rows.
    commonest_class : int
        The one that has most rows in the table, whatever they weigh.
    """

    def __init__(self, table: Table, targets: Targets, schema: Schema, n_classes: int) -> None:
        self.schema = schema
        self._table = table
        weights = np.ones(len(targets.rows)) if targets.weights is None else targets.weights
        class_shares = np.bincount(targets.values, weights, n_classes) / weights.sum()
        class_sizes = np.bincount(targets.values, minlength=n_classes)
        self.commonest_class = int(class_sizes.argmax())
        class_ends = np.cumsum(class_sizes)
        by_class = np.split(np.argsort(targets.values, kind="stable"), class_ends[:-1])

        drawn = []
        for places, share in zip(by_class, class_shares, strict=True):
            # A rare class gets more than its share, or it would be lost.
            n_draws = int(MAX_CASES * max(share, 1 / n_classes))
            if len(places) and (len(places) > n_draws or np.ptp(weights[places]) > 0):
                drawn.append(targets.rows[places[_draw(weights[places], max(n_draws, 1))]])
            else:
                drawn.append(targets.rows[places])
        n_drawn = np.array([len(rows) for rows in drawn])
        n_words = n_drawn // _WORD_BITS + 1
        self._first_words = offsets(n_words)
        self.word_classes = np.repeat(np.arange(n_classes), n_words)
        self._cases_per_bit = class_shares * min(len(weights), MAX_CASES) / np.maximum(n_drawn, 1)

        self._rows = np.zeros(n_words.sum() * _WORD_BITS, np.int64)
        is_drawn = np.zeros(len(self._rows), bool)
        for first_bit, rows in zip(self._first_words * _WORD_BITS, drawn, strict=True):
            self._rows[first_bit : first_bit + len(rows)] = rows
            is_drawn[first_bit : first_bit + len(rows)] = True
        self.everything = np.packbits(is_drawn).view(np.uint64)

        self._keys = lru_cache(_CACHED_COLUMNS)(self._read_keys)
        #: Returns the set of the rows that meet one condition.
        self.meeting = lru_cache(_CACHED_CONDITIONS)(self._test_rows)

    def _read_keys(self, column: int) -> np.ndarray:
        return read_keys(self._table, self._rows, np.full(len(self._rows), column))

    def _test_rows(self, condition: Condition) -> np.ndarray:
        column = condition.column
        kind = self._table.kinds[column]
        mask = meets(condition, self.schema.columns[column], self._keys(column), kind)
        return np.packbits(mask).view(np.uint64) & self.everything

    def meeting_all(self, conditions: Iterable[Condition]) -> np.ndarray:
        """Return the set of the rows that meet all these conditions."""
        rows = self.everything
        for condition in conditions:
            rows = rows & self.meeting(condition)
        return rows

    def class_cases(self, rows: np.ndarray) -> np.ndarray:
        """Return [..., n_classes]: the cases of each class in the sets `rows` [..., n_words]."""
        counts = np.add.reduceat(np.bitwise_count(rows), self._first_words, axis=-1, dtype=np.int32)
        return counts * self._cases_per_bit

    def cases(self, rows: np.ndarray) -> np.ndarray:
        """Return the cases in each of the sets `rows` [..., n_words]."""
        return self.class_cases(rows).sum(axis=-1)
