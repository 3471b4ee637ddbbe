"""Work for background processes, which spares the sections from compiling and from slow fits.

Each public function returns the work of one or more processes. A section that finds a cache still
empty does the work itself, so no result depends on these.
"""

from functools import partial

import joblib

from bench.gpu.cases import all_cases, on_card, on_host, timed_case
from bench.gpu.references import reference
from bench.gpu.settings import Settings, Size
from bench.gpu.steps import WarmUp
from gputree import HistGradientBoostingClassifier

#: Each process holds its own tables, or its own CUDA context, so there are not too many of a kind.
_MAX_PROCESSES = 6
#: The kinds of warm-up that share the cores: CUDA's kernels, and references at three sizes.
_N_PARALLEL_KINDS = 4


def small_parity(settings: Settings) -> list[WarmUp]:
    """The first section meets every kernel cold, and its largest table is slow on NumPy."""
    return [*_cuda_kernels(settings), *_references(settings, settings.sizes.small_parity[-1])]


def large_parity(settings: Settings) -> list[WarmUp]:
    return _references(settings, settings.sizes.large_parity)


def repeated_parity(settings: Settings) -> list[WarmUp]:
    return _references(settings, settings.sizes.repeated)


def numba_kernels(settings: Settings) -> list[WarmUp]:
    """Fill Numba's cache on disk for the timed table, the only one that Numba fits.

    One process does it, since Numba takes no lock when it adds to a function's cache.
    """
    sizes = settings.sizes
    middle_rows = sizes.crossover_rows[len(sizes.crossover_rows) // 2]
    return [partial(_fit_on_numba, sizes.timed._replace(n_rows=middle_rows))]


def _count_processes() -> int:
    share_of_cores = joblib.cpu_count() // _N_PARALLEL_KINDS
    return min(max(share_of_cores, 1), _MAX_PROCESSES)


def _cuda_kernels(settings: Settings) -> list[WarmUp]:
    """Fill CuPy's cache on disk with our kernels, and with the hundred and more of its own."""
    n_parts = _count_processes()
    size = settings.sizes.modest
    return [partial(_fit_on_card, size, part, n_parts) for part in range(n_parts)]


def _references(settings: Settings, size: Size) -> list[WarmUp]:
    n_parts = _count_processes()
    return [partial(_save_references, settings, size, part, n_parts) for part in range(n_parts)]


def _fit_on_card(size: Size, part: int, n_parts: int) -> None:
    # The section starts with the first case, so these start with the last.
    for case in reversed(all_cases(size)[part::n_parts]):
        case.fingerprint("cuda", on_host)
        case.fingerprint("cuda", on_card)


def _save_references(settings: Settings, size: Size, part: int, n_parts: int) -> None:
    for case in all_cases(size)[part::n_parts]:
        reference(case, size, settings.folder)


def _fit_on_numba(size: Size) -> None:
    case = timed_case(size)
    case.fingerprint("cpu")
    HistGradientBoostingClassifier(max_iter=1, device="cpu").fit(case.X, case.y).predict(case.X)
