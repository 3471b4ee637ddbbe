"""`gputree doctor`."""

import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import typer

import gputree
from gputree.backends import devices
from gputree.backends.protocol import Device
from gputree.cli.messages import exit_with_error, print_message
from gputree.estimators.compile_kernels import compile_kernels
from gputree.estimators.warm_up.background import start_compiler
from gputree.estimators.warm_up.recipes import every_recipe
from gputree.files.phrases import count_phrase

#: The module that each back end runs on.
_LIBRARIES = {"numpy": "numpy", "numba": "numba", "cuda": "cupy"}


def doctor(
    compile_all: Annotated[
        bool,
        typer.Option(
            "--compile",
            help="Also compile every kernel, so that no fit has to. Takes minutes.",
        ),
    ] = False,
) -> None:
    """Say which back ends work, and how to get the missing ones."""
    print(f"gputree {gputree.__version__}, Python {platform.python_version()}")
    print_message("Growing a tree on each back end. The first run compiles their kernels.")
    expected = _fit_and_predict("numpy")
    any_failed = False
    for backend, library in _LIBRARIES.items():
        why_missing = devices.problem(backend)
        if why_missing:
            print(f"{backend:6} missing: {why_missing}")
            continue
        failure = _find_failure(backend, expected)
        if failure:
            any_failed = True
        verdict = f"FAILS: {failure}" if failure else "works"
        version = getattr(sys.modules[library], "__version__", "")
        hardware = describe_hardware(devices.choose(backend, None, 0, None))
        print(f"{backend:6} {verdict} ({library} {version}, {hardware})")
        if compile_all and not failure and backend != "numpy":
            _compile_everything(backend)
    if any_failed:
        raise typer.Exit(1)


def _compile_everything(backend: str) -> None:
    groups = every_recipe()
    print_message(f"Compiling all kernels of the {backend} back end.")
    if backend == "cuda":
        compile_kernels(Device(backend), [recipe for group in groups for recipe in group])
        return

    from gputree.backends.numba.caching import cache_folder  # It imports Numba.

    folder = cache_folder()
    if folder is None:
        exit_with_error("Numba has no folder that it can write to. Set NUMBA_CACHE_DIR to one.")
    compile_kernels(Device(backend), [])  # Those that every process would compile.
    with ThreadPoolExecutor(devices.count_threads(None)) as threads:
        exit_codes = list(threads.map(lambda group: start_compiler(group).wait(), groups))
    if any(exit_codes):
        exit_with_error("Some kernels could not be compiled.")
    print(f"{backend:6} compiled, in {folder}")


def describe_hardware(device: Device) -> str:
    """Return the name of the device's GPU, or its number of threads."""
    if device.backend == "cuda":
        from gputree.backends.cuda.card import card_name  # It imports CuPy.

        return card_name(device.card)
    return count_phrase(device.n_threads, "thread")


def _fit_and_predict(backend: str) -> bytes:
    """Return a tree and its training rows' leaves, from enough rows to go through every stage."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    tree = gputree.DecisionTreeClassifier(device=backend).fit(X, y)
    return tree.tree_.tobytes() + tree.apply(X).tobytes()


def _find_failure(backend: str, expected: bytes) -> str | None:
    """Return what is wrong with a back end that can be imported, or None if it works."""
    try:
        result = _fit_and_predict(backend)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None if result == expected else "its tree differs from NumPy's"
