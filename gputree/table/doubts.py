"""Text columns that are probably not meant as categories."""

import re
import warnings
from itertools import filterfalse, islice

import numpy as np

from gputree.table.cells import Cells

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_NO_VALUE = {
    "",
    "-",
    "--",
    ".",
    "?",
    "#n/a",
    "missing",
    "n/a",
    "n.a.",
    "na",
    "nan",
    "nil",
    "none",
    "null",
}
#: Beside this many distinct numbers, a few words of any kind are taken for stray ones.
_MANY_NUMBERS, _FEW_WORDS = 20, 3
#: A column is like an ID if it has at least this many levels, and this many per row.
_ID_LEVELS, _ID_SHARE = 10, 0.9


def _is_number(level: str | bytes) -> bool:
    return isinstance(level, str) and _NUMBER.fullmatch(level) is not None


def first_word(cells: Cells) -> int:
    """Return the place of the first text that does not spell a number, or else 0."""
    assert cells.levels is not None
    return int(np.array([_is_number(level) for level in cells.levels])[cells.values].argmin())


def stray_word(levels: list[str]) -> str | None:
    """One stray word makes a CSV reader keep a column of numbers as text. Return such a word."""
    words = list(islice(filterfalse(_is_number, levels), _FEW_WORDS + 1))
    blanks = all(str(word).strip().lower() in _NO_VALUE for word in words)
    many = len(levels) - len(words) >= (1 if blanks else _MANY_NUMBERS)
    return words[0] if many and 0 < len(words) <= _FEW_WORDS else None


def refuse_numbers_as_text(cells: Cells, label: str, all_text: bool) -> None:
    """In an array that is `all_text`, numbers may have become text without any stray word."""
    assert cells.levels is not None
    levels, advice = cells.levels.tolist(), "or name it in categorical_features"
    if all_text and all(map(_is_number, levels)):
        raise ValueError(f"{label} holds numbers written as text. Convert it, {advice}.")
    if stray_word(levels) is not None:
        cells = cells.compact()
        place = first_word(cells)
        raise ValueError(
            f"{label} holds numbers, but row {cells.row_of(place)} holds the text "
            f"{levels[cells.values[place]]!r}. Pass a missing value there and convert the "
            f"column, {advice}."
        )


def warn_if_like_an_id(label: str, n_levels: int, n_rows: int) -> None:
    if n_levels >= max(_ID_LEVELS, _ID_SHARE * n_rows):
        warnings.warn(
            f"{label} has {n_levels:,} levels in {n_rows:,} rows, like an ID. A tree can fit the "
            "training rows by it and learn nothing. Leave it out, or group its values.",
            UserWarning,
            stacklevel=2,
        )
