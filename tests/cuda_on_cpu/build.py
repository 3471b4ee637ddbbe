"""Compiles the runtime and single kernels with g++, cached by content."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

NATIVE = Path(__file__).parent / "native"
CACHE = Path(os.environ.get("CUDA_ON_CPU_CACHE", Path.home() / ".cache/cuda_on_cpu")).absolute()
COMMON = ["-std=c++17", "-fPIC", "-U_FORTIFY_SOURCE", "-fno-strict-aliasing", f"-I{NATIVE}"]
KERNEL = [
    *("-O1", "-gdwarf-4", "-ffp-contract=off", "-fno-math-errno", "-fsigned-char"),
    *("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections", "-Werror=stack-usage=32768"),
    "-fsanitize=thread,bounds,alignment,signed-integer-overflow,integer-divide-by-zero",
    "-fsanitize=shift-exponent,float-cast-overflow",
    "--param=tsan-instrument-func-entry-exit=0",
]
EXTERN_SHARED = re.compile(r"\bextern\b([^;{}]*?)\bthread_local\b([^;]+?)\b(\w+)\s*\[\s*\]")


class CompileException(Exception):
    """g++ rejected the source."""


def _gxx(*args: str | Path, source: str = "") -> str:
    done = subprocess.run(["g++", *COMMON, *args], input=source, capture_output=True, text=True)
    if done.returncode:
        raise CompileException(done.stderr)
    return done.stdout


def _library(source: str, flags: list[str], *links: Path) -> Path:
    key = repr((source, COMMON, flags, links)).encode()
    path = CACHE / f"{hashlib.sha256(key).hexdigest()[:24]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            _gxx(*flags, "-c", "-xc++-cpp-output", "-", "-o", f"{work}/o", source=source)
            _gxx("-shared", "-Wl,-z,defs,--gc-sections", f"{work}/o", *links, "-o", f"{work}/so")
            os.replace(f"{work}/so", path)
    return path


@functools.cache
def runtime() -> Path:
    """Return the library holding the scheduler and the checks."""
    source = '#include "fibers.cpp"\n#include "checks.cpp"\n'
    flags = ["-O2", "-fno-semantic-interposition"]
    return _library(_gxx(*flags, "-E", "-xc++", "-", source=source), flags)


def kernel(code: str, name: str, options: tuple[str, ...], extern_c: bool) -> Path:
    """Return a library holding the one kernel `name` of `code`."""
    linkage_check = f'extern "C" decltype({name}) {name};' if extern_c else ""
    source = (
        f'#include "device.h"\n#line 1 "kernel.cu"\n{code}\n{linkage_check}\n#include "entry.h"'
    )
    macros = [option for option in options if option.startswith(("-D", "-I"))]
    source = _gxx(*macros, f"-DEMU_KERNEL={name}", "-E", "-xc++", "-", source=source)
    source = EXTERN_SHARED.sub(r"\1\2* const \3 = (decltype(\3))emu::dynamic_shared", source)
    return _library(source, KERNEL, runtime())
