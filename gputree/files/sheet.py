"""A parsed file whose header has been checked, and whose columns have no types yet."""

import difflib
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from gputree.files.options import Options
from gputree.files.parsing import Parsed, parse

#: What is trimmed from names and cells: spaces of any width, and what fixed-width exports leave.
PADDING = " \t\n\r\0\xa0\u200b\u202f\u3000\ufeff"
#: The name of a first column that has none, as pandas and R write their row labels.
UNNAMED = "unnamed"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计|合計|итого", re.IGNORECASE)
_TITLE = "If a title or a row of group names stands above the header, pass --skip-rows N."


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(PADDING))


def listed(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" * (len(items) > most)
    return ", ".join(repr(item)[:60] for item in items[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", tidy(name).casefold())


class Sheet:
    def __init__(self, path: Path, options: Options, parsed: Parsed | None = None) -> None:
        self.path, self.options = path, options
        names, columns, self.delimiter = parsed or parse(path, options)
        self.n_rows = len(columns[0])
        if not self.n_rows:
            raise ValueError(f"{path} has a header but no rows.")
        self.columns = self._named([tidy(name or "") for name in names], columns)
        self._alike = defaultdict(list)
        for name in self.columns:
            self._alike[_loose(name)].append(name)
        if self.delimiter:
            self._drop_totals()

    def _named(
        self, names: list[str], columns: list[pa.ChunkedArray]
    ) -> dict[str, pa.ChunkedArray]:
        if not any(names):
            raise ValueError(f"The header of {self.path} has no names. {_TITLE}")
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise ValueError(
                f"{self.path} has more than one column named {listed(twice)}. Its first line must "
                f"give each column a name of its own. {_TITLE}"
            )
        if self.delimiter and (numbers := [n for n in names if re.fullmatch(r"-?\d+\.\d+", n)]):
            warnings.warn(
                f"{self.path} has columns named {listed(numbers)}. If its first line is a row of "
                "data, add a header.",
                stacklevel=2,
            )
        named = {}
        for place, (name, column) in enumerate(zip(names, columns, strict=True)):
            if not name and any(text and str(text).strip() for text in column.unique().to_pylist()):
                if place or UNNAMED in names:
                    raise ValueError(f"Column {place + 1} of {self.path} has no name. {_TITLE}")
                name = UNNAMED
            if name and not _PANDAS_INDEX.fullmatch(name):
                named[name] = column
        return named

    def _drop_totals(self) -> None:
        """A totals row is the last, starts with a word that no other row has, and adds numbers."""
        last = [(column, column[-1].as_py()) for column in self.columns.values()]
        cells = [(column, text) for column, text in last if text and text.strip()]
        if len(cells) < 2 or not _TOTAL.fullmatch(cells[0][1].strip()):
            return
        (column, word), *others = cells
        if column.index(word).as_py() == self.n_rows - 1 and all(
            re.search(r"\d", text) for _, text in others
        ):
            warnings.warn(f"Left out the last row of {self.path}: it is a {word!r}.", stacklevel=2)
            self.n_rows -= 1
            self.columns = {name: column[:-1] for name, column in self.columns.items()}

    def find(self, names: Sequence[str], purpose: str) -> list[str]:
        """Return the file's spelling of each name. Case and spacing may differ, if one fits."""
        fits = [
            [tidy(name)] if tidy(name) in self.columns else self._alike[_loose(name)]
            for name in names
        ]
        exact = {tidy(name) for name in names} & set(self.columns)
        absent = [
            name
            for name, fit in zip(names, fits, strict=True)
            if len(fit) != 1 or (fit[0] != tidy(name) and fit[0] in exact)
        ]
        if not absent:
            return [name for (name,) in fits]
        if close := difflib.get_close_matches(absent[0], self.columns, 1, 0.75):
            advice = f"Did you mean {close[0]!r}?"
        else:
            advice = "If that is not its header, see --skip-rows and --delimiter."
        raise ValueError(
            f"{self.path} has no column {listed(absent)} ({purpose}). It has "
            f"{listed(list(self.columns), 20)}. {advice}"
        )
