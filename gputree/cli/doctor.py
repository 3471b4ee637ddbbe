"""`gputree doctor`."""

import platform
import sys

import numpy as np
import typer

import gputree
from gputree.backends import devices
from gputree.backends.protocol import Device

_LIBRARIES = {"numpy": "numpy", "numba": "numba", "cuda": "cupy"}


def describe_device(device: Device) -> str:
    if device.backend == "cuda":
        from gputree.backends.cuda.card import card_name

        return f"cuda, {card_name(device.card)}"
    return f"{device.backend}, {device.n_threads} thread{'s' * (device.n_threads > 1)}"


def _trial(backend: str) -> bytes:
    """Go through every stage, and return the result."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    tree = gputree.DecisionTreeClassifier(device=backend).fit(X, X[:, 0] * X[:, 1] > X[:, 2])
    return tree.tree_.tobytes() + tree.apply(X).tobytes()


def doctor() -> None:
    """Say which back ends work, and how to get the missing ones."""
    print(f"gputree {gputree.__version__}, Python {platform.python_version()}")
    typer.echo("Growing a tree on each back end. The first run compiles their kernels.", err=True)
    expected, broken = _trial("numpy"), False
    for backend, library in _LIBRARIES.items():
        if reason := devices.problem(backend):
            print(f"{backend:6} missing: {reason}")
            continue
        try:
            fault = None if _trial(backend) == expected else "its tree differs from NumPy's"
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
        broken |= fault is not None
        about = describe_device(devices.choose(backend, None, 0, None)).partition(", ")[2]
        version = getattr(sys.modules[library], "__version__", "")
        print(
            f"{backend:6} {f'FAILS: {fault}' if fault else 'works'} ({library} {version}, {about})"
        )
    if broken:
        raise typer.Exit(1)
