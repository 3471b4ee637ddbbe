"""What a user may say about how a file is written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

#: An empty cell is always missing. "none" and "-" are not here, since they are often real levels.
MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?")
#: Ways to name a tab, which is hard to type in a shell.
_TAB_NAMES = ("tab", "\\t")


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, which are also the command's flags. They are checked here."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    skip_rows: int = 0
    decimal: str | None = None
    date_format: str | None = None
    na: Collection[str] | None = None
    sheet: str | None = None
    header: bool = True
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and len(self.delimiter_character or "") != 1:
            raise ValueError(f"--delimiter must be one character or 'tab', not {self.delimiter!r}.")
        if self.skip_rows < 0:
            raise ValueError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"--date-format must be like %d/%m/%Y, not {self.date_format!r}.")
        if not isinstance(self.sheet, str | None):
            raise ValueError(f"--sheet must be a sheet's name, not {self.sheet!r}.")
        if not isinstance(self.header, bool):
            raise ValueError(f"header must be True or False, not {self.header!r}.")
        if self.names is not None and not _are_distinct_texts(self.names):
            raise ValueError(f"--names must give each column its own name, not {self.names!r}.")

    @property
    def delimiter_character(self) -> str | None:
        """The delimiter itself, or None if the header is to show it."""
        return "\t" if self.delimiter in _TAB_NAMES else self.delimiter


def _are_distinct_texts(names: Sequence[object]) -> bool:
    are_texts = all(isinstance(name, str) and name.strip() for name in names)
    return are_texts and len(set(names)) == len(names)
