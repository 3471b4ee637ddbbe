"""Checks an estimator's parameters, and turns them into the grower's numbers."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np
from sklearn.utils import check_random_state

from gputree import pruning
from gputree.backends import devices
from gputree.backends.records import MAX_BINS
from gputree.estimators.rows import Answers
from gputree.grow.settings import Algorithm, Settings
from gputree.pruning.method import Method

_METHODS = {method.name: method for method in (getattr(pruning, name) for name in pruning.__all__)}
_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
#: Counts are capped here, beyond any table, so that they fit in kernels' integers.
_HUGE = 2**40


def _refuse(name: str, wanted: str, value: Any) -> NoReturn:
    raise ValueError(f"{name} must be {wanted}, not {value!r}.")


def _is_whole(value: Any, least: float, most: float = math.inf) -> bool:
    return (
        isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
    )


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not _is_whole(value, least, most):
        _refuse(
            name, f"an integer from {least} {'up' if most == math.inf else f'to {most}'}", value
        )
    return min(int(value), _HUGE)


def _optional(name: str, value: Any, least: int, most: float = math.inf) -> int | None:
    return None if value is None else whole(name, value, least, most)


def _rows(name: str, value: Any, least: int, n_rows: int) -> int:
    if _is_share(value) and (least > 1 or value < 1):
        return max(least, math.ceil(value * n_rows))
    if not _is_whole(value, least):
        _refuse(name, f"an integer from {least} up, or a share of the rows between 0 and 1", value)
    return min(int(value), _HUGE)


def _number(name: str, value: Any, most: float) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= most:
        _refuse(name, f"a number from 0 {'up' if most == math.inf else f'to {most}'}", value)
    return float(value)


def _columns(value: Any, n_cols: int) -> int:
    if value is None:
        return n_cols
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, int(math.sqrt(n_cols) if value == "sqrt" else math.log2(n_cols)))
    if _is_share(value):
        return max(1, int(value * n_cols))
    if not _is_whole(value, 1):
        _refuse("max_features", "None, 'sqrt', 'log2', an integer from 1 up or a share", value)
    return min(int(value), n_cols)


def memory_bytes(value: Any) -> int | None:
    """Read `memory_limit`. "8GB" is 8 * 1000**3 bytes and "8GiB" is 8 * 1024**3."""
    if value is None:
        return None
    if isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        number, prefix, binary = match.groups("")
        return int(float(number) * (1024 if binary else 1000) ** " kmgt".find(prefix.lower()))
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        _refuse("memory_limit", "None, a number of bytes or a size such as '8GB'", value)
    return int(float(value))


def check_placement(device: Any, n_jobs: Any) -> None:
    devices.parse(device)
    if n_jobs is not None and (not _is_whole(n_jobs, -math.inf) or n_jobs == 0):
        _refuse("n_jobs", "None or an integer other than 0", n_jobs)


def algorithm_of(estimator: Any, algorithms: Mapping[str | None, Algorithm]) -> Algorithm:
    criterion = getattr(estimator, "criterion", None)
    if not isinstance(criterion, str | None) or criterion not in algorithms:
        _refuse("criterion", " or ".join(map(repr, algorithms)), criterion)
    return algorithms[criterion]


def pruning_of(method: Any, ccp_alpha: Any) -> Method | None:
    if _number("ccp_alpha", ccp_alpha, math.inf) and method is not None:
        raise ValueError(
            "ccp_alpha and pruning are both set. Leave ccp_alpha at 0, or set pruning=None."
        )
    if isinstance(method, str) and method in _METHODS:
        return _METHODS[method]()
    if not isinstance(method, Method | None):
        _refuse(
            "pruning", f"None, one of {list(_METHODS)} or an object from gputree.pruning", method
        )
    return method


def _random(random_state: Any) -> Any:
    try:
        return check_random_state(random_state)
    except ValueError:
        _refuse("random_state", "None, a seed below 2**32 or a RandomState", random_state)


def hold_out_seed(random_state: Any) -> int:
    """Without a `random_state`, the same rows are held out every time."""
    return path_seed(0 if random_state is None else random_state)


def path_seed(random_state: Any) -> int:
    return int(_random(random_state).randint(2**31 - 1))


def member_seeds(random_state: Any, count: int) -> list[int]:
    """The first seeds are the same whatever the count."""
    return _random(random_state).randint(2**31 - 1, size=count).tolist()


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        _refuse(name, "True or False", value)
    return bool(value)


def draws(max_samples: Any, n_rows: int, weight: float) -> int:
    """Read `max_samples`. A share is one of the rows' total `weight`."""
    if max_samples is None:
        return n_rows
    if (
        isinstance(max_samples, Real)
        and not isinstance(max_samples, Integral)
        and 0 < float(max_samples) < math.inf
    ):
        max_samples = max(int(float(max_samples) * weight), 1)
    if not _is_whole(max_samples, 1, 2**31 - 1):
        _refuse("max_samples", "None, a share above 0, or from 1 to 2**31 - 1 rows", max_samples)
    return int(max_samples)


