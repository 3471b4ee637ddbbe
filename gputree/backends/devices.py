"""Chooses a back end, says why one cannot be used, and holds it for a fit or a prediction."""

import importlib
import os
import re
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import joblib

from gputree.backends.numpy.backend import NumpyBackend
from gputree.backends.protocol import Backend, Device

#: NumPy fits this many values in about the time that Numba takes to load. So "auto" turns to Numba
#: once a process has fitted that many in all. `estimators.warm_up` keeps it from compiling.
NUMBA_MIN_VALUES = 2_000_000
#: Toward that total a fit counts as at least this many, for the time that even a tiny one takes.
_LEAST_FIT_VALUES = 40_000
#: A prediction counts as its values times its trees, divided by this.
_PREDICTIONS_PER_FIT = 20
#: With fewer values times trees, NumPy predicts as fast as Numba.
_PREDICT_MIN_VALUES = 100_000
#: With fewer values, starting CUDA is expected to cost more than it saves. Not yet measured.
CUDA_MIN_VALUES = 5_000_000
#: With this many trees, a prediction is expected to repay sending the table to a card.
_CUDA_MIN_TREES = 10

_LIBRARIES = {"numba": "Numba", "cuda": "CuPy"}
_HOW_TO_INSTALL = {
    "numba": "Install it with `pip install numba`.",
    "cuda": 'In the gputree folder run `pip install ".[cuda13]"`, or `".[cuda12]"` if '
    "`nvidia-smi` shows CUDA 12.",
}

#: The values that this process has fitted so far, and the equal of those that it has predicted.
_fitted_values = 0


def activate(device: Device, fitting: bool) -> AbstractContextManager[Backend]:
    """Hold a device's threads or card. What a fit allocates there is given back at the end.

    Numba and CuPy are imported only here, when their back end is first chosen.
    """
    if device.backend == "cuda":
        from gputree.backends.cuda.backend import activate as activate_cuda

        return activate_cuda(device, fitting)
    if device.backend == "numba":
        from gputree.backends.numba.backend import activate as activate_numba

        return activate_numba(device)
    return nullcontext(NumpyBackend())


@cache
def _import_problem(backend: str) -> str | None:
    try:
        if backend == "numba" and importlib.import_module("numba").config.DISABLE_JIT:
            return "NUMBA_DISABLE_JIT is set. Unset it, or use 'cpu'."
        importlib.import_module(f"gputree.backends.{backend}.backend")
    except (ImportError, OSError) as error:
        return f"{_LIBRARIES[backend]} cannot be imported ({error}). {_HOW_TO_INSTALL[backend]}"
    return None


def problem(backend: str, card: int = 0) -> str | None:
    """Return why a back end cannot be used and what to do about it, or None if it can."""
    reason = _import_problem(backend)
    if reason is None and backend == "cuda":
        from gputree.backends.cuda.card import card_problem

        return card_problem(card)
    return reason


def parse(name: object) -> tuple[str, int | None]:
    """Split the `device` parameter into its word and the card's number, if it has one."""
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|numba|numpy|cuda(:\d+)?", name):
        raise ValueError(
            f"device must be 'auto', 'cpu', 'numba', 'numpy', 'cuda' or 'cuda:N', not {name!r}."
        )
    word, _, card = name.partition(":")
    return word, int(card) if card else None


def count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for. None means all that this process may use."""
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")  # How joblib shares cores among its workers.
    if limit.isdigit():
        return max(1, min(joblib.cpu_count(), int(limit)))
    return joblib.cpu_count()


def _choose_automatically(n_values: int, table_card: int | None) -> str:
    if table_card is not None:
        return "cuda"
    if n_values >= CUDA_MIN_VALUES and not problem("cuda"):
        return "cuda"
    return "cpu" if max(n_values, _fitted_values) >= NUMBA_MIN_VALUES else "numpy"


def expect_fits(n_fits: int) -> None:
    """Count trees that are to grow one after another. Even on a tiny table they repay Numba."""
    global _fitted_values
    _fitted_values += n_fits * _LEAST_FIT_VALUES


def choose(
    name: str, n_jobs: int | None, n_values: int, table_card: int | None, fitting: bool = False
) -> Device:
    """Resolve the `device` parameter for a table of `n_values`, which may lie on `table_card`."""
    global _fitted_values
    word, named_card = parse(name)
    if fitting:
        _fitted_values += max(n_values, _LEAST_FIT_VALUES)
    if named_card is not None and table_card not in (None, named_card):
        raise ValueError(f"device={name!r}, but X is on card {table_card}. Move X, or use 'cuda'.")
    card = named_card or table_card or 0

    if word == "auto":
        word = _choose_automatically(n_values, table_card)
    if word == "cpu":
        word = "numpy" if problem("numba") else "numba"
    reason = problem(word, card)
    if reason:
        raise RuntimeError(f"device={name!r} cannot be used: {reason}")
    n_threads = count_threads(n_jobs) if word == "numba" else 1
    return Device(word, card, n_threads)


def choose_to_predict(
    name: str, n_jobs: int | None, n_values: int, n_trees: float, table_card: int | None
) -> Device:
    """Follow `device` where this machine can, so that a fitted model predicts anywhere."""
    global _fitted_values
    word, card = parse(name)
    _fitted_values += int(n_values * n_trees) // _PREDICTIONS_PER_FIT
    if table_card is not None:
        name = "cuda"
    elif word == "auto" and n_trees >= _CUDA_MIN_TREES and n_values >= CUDA_MIN_VALUES:
        name = "auto"
    elif word == "auto" or (word != "cpu" and problem(word, card or 0)):
        # Sending a table to a card takes longer than walking its rows down one tree.
        is_large = n_values * n_trees >= _PREDICT_MIN_VALUES
        name = "cpu" if is_large and _fitted_values >= NUMBA_MIN_VALUES else "numpy"
    return choose(name, n_jobs, n_values, table_card)
