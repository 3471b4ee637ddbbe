"""What was assumed in reading a file, gathered so that the user is told once."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from gputree.files.phrases import count_phrase, list_phrase

_NUMBER_EXAMPLES = {",": "1.234,5", ".": "1,234.5"}


class Notes:
    """Collects what happens to a file's columns, over any number of batches.

    Attributes
    ----------
    formats : dict of str to str
        By column, the decimal mark or the date format with which it was read. Plain numbers and
        ISO dates have none.
    """

    def __init__(self, path: Path, assumptions: Iterable[str] = ()) -> None:
        self.formats: dict[str, str] = {}
        self._path = path
        self._assumptions = list(assumptions)
        self._columns_by_clause: dict[str, list[str]] = defaultdict(list)
        self._missing_words: dict[str, Counter[str]] = defaultdict(Counter)

    def assume_format(self, name: str, chosen: str, as_in_training: bool = False) -> None:
        """Note a format that no flag gave."""
        self.formats[name] = chosen
        example = _NUMBER_EXAMPLES.get(chosen)
        clause = f"numbers are like {example}" if example else f"dates are {chosen}"
        if as_in_training:
            clause += ", as in training,"
        self._columns_by_clause[clause].append(name)

    def count_missing_words(self, name: str, counts: dict[str, int]) -> None:
        """Note default words that were taken as missing, since "NA" may be North America."""
        if counts:
            self._missing_words[name].update(counts)

    def warn(self) -> None:
        """Give at most one warning of what was assumed, and one of missing words."""
        clauses = self._assumptions + [
            f"{clause} in {list_phrase(names)}" for clause, names in self._columns_by_clause.items()
        ]
        if clauses:
            warnings.warn(f"In {self._path}, assumed that {'; '.join(clauses)}.", stacklevel=2)
        if self._missing_words:
            names = list(self._missing_words)
            words = sum(self._missing_words.values(), Counter())
            warnings.warn(
                f"In {'column' if len(names) == 1 else 'columns'} {list_phrase(names)} of "
                f"{self._path}, {count_phrase(words.total(), 'cell')} of "
                f"{list_phrase(sorted(words))} read as missing. "
                "--na sets the words that mean so, and --na '' none.",
                stacklevel=2,
            )
