"""Gives a column its type, or says why that would be a guess."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from gputree.files import spelling
from gputree.files.sheet import PADDING, Sheet, counted, listed
from gputree.files.spelling import chunkwise, matches, only

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_LIKE_A_DATE = (
    rf"(\d\d?[-/.]\d\d?[-/.](\d\d|\d{{4}})|\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(,?[ T]\d\d?:\d\d.*)?"
)
_WITH_UNIT = r"[-+(]?[$€£¥₹] ?-?[\d.,]+\)?|[-+]?[\d.,]+ ?[%$€£¥]|\([\d.,]+\)|-?[\d.,]+"
#: Negative amounts, as ledgers write them.
_LEDGER_MINUS = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*-")
_NO_VALUE = re.compile(r"#.*[!?]|[-\u2013\u2014.?]+|n[./]?a\.?|nan|nil|null|missing", re.IGNORECASE)
#: Among this many distinct numbers any few words are strays, where in "0, 1, 2, 3+" they are not.
_MANY_NUMBERS, _FEW_WORDS = 10, 3
#: The kind of a column is looked for in this many cells, and then checked in all.
_SAMPLE = 1000
#: More levels than this are free text, which is not searched for near twins.
_MOST_LEVELS = 10_000


def n_values(column: pa.ChunkedArray) -> int:
    return len(column) - column.null_count


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _share(flags: pa.ChunkedArray) -> float:
    return pc.mean(flags).as_py() or 0.0


def _composed(chunk: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(chunk), min_count=0).as_py():
        return chunk
    coded = chunk.dictionary_encode()
    levels = [unicodedata.normalize("NFC", level) for level in coded.dictionary.to_pylist()]
    return pa.array(levels, chunk.type).take(coded.indices)


class Reader:
    """Reads one column of a sheet."""

    def __init__(self, sheet: Sheet, name: str) -> None:
        self.sheet, self.name, self.options = sheet, name, sheet.options
        self.label = f"column {name!r} of {sheet.path}"

    def stored(self) -> pa.ChunkedArray:
        """Return the column in the file's type, or in the nearest that a tree can split."""
        column, types = self.sheet.columns[self.name], pa.types
        if types.is_nested(column.type) or types.is_interval(column.type):
            raise ValueError(f"The {self.label} holds {column.type}. Pass it to --ignore.")
        if types.is_floating(column.type):
            return only(column, pc.invert(pc.is_nan(column)))
        if types.is_decimal(column.type):  # Through text, the nearest float is found.
            return chunkwise(lambda chunk: chunk.cast(pa.string()).cast(pa.float64()), column)
        if types.is_time(column.type) or types.is_binary(column.type):
            try:
                return column.cast(pa.string())
            except pa.ArrowInvalid:
                raise ValueError(f"The {self.label} holds bytes. Pass it to --ignore.") from None
        return column

    def texts(self, levels: Collection[str] = ()) -> pa.ChunkedArray:
        """Return trimmed text, with null for missing values. No word among `levels` is one."""
        words = self.options.missing_words if self.sheet.delimiter else self.options.na or ()
        gaps = pa.array(["", *(word for word in words if word not in levels)])
        texts = chunkwise(lambda c: pc.utf8_trim(c.cast(pa.string()), PADDING), self.stored())
        missing = chunkwise(lambda chunk: pc.is_in(chunk, gaps), texts)
        if not pc.any(missing).as_py():
            return texts
        found = {
            row["values"]: row["counts"] for row in texts.filter(missing).value_counts().tolist()
        }
        if self.options.na is None and (spelled := sorted(set(found) - {""})):
            count = counted(sum(found[word] for word in spelled), "cell")
            warnings.warn(
                f"In {self.label}, {count} of {listed(spelled)} read as missing. "
                "--na sets the words that mean so, and --na '' none.",
                stacklevel=2,
            )
        return only(texts, pc.invert(missing))

    def levels(self, known: Collection[str] = ()) -> pa.ChunkedArray:
        return chunkwise(_composed, self.texts(known))

    def refuse(
        self, texts: pa.ChunkedArray, values: pa.ChunkedArray, kind: str, fix: str
    ) -> NoReturn:
        """Name the first text of which no value was made."""
        row = pc.index(pc.and_(texts.is_valid(), values.is_null()), True).as_py()
        raise ValueError(
            f"The {self.label} {kind}, but row {row + 1:,} holds {texts[row].as_py()[:60]!r}. {fix}"
        )

    def typed(self) -> pa.ChunkedArray:
        """Return numbers, dates or levels, whichever the cells are."""
        readers = self._dates, self._numbers
        if not self.sheet.delimiter:  # Parquet's text is meant as text, unless a word forced it.
            if not is_text(stored := self.stored()):
                return stored
            if _share(matches(stored, f"{spelling.number_pattern(None)}|")) == 1:
                return self.levels()
        texts = self.texts()
        if not n_values(texts):
            return texts.cast(pa.float64())
        stride = max(n_values(texts) // _SAMPLE, 1)
        sample = chunkwise(lambda chunk: chunk.drop_null()[::stride], texts)
        if _share(matches(sample, r".*\d.*|[-+]?(?i:inf(inity)?)")):
            for read in readers if self.sheet.delimiter else readers[1:]:
                if (values := read(texts, sample)) is not None:
                    return values
        texts = chunkwise(_composed, texts)
        self._warn_of_twins(texts)
        return texts

    def _dates(self, texts: pa.ChunkedArray, sample: pa.ChunkedArray) -> pa.ChunkedArray | None:
        date_format = self.options.date_format
        if _share(matches(sample, _LIKE_A_DATE)) <= 0.5 and not (
            date_format and n_values(spelling.dates(sample, date_format)) > 0.9 * len(sample)
        ):
            return None
        values = spelling.dates(texts, date_format)
        if n_values(values) < n_values(texts):
            self.refuse(
                texts,
                values,
                "looks like dates",
                "Say how they are written with --date-format, such as %d/%m/%Y or %m/%d/%Y. Pass "
                "a word for no date to --na. If they are not dates, use --categorical or --ignore.",
            )
        return values

    def _numbers(self, texts: pa.ChunkedArray, sample: pa.ChunkedArray) -> pa.ChunkedArray | None:
        decimal = self.options.decimal
        values = spelling.numbers(texts, decimal)
        if n_values(values) < n_values(texts):
            self._refuse_if_mostly_numbers(texts, values)
            return None
        if pa.types.is_integer(values.type):  # "007" is a code.
            return None if _share(matches(texts, r"0\d+")) else values
        if _share(matches(sample, r"\d+")) == 1 and _share(matches(texts, r"\d+")) == 1:
            return None  # So are digits beyond 64 bits, which floats would merge.
        grouped = r"-?\d{1,3}|-?[1-9]\d{0,2}\.\d{3}"
        if not decimal and self.sheet.delimiter == ";" and _share(matches(texts, grouped)) == 1:
            self._ask_for_decimal(texts, matches(texts, r".*\..*"))
        return values

    def _ask_for_decimal(self, texts: pa.ChunkedArray, doubtful: pa.ChunkedArray) -> NoReturn:
        self.refuse(
            texts,
            only(texts, pc.invert(doubtful.fill_null(False))),
            "looks like numbers",
            "Pass --decimal , for numbers like 1.234,5 or --decimal . for numbers like 1,234.5. "
            "If they are not numbers, use --categorical or --ignore.",
        )

    def _refuse_if_mostly_numbers(self, texts: pa.ChunkedArray, values: pa.ChunkedArray) -> None:
        others = only(texts, values.is_null())
        marked = matches(others, "|".join(map(spelling.number_pattern, ".,")))
        if _share(marked) > 0.5:
            self._ask_for_decimal(texts, marked)
        if _share(matches(texts, r"0\d+")):
            return
        words = others.drop_null()[: 100 * _SAMPLE].unique().to_pylist()
        n_distinct = len(values.drop_null()[: 100 * _SAMPLE].unique())
        rare = n_values(others) <= 0.1 * n_values(texts)
        if (
            (n_distinct and all(map(_NO_VALUE.fullmatch, words)))
            or (n_distinct and all(map(_LEDGER_MINUS.fullmatch, words)))
            or (n_distinct >= _MANY_NUMBERS and (rare or len(words) <= _FEW_WORDS))
            or (n_values(others) == 1 and n_distinct > _FEW_WORDS)
            or (len(words) >= _MANY_NUMBERS and _share(matches(others, _WITH_UNIT)) > 0.9)
        ):
            self.refuse(
                texts,
                values,
                "looks like numbers",
                "Leave only the number there, or pass a word for no value to --na. If it is a "
                "second header row, delete it. If they are not numbers, use --categorical or "
                "--ignore.",
            )

    def _warn_of_twins(self, texts: pa.ChunkedArray) -> None:
        found: set[str] = set()
        for chunk in texts.chunks:
            if len(distinct := chunk.unique().drop_null()) + len(found) > 2 * _MOST_LEVELS:
                return
            found.update(distinct.to_pylist())
        keys = {
            level: unicodedata.normalize("NFKC", level).casefold().rstrip(".") for level in found
        }
        counts = Counter(keys.values())
        if twins := sorted((key, level) for level, key in keys.items() if counts[key] > 1):
            warnings.warn(
                f"The {self.label} has levels that differ only in case, width or a full stop: "
                f"{listed([level for _, level in twins], 6)}. They are kept apart. Spell them "
                "alike, or confirm them with --categorical.",
                stacklevel=2,
            )
