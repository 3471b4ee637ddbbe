"""A fault in the cache of compiled kernels costs a compile, never an error or a wrong result."""

import errno
import threading
from pathlib import Path

import numba
import pytest

from gputree.backends.compile_guard import runs_without_compiling
from gputree.backends.numba.compiler import kernel


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def is_cached(value):
    """Say whether a kernel that is new, as in another process, is found on disk."""
    return runs_without_compiling(lambda: kernel(double)(value))


def test_each_type_is_cached_by_itself(cache):
    assert not is_cached(1)
    assert kernel(double)(1) == 2
    assert is_cached(1)
    assert not is_cached(1.5)


@pytest.mark.parametrize(
    "damage",
    [lambda good: b"", lambda good: good[:-9], lambda good: good[:900] + b"?" + good[901:]],
    ids=["empty", "cut short", "one byte"],
)
def test_a_damaged_file_is_replaced(cache, damage):
    kernel(double)(1)
    (file,) = cache.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert not is_cached(1)
    assert kernel(double)(4) == 8
    assert is_cached(1)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES], ids=["full", "unwritable"])
def test_a_failed_save_leaves_no_file(cache, monkeypatch, code):
    def fail(path, contents):
        path.touch()
        raise OSError(code, "refused")

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert kernel(double)(3) == 6
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_no_writable_folder_at_all(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert kernel(double)(3) == 6
    assert not is_cached(3)


def test_writers_of_different_types_keep_their_own_code(cache):
    values = (3, 0.25, 2j)
    writers = [threading.Thread(target=kernel(double), args=(value,)) for value in values]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert all(map(is_cached, values))
    assert [kernel(double)(value) for value in values] == [6, 0.5, 4j]
