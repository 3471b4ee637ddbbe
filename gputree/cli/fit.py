"""`gputree fit`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from gputree.cli import flags
from gputree.cli.flags import Task
from gputree.cli.messages import say, step
from gputree.cli.new_rows import read_test
from gputree.cli.output import check_output
from gputree.cli.recipe import (
    Algorithm,
    Prune,
    Recipe,
    only_classifies,
    parameters_for,
    pruning_for,
)
from gputree.cli.report import Trial, print_report, why_a_leaf
from gputree.cli.scores import scores
from gputree.cli.splitting import Splitting
from gputree.cli.training_rows import read_training
from gputree.files.options import Options
from gputree.files.sheet import Sheet

#: From this many rows each fit is announced, since a log shows no progress bar.
_MANY_ROWS = 100_000
_limit, _held, _machine = map(flags.group, ("Growth", "Held-out rows", "Machine"))


def _number(text: str | None) -> int | float | str | None:
    """As in scikit-learn, 1 is a count and 1.0 a share. The estimator judges what is neither."""
    for kind in (int, float):
        with suppress(ValueError):
            return text and kind(text)
    return text


def _held_out_trial(recipe: Recipe, share: float) -> Trial | None:
    rows, splitting = recipe.training.rows, recipe.splitting
    if not share or len(rows.y) < 2:
        return None
    train, held = map(rows.take, splitting.hold_out(rows.y, share))
    if len(rows.y) >= _MANY_ROWS:
        say(f"Fitting {len(train.y):,} rows, to score the other {len(held.y):,}.")
    with warnings.catch_warnings(action="ignore"):  # The fit of all rows has given them.
        found = scores(recipe.fit(train), train.y, held)
    origin = "from the end" if splitting.ordered else f"drawn at random (seed {splitting.seed})"
    return Trial(found, len(held.y), f"{origin}, of a model fitted to the others")


@contextmanager
def _cluster(file: Path, scheduler: str | None, workers: int | None, device: str) -> Iterator[bool]:
    """Hold the client that the flags ask for, and give whether there is one."""
    if scheduler is None and workers is None:
        if file.is_dir():
            raise ValueError(f"{file} is a folder. To fit it, pass --workers N or --scheduler.")
        flags.check_device(device)
        yield False
        return
    if scheduler is not None and workers is not None:
        raise ValueError("Pass either --scheduler or --workers, not both.")
    try:
        from gputree.distributed.local import local_client, remote_client
    except ImportError:
        raise ValueError(
            'A cluster needs Dask. In the gputree folder run `pip install ".[dask]"`.'
        ) from None
    with local_client(workers, device) if workers else remote_client(str(scheduler)):
        yield True


def fit(
    file: Annotated[
        Path,
        typer.Argument(help="A CSV, TSV or Parquet file, or a folder of Parquet.", metavar="FILE"),
    ],
    target: flags.Target,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the model here.", metavar="MODEL")
    ] = None,
    algorithm: Algorithm = Algorithm.cart,
    task: Annotated[Task | None, typer.Option(help="By default, as the target suggests.")] = None,
    prune: Annotated[
        Prune | None,
        typer.Option(
            help=f"{', '.join(Prune)}. By default cost_complexity for cart, error_based for c45.",
            metavar="NAME",
        ),
    ] = None,
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    test: Annotated[Path | None, _held("Score on this file instead.", metavar="FILE")] = None,
    holdout: Annotated[float, _held("The share to score on, or 0.", min=0, max=0.9)] = 0.25,
    ordered: Annotated[
        bool, _held("Rows are in order of time: hold out the last.", "--ordered")
    ] = False,
    seed: Annotated[int, _held("Of every random choice.", min=0, max=2**32 - 1)] = 0,
    trees: Annotated[int | None, _limit("In a forest: 100 by default.")] = None,
    criterion: Annotated[str | None, _limit("Such as gini, entropy or gain_ratio.")] = None,
    max_depth: Annotated[int | None, _limit("Splits from the root to a leaf.")] = None,
    max_leaf_nodes: Annotated[int | None, _limit("Leaves, grown best first.")] = None,
    min_samples_leaf: Annotated[str | None, _limit("Rows, or a share.", metavar="N")] = None,
    min_samples_split: Annotated[str | None, _limit("Rows, or a share.", metavar="N")] = None,
    min_weight_fraction_leaf: Annotated[float | None, _limit("A leaf's least weight.")] = None,
    min_impurity_decrease: Annotated[float | None, _limit("A split's least gain.")] = None,
    max_features: Annotated[str | None, _limit("Columns a split: N, a share, sqrt, log2.")] = None,
    max_bins: Annotated[int | None, _limit("By default, every cut is tried.")] = None,
    ccp_alpha: Annotated[float | None, _limit("Prune at this cost per leaf.")] = None,
    class_weight: Annotated[str | None, _limit("'balanced' weighs all classes alike.")] = None,
    device: flags.Device = "auto",
    n_jobs: Annotated[int | None, _machine("Threads. By default, all cores.")] = None,
    memory_limit: Annotated[
        str | None, _machine("Such as 8GB. A larger table is streamed.")
    ] = None,
    workers: Annotated[
        int | None, _machine("Start this many Dask workers here.", min=1, max=1024, metavar="N")
    ] = None,
    scheduler: Annotated[str | None, _machine("Fit on a Dask cluster.", metavar="ADDRESS")] = None,
    encoding: flags.Encoding = "utf-8",
    delimiter: flags.Delimiter = None,
    skip_rows: flags.SkipRows = 0,
    decimal: flags.Decimal = None,
    date_format: flags.DateFormat = None,
    na: flags.Na = None,
) -> None:
    """Train a tree or a forest on all rows, and say how well it does on held-out ones."""
    options = Options(encoding, delimiter, skip_rows, decimal, date_format, flags.words(na))
    prune = pruning_for(algorithm, prune, ccp_alpha)
    parameters = parameters_for(
        algorithm,
        {
            "n_estimators": trees,
            "criterion": criterion,
            "max_depth": max_depth,
            "max_leaf_nodes": max_leaf_nodes,
            "min_samples_leaf": _number(min_samples_leaf),
            "min_samples_split": _number(min_samples_split),
            "min_weight_fraction_leaf": min_weight_fraction_leaf,
            "min_impurity_decrease": min_impurity_decrease,
            "max_features": _number(max_features),
            "max_bins": max_bins,
            "ccp_alpha": ccp_alpha,
            "class_weight": class_weight,
            "device": device,
            "n_jobs": n_jobs,
            "memory_limit": memory_limit,
        },
    )
    if only_classifies(algorithm):
        if task == Task.regression:
            raise ValueError(f"{algorithm} predicts classes only. Use --algorithm cart or forest.")
        task = Task.classification
    check_output(output, file, test)

    with _cluster(file, scheduler, workers, device) as on_cluster:
        with step(f"Reading {file}"):
            if on_cluster:
                from gputree.cli.cluster_rows import read_folder

                training = read_folder(file, options, target, task, ignore, categorical)
            else:
                training = read_training(Sheet(file, options), target, task, ignore, categorical)
            splitting = Splitting(bool(training.n_classes), ordered, seed)
            recipe = Recipe(algorithm, prune, parameters, splitting, training)
            recipe.check()
            if test_sheet := test and Sheet(test, options):
                test_sheet.find([*training.rows.X.column_names, training.target], "--test")
        with step():
            if len(training.rows.y) >= _MANY_ROWS:
                say(f"Fitting all {len(training.rows.y):,} rows.")
            model = recipe.fit(training.rows)
            if test_sheet:
                held = read_test(test_sheet, model._fitted(), training)
                trial: Trial | None = Trial(
                    scores(model, training.rows.y, held), len(held.y), f"of {test}"
                )
            else:
                trial = _held_out_trial(recipe, holdout)
        if output:
            with step(f"Saving {output}"):
                model.save(output)
        print_report(model, recipe, trial)
        if all(tree.n_leaves == 1 for tree in model._fitted().trees):
            print(f"\nThe tree is a single leaf: {why_a_leaf(recipe)}.")
        say(f"Saved {output}." if output else "The model was not saved. Pass -o MODEL to keep it.")
