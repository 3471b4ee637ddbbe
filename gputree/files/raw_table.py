"""A parsed file whose header has been checked, and whose columns have no types yet."""

import copy
import difflib
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files.notes import Notes
from gputree.files.options import ReadOptions
from gputree.files.parsed_file import Heading
from gputree.files.parser import OpenFile, open_file
from gputree.files.phrases import list_phrase
from gputree.files.readings import Readings, number_readings

#: What is trimmed from names and cells: spaces of any width, and what fixed-width exports leave.
PADDING = " \t\n\r\0\xa0\u200b\u202f\u3000\ufeff"
#: The name of a first column that has none, as pandas and R write their row labels.
UNNAMED = "unnamed"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_FRACTION = re.compile(r"-?\d+\.\d+")
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计|合計|итого", re.IGNORECASE)
_TITLE_ADVICE = "If a title or a row of group names stands above the header, pass --skip-rows N."
#: A name is suggested for a misspelt one if difflib rates them at least this alike.
_MIN_SIMILARITY = 0.75
#: Each column is searched for decimal marks in so many cells.
_N_SEARCHED_CELLS = 1000


def clean_text(text: str) -> str:
    """Trim a name or a level, and compose its accents."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def _loose_name(name: str) -> str:
    """Return what is left of a name without its case and its kind of spacing."""
    return re.sub(r"[\s_-]+", "_", clean_text(name).casefold())


class RawTable:
    """A file's columns by name, as it stores them: all of its rows, or a batch.

    Attributes
    ----------
    path : Path
    options : ReadOptions
    delimiter : str or None
        None for Parquet.
    declared_levels : set of str
        The columns that the file itself calls categories.
    columns : dict of str to pyarrow.ChunkedArray
        By their cleaned names, in the file's order. All but Parquet's are text.
    n_rows : int
    n_rows_above : int
        In earlier batches.
    notes : Notes
        To which the readers of its columns add.
    """

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        heading: Heading,
        rows: pa.Table,
        n_rows_above: int = 0,
        is_last: bool = True,
    ) -> None:
        self.path = path
        self.options = options
        self.delimiter = heading.delimiter
        self.declared_levels = set(map(clean_text, heading.declared_levels))
        self.n_rows = len(rows)
        self.n_rows_above = n_rows_above
        self.notes = Notes(path, heading.assumptions)
        self._assumptions = heading.assumptions
        if not self.n_rows:
            raise ValueError(f"{path} has a header but no rows.")

        names = [clean_text(name or "") for name in heading.names]
        self._check_header(names)
        self.columns = self._columns_by_name(names, rows.columns)
        self._names_by_loose_name: dict[str, list[str]] = defaultdict(list)
        for name in self.columns:
            self._names_by_loose_name[_loose_name(name)].append(name)
        if self.is_csv and is_last:
            self._drop_totals_row()

    @classmethod
    def read(cls, path: Path, options: ReadOptions) -> "RawTable":
        """Read a whole file."""
        with open_file(path, options) as file:
            return cls(path, options, file.stored.heading, file.read())

    @classmethod
    def read_batches(cls, file: OpenFile) -> Iterator["RawTable"]:
        """Read a file in bounded memory."""
        heading = file.stored.heading
        n_rows_above = 0
        held: list[pa.Table] = []
        for rows in file.read_batches():
            if len(held) == 2:
                yield cls(file.path, file.options, heading, held[0], n_rows_above, is_last=False)
                n_rows_above += len(held.pop(0))
            held.append(rows)
        # The last two go together, so that a row of totals has others to be compared with.
        yield cls(file.path, file.options, heading, pa.concat_tables(held), n_rows_above)

    def with_new_notes(self) -> "RawTable":
        """Return the same columns, to be read again without counting anything twice."""
        table = copy.copy(self)
        table.notes = Notes(self.path, self._assumptions)
        return table

    @cached_property
    def number_readings(self) -> list[Readings]:
        """How each column that starts with numbers can be read, which may settle another's."""
        if not self.is_csv:
            return []
        readings = []
        for column in self.columns.values():
            texts = pc.utf8_trim(column.drop_null()[:_N_SEARCHED_CELLS], PADDING)
            with_digits = texts.filter(pc.match_substring_regex(texts, r"\d"))
            readings.append(number_readings(with_digits, None))
        return [found for found in readings if found.formats]

    @property
    def is_csv(self) -> bool:
        """Whether its cells are all text, as in every format but Parquet."""
        return self.delimiter is not None

    def find_column(self, name: str, purpose: str) -> str:
        """As `find_columns`, for one name."""
        return self.find_columns([name], purpose)[0]

    def find_columns(self, names: Sequence[str], purpose: str) -> list[str]:
        """Return the file's spelling of each name. Case and spacing may differ, if one column fits.

        `purpose` tells the reader of an error why the columns are wanted, such as "--ignore".
        """
        exact_names = {clean_text(name) for name in names} & set(self.columns)
        spellings = []
        absent = []
        for name in names:
            if clean_text(name) in exact_names:
                spellings.append(clean_text(name))
                continue
            similar = self._names_by_loose_name[_loose_name(name)]
            # A column that is asked for by its exact name cannot stand in for another as well.
            if len(similar) == 1 and similar[0] not in exact_names:
                spellings.append(similar[0])
            else:
                absent.append(name)
        if not absent:
            return spellings

        closest = difflib.get_close_matches(absent[0], self.columns, n=1, cutoff=_MIN_SIMILARITY)
        if closest:
            advice = f"Did you mean {closest[0]!r}?"
        elif self._assumptions:
            advice = f"It was assumed that {'; '.join(self._assumptions)}."
        elif not self.options.header:
            advice = "To name them, pass --names."
        else:
            advice = "If that is not its header, see --no-header, --skip-rows and --delimiter."
        raise ValueError(
            f"{self.path} has no column {list_phrase(absent)} ({purpose}). It has "
            f"{list_phrase(list(self.columns), max_items=20)}. {advice}"
        )

    def _check_header(self, names: list[str]) -> None:
        """Look for signs that the first line is a title, or a row of data."""
        if not any(names):
            raise ValueError(f"The header of {self.path} has no names. {_TITLE_ADVICE}")
        repeated = [name for name, count in Counter(names).items() if name and count > 1]
        if repeated:
            raise ValueError(
                f"{self.path} has more than one column named {list_phrase(repeated)}. Its first "
                f"line must give each column a name of its own. {_TITLE_ADVICE}"
            )
        numbers = [name for name in names if _FRACTION.fullmatch(name)]
        if self.is_csv and numbers and self.options.names is None:
            warnings.warn(
                f"{self.path} has columns named {list_phrase(numbers)}. If its first line is a "
                "row of data, pass --no-header.",
                stacklevel=2,
            )

    def _columns_by_name(
        self, names: list[str], columns: list[pa.ChunkedArray]
    ) -> dict[str, pa.ChunkedArray]:
        """Leave out pandas' stored index, and columns with neither a name nor a value."""
        by_name = {}
        for index, (name, column) in enumerate(zip(names, columns, strict=True)):
            if name:
                if not _PANDAS_INDEX.fullmatch(name):
                    by_name[name] = column
            elif not _is_blank(column):
                if index > 0 or UNNAMED in names:
                    raise ValueError(
                        f"Column {index + 1} of {self.path} has no name. {_TITLE_ADVICE}"
                    )
                by_name[UNNAMED] = column
        return by_name

    def _drop_totals_row(self) -> None:
        """A totals row is the last, starts with a word that no other row has, and adds numbers."""
        filled = [column for column in self.columns.values() if (column[-1].as_py() or "").strip()]
        if len(filled) < 2:
            return
        word, *totals = (column[-1].as_py() for column in filled)
        if not _TOTAL.fullmatch(word.strip()):
            return
        first_row_with_word = filled[0].index(word).as_py()
        if first_row_with_word != self.n_rows - 1:
            return
        if not all(re.search(r"\d", total) for total in totals):
            return
        warnings.warn(f"Left out the last row of {self.path}: it is a {word!r}.", stacklevel=2)
        self.n_rows -= 1
        self.columns = {name: column[:-1] for name, column in self.columns.items()}


def _is_blank(column: pa.ChunkedArray) -> bool:
    return not any(value and str(value).strip() for value in column.unique().to_pylist())