def _directions(
    value: Any, names: list[Any], n_levels: np.ndarray, answers: Answers
) -> tuple[int, ...]:
    if value is None:
        return ()
    if answers.n_outputs > 1 or answers.n_classes > 2:
        what = "multiple outputs" if answers.n_outputs > 1 else "multiclass classification"
        raise ValueError(
            f"Monotonicity constraints are not supported with {what}. Leave monotonic_cst at None."
        )
    if isinstance(value, Mapping):
        if unknown := [name for name in value if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which are not columns of X.")
        value = [value.get(name, 0) for name in names]
    directions = np.asarray(value)
    if directions.shape != n_levels.shape or not np.isin(directions, (-1, 0, 1)).all():
        _refuse("monotonic_cst", f"None or -1, 0 or 1 for each of the {len(names)} columns", value)
    if named := [names[column] for column in np.flatnonzero(directions * n_levels)]:
        raise ValueError(
            f"monotonic_cst must be 0 for the categories {named}, which have no order."
        )
    return tuple(map(int, directions)) if directions.any() else ()


def settings_of(
    parameters: Mapping[str, Any],
    algorithm: Algorithm,
    n_rows: int,
    names: list[Any],
    n_levels: np.ndarray,
    answers: Answers,
) -> Settings:
    splitter, n_cols, n_classes = parameters.get("splitter", "best"), len(names), answers.n_classes
    if not isinstance(splitter, str) or splitter not in ("best", "random"):
        _refuse("splitter", "'best' or 'random'", splitter)
    random, max_columns = (
        _random(parameters["random_state"]),
        _columns(parameters["max_features"], n_cols),
    )
    max_bins = _optional("max_bins", parameters.get("max_bins"), 2, MAX_BINS)
    if max_bins and splitter == "random":
        raise ValueError("Random cuts need no bins. Leave max_bins at None.")
    return Settings(
        algorithm=algorithm,
        n_classes=n_classes,
        max_depth=_optional("max_depth", parameters["max_depth"], 1) or _HUGE,
        min_rows_split=_rows("min_samples_split", parameters["min_samples_split"], 2, n_rows),
        min_rows_leaf=_rows("min_samples_leaf", parameters["min_samples_leaf"], 1, n_rows),
        min_weight_fraction=_number(
            "min_weight_fraction_leaf", parameters["min_weight_fraction_leaf"], 0.5
        ),
        min_decrease=_number(
            "min_impurity_decrease", parameters["min_impurity_decrease"], math.inf
        ),
        max_leaves=_optional("max_leaf_nodes", parameters["max_leaf_nodes"], 2),
        max_columns=max_columns,
        max_bins=max_bins,
        seed=path_seed(random) if max_columns < n_cols or splitter == "random" else 0,
        random_cuts=splitter == "random",
        output_classes=answers.output_classes,
        directions=_directions(parameters.get("monotonic_cst"), names, n_levels, answers),
    )
