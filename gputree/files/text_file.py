"""Decompresses and decodes a text file, and reads it in pieces of bounded size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa

from gputree.files.phrases import MAX_QUOTED

#: In characters. DuckDB takes no more bytes in a row.
MAX_LINE_LENGTH = 2_000_000
_BLOCK_LENGTH = 2**20
_BYTE_ORDER_MARK = "\ufeff"


def _open_only_member(path: Path) -> IO[bytes]:
    """Open the one file of a zip archive. Folders, and what macOS adds, do not count."""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files. Unpack the one to read.")
        return archive.open(names[0])


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _open_only_member,
}


def content_suffix(path: Path) -> str:
    """Return the suffix that a file would have if it were not compressed, in lower case."""
    is_compressed = path.suffix.lower() in _DECOMPRESSORS
    return (Path(path.stem) if is_compressed else path).suffix.lower()


class TextFile:
    """An open file that yields lines with plain ends, and refuses one that is too long.

    Attributes
    ----------
    n_lines : int
        The lines read so far.
    """

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.n_lines = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._read_line, "")

    def blocks(self) -> Iterator[str]:
        """Yield the rest of the file, many whole lines at a time."""
        while block := self._text.read(_BLOCK_LENGTH):
            whole_lines, line_end, unfinished = block.rpartition("\n")
            self.n_lines += block.count("\n")
            yield whole_lines + line_end + self._read_line(start=unfinished)

    def _read_line(self, start: str = "") -> str:
        """Return the next line, of which `start` has been read, or "" at the end of the file."""
        line = start + self._text.readline(MAX_LINE_LENGTH + 1)
        if not line:
            return ""
        self.n_lines += 1
        if len(line) > MAX_LINE_LENGTH:
            raise ValueError(
                f"line {self.n_lines:,} ({line[:MAX_QUOTED]!r}) is too long. The limit is "
                f"{MAX_LINE_LENGTH:,} characters."
            )
        if self.n_lines == 1:
            line = line.removeprefix(_BYTE_ORDER_MARK)
        return line if line.endswith("\n") else line + "\n"


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextFile]:
    """Open a file, which its suffix may show to be compressed."""
    decompressor = _DECOMPRESSORS.get(path.suffix.lower())
    raw = decompressor(path) if decompressor else path.open("rb")
    with raw, io.TextIOWrapper(raw, encoding) as text:
        yield TextFile(text)
