"""The memory that this process may still take, within a container's limit if it has one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil

#: Linux lists this process's control groups here, and shows their limits below the other.
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class _Version(NamedTuple):
    """The names in one version of control groups."""

    controller: str
    limit: str
    usage: str
    cache: str  #: in `memory.stat`: the part of the usage that the system would free first


_VERSIONS = (
    _Version("", "memory.max", "memory.current", "inactive_file"),
    _Version("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def free_host_memory() -> int:
    """Return the bytes that are free, on the machine and in every control group of the process."""
    return min([psutil.virtual_memory().available, *_free_in_groups()])


def _free_in_groups() -> Iterator[int]:
    for version, folder in _limited_groups():
        with suppress(OSError, ValueError):
            limit = int((folder / version.limit).read_text())
            usage = int((folder / version.usage).read_text())
            words = (folder / "memory.stat").read_text().split()
            reclaimable = int(words[words.index(version.cache) + 1])
            yield max(limit - usage + reclaimable, 0)


@cache
def _limited_groups() -> list[tuple[_Version, Path]]:
    """Return the groups whose limit is below the machine's memory. A parent's limit holds too."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    paths = dict(line.split(":", 2)[1:] for line in lines)
    groups = []
    for version in _VERSIONS:
        own = Path(paths.get(version.controller, "").lstrip("/"))
        for group in (own, *own.parents):
            folder = _GROUPS / version.controller / group
            with suppress(OSError, ValueError):  # It is not there, or its limit is "max".
                if int((folder / version.limit).read_text()) < psutil.virtual_memory().total:
                    groups.append((version, folder))
    return groups
