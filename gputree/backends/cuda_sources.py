"""The CUDA source of each stage, as the compiler gets it. Needs no CuPy.

Headers are joined in here, each one once, because CuPy's cache misses edits to included files. Two
names in an `#include` stand for files of the criterion in use:

- `CRITERION_FILE` is `criteria/<name>.cuh`, for stages that score cuts.
- `ADDEND_FILE` is the file that defines its `addend`, which may be one that it includes. So stages
  that only sum entries have the same source for all criteria of classes, and are compiled once.
"""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gputree.backends.criterion import Objective

_PACKAGE = Path(__file__).parent.parent
#: Inside the package in a wheel, beside it in a checkout.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

_INCLUDE = re.compile(r'^#include "?([\w./]+)"?$', re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_KERNEL = re.compile(r"__global__ void (?:__launch_bounds__\([^)]*\) )?(\w+)\(([^)]*)\)")
_ADDEND_DEFINITION = re.compile(r"\bAddend addend\(")

#: The macro in `keys.cuh` that declares a table's parameters. A launch passes them as `table`.
TABLE_PARAMETERS = "TABLE_PARAMETERS"
#: The header that reads the macros REGRESSION, WEIGHTED and N_OUTPUTS,
_OBJECTIVE_FILE = "objective.cuh"
#: and the one that reads MONOTONIC.
_SCORE_FILE = "score.cuh"

#: For every program. A fused multiply-add rounds once where NumPy rounds twice.
OPTIONS = "--std=c++17", "--fmad=false"


class Variant(NamedTuple):
    """The part of an `Objective` that is compiled into kernels. The rest is passed to them."""

    criterion: str
    regression: bool
    weighted: bool
    n_outputs: int = 1
    monotonic: bool = False

    @classmethod
    def of(cls, objective: Objective) -> "Variant":
        return cls(
            criterion=objective.criterion.name,
            regression=objective.n_classes == 0,
            weighted=objective.weighted,
            n_outputs=objective.n_outputs,
            monotonic=len(objective.directions) > 0,
        )


class Program(NamedTuple):
    """What the compiler gets."""

    code: str
    options: tuple[str, ...]


class Parameter(NamedTuple):
    """A kernel's parameter, as its source declares it."""

    name: str
    c_type: str


def stages() -> list[str]:
    """Return the names of the stages that have kernels."""
    return sorted(path.stem for path in FOLDER.glob("*.cu"))


def kernel_names() -> frozenset[str]:
    """Return the names of all stages' kernels."""
    return frozenset(name for stage in stages() for name in kernels(stage))


@cache
def kernels(stage: str) -> dict[str, tuple[Parameter, ...]]:
    """Return the parameters of each of a stage's kernels, by the kernel's name."""
    code = _COMMENT.sub("", _read(f"{stage}.cu"))
    return {
        name: tuple(map(_parse_parameter, declarations.split(",")))
        for name, declarations in _KERNEL.findall(code)
    }


@cache
def program(stage: str, variant: Variant | None = None) -> Program:
    """Return a stage as it is compiled. One that reads targets or weights needs a variant.

    A stage has equal programs for the variants that make no difference to it.
    """
    files: dict[str, str] = {}
    _collect(f"{stage}.cu", None if variant is None else variant.criterion, files)
    code = "".join(f'#line 1 "{name}"\n{_INCLUDE.sub("", text)}\n' for name, text in files.items())
    if variant is None or _OBJECTIVE_FILE not in files:
        return Program(code, OPTIONS)
    macros = {
        "REGRESSION": variant.regression,
        "WEIGHTED": variant.weighted,
        "N_OUTPUTS": variant.n_outputs,
    }
    if _SCORE_FILE in files:
        macros["MONOTONIC"] = variant.monotonic
    return Program(
        code, OPTIONS + tuple(f"-D{name}={int(value)}" for name, value in macros.items())
    )


def _read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


def _parse_parameter(declaration: str) -> Parameter:
    words = declaration.split()
    if words == [TABLE_PARAMETERS]:
        return Parameter("table", TABLE_PARAMETERS)
    return Parameter(words[-1], " ".join(words[:-1]))


def _collect(name: str, criterion: str | None, files: dict[str, str]) -> None:
    """Add a file's text to `files`, after the texts of all that it includes."""
    if name == "CRITERION_FILE":
        name = _criterion_file(criterion)
    elif name == "ADDEND_FILE":
        name = _addend_file(criterion)
    if name in files:
        return
    text = _read(name)
    for header in _INCLUDE.findall(text):
        _collect(header, criterion, files)
    files[name] = text


def _criterion_file(criterion: str | None) -> str:
    if criterion is None:
        raise ValueError("This stage sums entries, so its source needs a criterion's name.")
    name = f"criteria/{criterion}.cuh"
    if not (FOLDER / name).is_file():
        raise NotImplementedError(
            f"The criterion {criterion!r} cannot run on CUDA, because {FOLDER / name} is missing. "
            "Write that file, or use device='cpu'."
        )
    return name


def _addend_file(criterion: str | None) -> str:
    criterion_file = _criterion_file(criterion)
    files: dict[str, str] = {}
    _collect(criterion_file, criterion, files)
    for name, text in files.items():
        if _ADDEND_DEFINITION.search(text):
            return name
    raise NotImplementedError(
        f"{FOLDER / criterion_file} does not say what an entry adds. Define `addend` there, or "
        'include "criteria/classes.cuh".'
    )
