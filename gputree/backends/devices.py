"""Chooses a back end, and says why one cannot be used."""

import importlib
import os
import re
from functools import cache
from typing import Any

import joblib

from gputree.backends.protocol import Device

#: NumPy fits this many cells in about the time that Numba takes to load, let alone to compile. So
#: "auto" turns to Numba once a process has fitted that many in all, each fit counting as some.
NUMBA_MIN_CELLS, _LEAST_FIT = 2_000_000, 40_000
_PREDICT_MIN_CELLS = 100_000
_fitted_cells = 0
#: With fewer cells, starting CUDA is expected to cost more than it saves. Not yet measured.
CUDA_MIN_CELLS = 5_000_000

#: With this many trees, a prediction is expected to repay sending the table to a card.
_TREES_FOR_CUDA = 10

_INSTALL = {
    "numba": "Install it with `pip install numba`.",
    "cuda": 'In the gputree folder run `pip install ".[cuda13]"`, or `".[cuda12]"` if '
    "`nvidia-smi` shows CUDA 12.",
}


def load(backend: str) -> Any:
    """Return a back end's `Kernels`."""
    return importlib.import_module(f"gputree.backends.{backend}")


@cache
def _import_problem(backend: str) -> str | None:
    try:
        load(backend)
    except (ImportError, OSError) as error:
        library = "CuPy" if backend == "cuda" else "Numba"
        return f"{library} cannot be imported ({error}). {_INSTALL[backend]}"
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
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, joblib.cpu_count() + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "")  # How joblib shares cores among its workers.
    return max(1, min(joblib.cpu_count(), int(limit))) if limit.isdigit() else joblib.cpu_count()


def choose(
    name: str, n_jobs: int | None, n_cells: int, resident: int | None, fitting: bool = False
) -> Device:
    """Resolve the `device` parameter for a table, which may be `resident` on a card."""
    global _fitted_cells
    word, card = parse(name)
    _fitted_cells += max(n_cells, _LEAST_FIT) * fitting
    if card is not None and resident not in (None, card):
        raise ValueError(f"device={name!r}, but X is on card {resident}. Move X, or use 'cuda'.")
    card = card or resident or 0
    if word == "auto":
        if resident is not None or (n_cells >= CUDA_MIN_CELLS and not problem("cuda")):
            word = "cuda"
        else:
            word = "cpu" if max(n_cells, _fitted_cells) >= NUMBA_MIN_CELLS else "numpy"
    if word == "cpu":
        word = "numpy" if problem("numba") else "numba"
    if reason := problem(word, card):
        raise RuntimeError(f"device={name!r} cannot be used: {reason}")
    return Device(word, card, count_threads(n_jobs) if word == "numba" else 1)


def choose_to_predict(
    name: str, n_jobs: int | None, n_cells: int, n_trees: float, resident: int | None
) -> Device:
    """Follow `device` where this machine can, so that a fitted model predicts anywhere."""
    word, card = parse(name)
    if resident is not None:
        name = "cuda"
    elif word == "auto" and n_trees >= _TREES_FOR_CUDA and n_cells >= CUDA_MIN_CELLS:
        name = "auto"
    elif word == "auto" or (word != "cpu" and problem(word, card or 0)):
        # Sending a table to a card takes longer than walking its rows down one tree.
        name = "cpu" if n_cells * n_trees >= _PREDICT_MIN_CELLS else "numpy"
    return choose(name, n_jobs, n_cells, resident)
