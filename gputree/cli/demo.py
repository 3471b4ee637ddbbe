"""`gputree demo`."""

from time import perf_counter
from typing import Annotated

import numpy as np
import typer

from gputree import DecisionTreeClassifier
from gputree.backends import devices
from gputree.cli.adult import CREDIT, TRAINING_ROWS, load_adult
from gputree.cli.doctor import describe_device

_COMPILED = {"cuda": "the CUDA kernels", "numba": "the Numba kernels"}


def demo(
    device: Annotated[
        str | None, typer.Option(help="cuda, cuda:N, numba or numpy. By default, the fastest here.")
    ] = None,
) -> None:
    """Train a tree on the Adult census table, and show how well it does."""
    X, y, names = load_adult()
    train, test = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    device = device or ("cpu" if devices.problem("cuda") else "cuda")
    try:
        chosen = devices.choose(device, None, X[train].size, None)
    except (ValueError, RuntimeError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    print(f"Adult census table: {CREDIT}")
    print(f"Is income above $50,000? {len(y[train]):,} training rows, {len(names)} columns.\n")

    tree = DecisionTreeClassifier(max_depth=12, min_samples_leaf=20, device=device)
    if chosen.backend in _COMPILED:
        typer.echo(
            f"Compiling {_COMPILED[chosen.backend]}. The first run takes some seconds; "
            "later runs load them from disk.",
            err=True,
        )
        tree.fit(X[train], y[train])
    started = perf_counter()
    tree.fit(X[train], y[train])
    seconds = perf_counter() - started

    commonest = np.unique(y[test], return_counts=True)[1].max() / len(y[test])
    print(f"Device             {describe_device(chosen)}")
    print(f"Training time      {seconds * 1000:.0f} ms, for {tree.get_n_leaves()} leaves")
    print(
        f"Held-out accuracy  {tree.score(X[test], y[test]):.1%} on {len(y[test]):,} rows "
        f"(a constant guess gets {commonest:.1%})\n"
    )
    print("The top of the tree:")
    print(tree.to_text(max_depth=3, feature_names=names))
