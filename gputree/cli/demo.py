"""`gputree demo`."""

from functools import partial
from time import perf_counter
from typing import Annotated

import numpy as np
import typer

from gputree import DecisionTreeClassifier
from gputree.backends import devices
from gputree.backends.compile_guard import runs_without_compiling
from gputree.cli.adult import CREDIT, TRAINING_ROWS, load_adult
from gputree.cli.doctor import describe_hardware
from gputree.cli.messages import exit_with_error, print_message

#: The back ends whose first fit compiles, and what the message calls them.
_COMPILED_BACKENDS = {"cuda": "CUDA", "numba": "Numba"}


def demo(
    device: Annotated[
        str | None,
        typer.Option(help="cuda, cuda:N, numba or numpy. By default, the fastest ready."),
    ] = None,
) -> None:
    """Train a tree on the Adult census table, and show how well it does."""
    X, y, names = load_adult()
    X_train, X_test = np.split(X, [TRAINING_ROWS])
    y_train, y_test = np.split(y, [TRAINING_ROWS])
    tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=20)
    device = device or _fastest_ready_device(tree, X_train, y_train)
    try:
        chosen = devices.choose(device, None, X_train.size, None)
    except (ValueError, RuntimeError) as error:
        exit_with_error(str(error))
    print(f"Adult census table: {CREDIT}")
    print(f"Is income above $50,000? {len(y_train):,} training rows, {len(names)} columns.\n")

    tree.set_params(device=device)
    if chosen.backend in _COMPILED_BACKENDS:
        print_message(f"Loading or compiling the {_COMPILED_BACKENDS[chosen.backend]} kernels.")
        tree.fit(X_train, y_train)  # So that the timed fit does not compile.
    started = perf_counter()
    tree.fit(X_train, y_train)
    seconds = perf_counter() - started

    _, class_counts = np.unique(y_test, return_counts=True)
    constant_accuracy = class_counts.max() / len(y_test)
    print(f"Device             {chosen.backend}, {describe_hardware(chosen)}")
    print(f"Training time      {seconds * 1000:.0f} ms, for {tree.get_n_leaves()} leaves")
    print(
        f"Held-out accuracy  {tree.score(X_test, y_test):.1%} on {len(y_test):,} rows "
        f"(a constant guess gets {constant_accuracy:.1%})\n"
    )
    print("The top of the tree:")
    print(tree.to_text(max_depth=3, feature_names=names))


def _fastest_ready_device(tree: DecisionTreeClassifier, X: np.ndarray, y: np.ndarray) -> str:
    """Choose as "auto" would for a large table, since the demo is there to show the speed."""
    if not devices.problem("cuda"):
        return "cuda"
    if devices.problem("numba"):
        return "numpy"
    if runs_without_compiling(partial(tree.set_params(device="numba").fit, X, y)):
        return "numba"
    print_message("Using NumPy. Numba is faster, once `gputree doctor --compile` has been run.")
    return "numpy"
