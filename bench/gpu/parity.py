"""Parity: the card gives the CPU's trees, leaves and predictions, byte for byte."""

from functools import partial

from bench.gpu.cases import Case, Fingerprint, all_cases, on_card, on_host
from bench.gpu.references import reference, require_same
from bench.gpu.settings import Settings, Size
from bench.gpu.steps import CheckFailed, Step
from gputree.backends.cuda_sources import kernel_names

#: SHAP's threads share nothing, so a few blocks of them show as much as many.
_EXPLAINED_SIZE = Size(n_rows=300, n_columns=8, max_depth=6)
_EXPLAINED_CASES = ("ID3", "C4.5, missing values", "two outputs, subsets", "random forest, weights")


def small_steps(settings: Settings) -> list[Step]:
    """Every case on small tables, the smallest first, and then whether a kernel went untested."""
    steps = []
    for size in settings.sizes.small_parity:
        steps += _steps_at(size, settings)
    steps.append(Step("SHAP values", require_same_shap_values))
    steps.append(Step("kernels reached", require_all_kernels))
    return steps


def large_steps(settings: Settings) -> list[Step]:
    """Every case on a table whose nodes take many blocks each."""
    return _steps_at(settings.sizes.large_parity, settings)


def repeated_steps(settings: Settings) -> list[Step]:
    """Every case several times, since a race between blocks may spoil only some runs."""
    return _steps_at(settings.sizes.repeated, settings, settings.sizes.n_repeats)


def require_parity(case: Case, expected: Fingerprint, n_repeats: int = 1) -> None:
    """Fit on the card from host arrays and from device arrays, and fail if a result differs."""
    for run in range(1, n_repeats + 1):
        from_host = case.fingerprint("cuda", on_host)
        require_same(from_host, expected, f"from host arrays, in run {run}")
        from_card = case.fingerprint("cuda", on_card)
        require_same(from_card, expected, f"from device arrays, in run {run}")


def require_same_shap_values() -> None:
    """Fail unless the card explains NumPy's models as NumPy does, from both kinds of array."""
    cases = {case.name: case for case in all_cases(_EXPLAINED_SIZE)}
    for name in _EXPLAINED_CASES:
        case = cases[name]
        model = case.new_model("numpy").fit(case.X, case.y, case.weights)
        expected = model.shap_values(case.X).tobytes()
        model.set_params(device="cuda")
        from_host = model.shap_values(case.X)
        from_card = model.shap_values(on_card(case.X)).get()
        if not from_host.tobytes() == from_card.tobytes() == expected:
            raise CheckFailed(f"other SHAP values than the CPU's, for {name}")


def require_all_kernels() -> str:
    """Fail if this process has not launched every kernel in `kernels/`."""
    from gputree.backends.cuda.launch import launched_kernels

    kernels = kernel_names()
    unreached = sorted(kernels - launched_kernels())
    if unreached:
        raise CheckFailed(f"no case reached {', '.join(unreached)}")
    return f"all {len(kernels)}"


def _steps_at(size: Size, settings: Settings, n_repeats: int = 1) -> list[Step]:
    def compare(case: Case) -> None:
        require_parity(case, reference(case, size, settings.folder), n_repeats)

    return [
        Step(f"{size.n_rows:,} rows, {case.name}", partial(compare, case))
        for case in all_cases(size)
    ]
