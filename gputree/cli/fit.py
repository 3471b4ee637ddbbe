"""`gputree fit`."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from sklearn.base import BaseEstimator

from gputree.cli import flags
from gputree.cli.algorithms import (
    REGRESSORS,
    Algorithm,
    Loss,
    Prune,
    choose_pruning,
    given_parameters,
)
from gputree.cli.class_weights import parse_class_weight
from gputree.cli.fit_evaluation import (
    evaluate_by_holdout,
    evaluate_on_file,
    fit_all_rows,
    read_test_file,
    warn_of_missed_classes,
)
from gputree.cli.fit_plan import FitPlan
from gputree.cli.flags import Task
from gputree.cli.holdout import HoldoutScheme
from gputree.cli.messages import print_message, step
from gputree.cli.output import check_output
from gputree.cli.report import print_report
from gputree.cli.training_data import ColumnFlags, TrainingData, read_training_data
from gputree.files.options import ReadOptions
from gputree.files.raw_table import RawTable
from gputree.files.readings import STANDARD

_held_out = flags.option_group("Held-out rows")
_growth = flags.option_group("Growth")
_boosting = flags.option_group("Boosting")
_machine = flags.option_group("Machine")


def fit(
    file: Annotated[
        Path,
        typer.Argument(
            help="A CSV, Parquet, .xlsx or ARFF file, or a folder of Parquet.", metavar="FILE"
        ),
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
    weight: flags.Weight = None,
    test: Annotated[Path | None, _held_out("Score on this file instead.", metavar="FILE")] = None,
    holdout: Annotated[float, _held_out("The share to score on, or 0.", min=0, max=0.9)] = 0.25,
    ordered: Annotated[
        bool, _held_out("Rows are in order of time: hold out the last.", "--ordered")
    ] = False,
    seed: Annotated[int, _held_out("Of every random choice.", min=0, max=2**32 - 1)] = 0,
    trees: Annotated[
        int | None, _growth("In a forest, 100. In boosting, the most rounds: 1,000.")
    ] = None,
    criterion: Annotated[str | None, _growth("Such as gini, entropy or gain_ratio.")] = None,
    max_depth: Annotated[int | None, _growth("Splits from the root to a leaf.")] = None,
    max_leaf_nodes: Annotated[int | None, _growth("Leaves, grown best first.")] = None,
    min_samples_leaf: Annotated[str | None, _growth("Rows, or a share.", metavar="N")] = None,
    min_samples_split: Annotated[str | None, _growth("Rows, or a share.", metavar="N")] = None,
    min_weight_fraction_leaf: Annotated[float | None, _growth("A leaf's least weight.")] = None,
    min_impurity_decrease: Annotated[float | None, _growth("A split's least gain.")] = None,
    max_features: Annotated[str | None, _growth("Columns a split: N, a share, sqrt, log2.")] = None,
    max_bins: Annotated[
        int | None, _growth("By default every cut is tried; in boosting, 255.")
    ] = None,
    ccp_alpha: Annotated[float | None, _growth("Prune at this cost per leaf.")] = None,
    class_weight: Annotated[
        list[str] | None, _growth("Such as bad=5, or balanced to weigh all alike.", metavar="A=5")
    ] = None,
    monotonic: Annotated[
        list[str] | None,
        _growth("The prediction may only rise with COL, or with -1 only fall.", metavar="COL=+1"),
    ] = None,
    regularize_categories: Annotated[
        bool | None, _growth("Charge categories of many levels for noise, as by default.")
    ] = None,
    keep_targets: Annotated[
        bool, _growth("In a regression forest, for predict --quantiles.", "--keep-targets")
    ] = False,
    learning_rate: Annotated[float | None, _boosting("Scales each tree: 0.1 by default.")] = None,
    l2_regularization: Annotated[float | None, _boosting("Shrinks the leaves' values.")] = None,
    loss: Annotated[
        Loss | None, _boosting(f"For numbers: {', '.join(Loss)}.", metavar="NAME")
    ] = None,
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
    sheet: flags.Sheet = None,
    no_header: flags.NoHeader = False,
    names: flags.Names = None,
) -> None:
    """Train a tree, a forest or a booster, and say how well it does on held-out rows."""
    # Whatever can be refused without the file is refused before it is read.
    options = flags.read_options(
        encoding, delimiter, skip_rows, decimal, date_format, na, sheet, no_header, names
    )
    prune = choose_pruning(algorithm, prune, ccp_alpha)
    parameters = given_parameters(
        algorithm,
        {
            "n_estimators": trees,
            "criterion": criterion,
            "max_depth": max_depth,
            "max_leaf_nodes": max_leaf_nodes,
            "min_samples_leaf": _parse_count_or_share(min_samples_leaf),
            "min_samples_split": _parse_count_or_share(min_samples_split),
            "min_weight_fraction_leaf": min_weight_fraction_leaf,
            "min_impurity_decrease": min_impurity_decrease,
            "max_features": _parse_count_or_share(max_features),
            "max_bins": max_bins,
            "ccp_alpha": ccp_alpha,
            "class_weight": class_weight,
            "monotonic_cst": monotonic or None,
            "regularize_categories": regularize_categories,
            "keep_targets": keep_targets or None,
            "learning_rate": learning_rate,
            "l2_regularization": l2_regularization,
            "loss": loss.value if loss else None,
            "device": device,
            "n_jobs": n_jobs,
            "memory_limit": memory_limit,
        },
    )
    task = _required_task(algorithm, task)
    column_flags = ColumnFlags(target, task, ignore, categorical, weight, monotonic)
    check_output(output, inputs=[file, test])
    on_cluster = scheduler is not None or workers is not None
    if not on_cluster:
        if file.is_dir():
            raise ValueError(f"{file} is a folder. To fit it, pass --workers N or --scheduler.")
        flags.check_device(device)

    with _dask_client(scheduler, workers, device) if on_cluster else nullcontext():
        with step(f"Reading {file}"):
            data = _read(file, options, column_flags, on_cluster)
            if class_weight and data.is_classification:
                is_forest = algorithm == Algorithm.forest
                weights = parse_class_weight(class_weight, data.rows.y, is_forest)
                parameters["class_weight"] = weights
            if monotonic:
                parameters["monotonic_cst"] = data.directions or None
            scheme = HoldoutScheme(stratified=data.is_classification, ordered=ordered, seed=seed)
            plan = FitPlan(algorithm, prune, parameters, scheme, data)
            plan.check()
            test_table = None if test is None else read_test_file(test, options, data)

        with step():
            model = fit_all_rows(plan, will_be_scored=test is not None or holdout > 0)
            _remember_file(model, data)
            if test_table is None:
                evaluation = evaluate_by_holdout(plan, holdout)
            else:
                evaluation = evaluate_on_file(model, plan, test_table)

        if output:
            with step(f"Saving {output}"):
                model.save(output)
        print_report(model, plan, evaluation)
        with step():
            warn_of_missed_classes(model, data, evaluation)
        if output:
            print_message(f"Saved {output}.")
        else:
            print_message("The model was not saved. Pass -o MODEL to keep it.")


def _parse_count_or_share(text: str | None) -> int | float | str | None:
    """As in scikit-learn, 1 is a count and 1.0 a share. The estimator judges what is neither."""
    if text is None:
        return None
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    return text


def _required_task(algorithm: Algorithm, task: Task | None) -> Task | None:
    """Return the task that the flags settle, or None if the target is to decide."""
    if algorithm in REGRESSORS:
        return task
    if task == Task.regression:
        raise ValueError(f"{algorithm} predicts classes only. Use cart, forest or boosting.")
    return Task.classification


def _dask_client(
    scheduler: str | None, workers: int | None, device: str
) -> AbstractContextManager[object]:
    """Return a context in which the cluster that the flags ask for is the current one."""
    if scheduler is not None and workers is not None:
        raise ValueError("Pass either --scheduler or --workers, not both.")
    try:
        from gputree.distributed.local import local_client, remote_client
    except ImportError:
        raise ValueError(
            'A cluster needs Dask. In the gputree folder run `pip install ".[dask]"`.'
        ) from None
    if workers is not None:
        return local_client(workers, device)
    assert scheduler is not None
    return remote_client(scheduler)


def _read(
    file: Path, options: ReadOptions, column_flags: ColumnFlags, on_cluster: bool
) -> TrainingData:
    if not on_cluster:
        return read_training_data(RawTable.read(file, options), column_flags)
    from gputree.cli.cluster_table import read_training_folder  # It imports Dask.

    return read_training_folder(file, options, column_flags)


def _remember_file(model: BaseEstimator, data: TrainingData) -> None:
    """Keep with the model its target's name, and how its columns were written."""
    formats = [data.formats.get(name, STANDARD) for name in data.rows.X.column_names]
    model._fit_result = replace(
        model._fit_result,
        target_name=data.target_name,
        file_formats=formats if any(formats) else None,
    )
