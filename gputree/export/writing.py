"""Writes a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def path_of(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the name of a file, not {path!r}.")
    return Path(path)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `path` if the block succeeds.

    It has the same name, in a hidden folder beside the target, so writers that go by the suffix
    work. A link is followed, and a file that is replaced hands on its permissions.
    """
    given = path_of(path)
    if given.is_dir():
        raise IsADirectoryError(errno.EISDIR, "A folder is in the file's place", str(given))
    if given.exists() and not given.is_file():  # A pipe or a device must not be replaced.
        yield given
        return
    target = given.resolve()
    try:
        folder = TemporaryDirectory(prefix=".gputree-", dir=target.parent)
    except OSError as error:
        reason = f"Cannot write in the file's folder ({error.strerror})"
        raise OSError(error.errno, reason, str(given)) from None
    with folder:
        draft = Path(folder.name, given.name)
        yield draft
        with draft.open("rb+") as file:  # Or a crash could leave the new name on an empty file.
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
