"""scikit-learn's own installed tests, run on our classes: `python -m bench.scikit_learn_tests`.

Further arguments go to pytest, as in `-k sparse --tb=short`.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import pytest
import sklearn.ensemble
import sklearn.tree

import gputree
from gputree.estimators.model import Model

FILES = (
    "tree/tests/test_tree.py",
    "tree/tests/test_monotonic_tree.py",
    "tree/tests/test_export.py",
    "ensemble/tests/test_forest.py",
)
#: These check for scikit-learn's own classes, so they get `to_sklearn()`, as the manual says.
EXPORTERS = "export_graphviz", "export_text", "plot_tree"
#: The first pattern that a failure's text matches names its cause.
CAUSES = {
    "the same refusal, in other words or as another exception": (
        r"Regex pattern did not match|^test_(sample_weight_invalid|forest_y_sparse)\b"
    ),
    "private attributes or Cython classes": (
        r"has no attribute '(_|estimator')|sklearn\.tree\._(tree|criterion)"
    ),
    "input that scikit-learn refuses and we take": (
        r"^test_(big_input|huge_allocations|missing_value_errors)\b.*DID NOT RAISE"
    ),
    "another tie or another random draw": (
        r"^test_(export_text|forest_multioutput_integral_regression_target)"
    ),
    "values 1e-7 apart are told apart": r"^test_almost_constant_feature",
    "rounding in the last digit": (
        r"^test_(1d_opposite_monotonicity|min_weight_fraction_leaf_on_sparse_input)"
    ),
    "friedman_mse is not deprecated": r"^test_friedman_mse_deprecation",
    "a warm start with other outputs is refused": r"With warm_start, y must have",
    "threads are not joblib's": r"^test_backend_respected",
}
OTHER = "not explained"


class Outcome(NamedTuple):
    file: str
    test: str
    ours: bool  #: whether it made or fitted one of our estimators
    result: str  #: "passed", "failed" or "skipped"
    error: str


def through_to_sklearn(export: Callable[..., Any]) -> Callable[..., Any]:
    def converting(model: Any, *args: Any, **options: Any) -> Any:
        return export(model.to_sklearn() if isinstance(model, Model) else model, *args, **options)

    return converting


class Swap:
    """A pytest plugin. The tests' modules import our classes; scikit-learn itself keeps its own."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self.used = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        with ExitStack() as swaps:
            for module in (sklearn.tree, sklearn.ensemble):
                for name in set(gputree.__all__) & set(module.__all__):
                    swaps.enter_context(patch.object(module, name, getattr(gputree, name)))
            for name in EXPORTERS:
                export = through_to_sklearn(getattr(sklearn.tree, name))
                swaps.enter_context(patch.object(sklearn.tree, name, export))
            return (yield)

    def _watched(self, name: str) -> Any:
        method = getattr(Model, name)

        def watching(*args: Any) -> Any:
            self.used = True
            return method(*args)

        return patch.object(Model, name, watching)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Iterator[None]:
        self.used = False
        with self._watched("_store"), self._watched("_stand_in"):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Iterator[None]:
        report: Any = yield
        if report.when == "call" or not report.passed:
            error = " ".join(call.excinfo.exconly().split()) if report.failed else ""
            self.outcomes.append(
                Outcome(item.path.name, item.name, self.used, report.outcome, error)
            )
        return report


def print_shares(outcomes: list[Outcome]) -> None:
    print("| file | on our classes | pass | share | never touch them | skipped |")
    print("|---|---|---|---|---|---|")
    for file in dict.fromkeys(outcome.file for outcome in outcomes):
        own = [outcome for outcome in outcomes if outcome.file == file]
        run = [outcome for outcome in own if outcome.result != "skipped"]
        ours = [outcome.result == "passed" for outcome in run if outcome.ours]
        print(
            f"| `{file}` | {len(ours)} | {sum(ours)} | {sum(ours) / max(len(ours), 1):.0%} "
            f"| {len(run) - len(ours)} | {len(own) - len(run)} |"
        )


def print_failures(outcomes: list[Outcome]) -> None:
    groups: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.result == "failed":
            text = f"{outcome.test} {outcome.error}"
            cause = next((name for name, signs in CAUSES.items() if re.search(signs, text)), OTHER)
            groups[cause if outcome.ours else "failed before touching our classes"].append(outcome)
    for cause, failed in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"\n{len(failed)} failed: {cause}")
        errors = {outcome.test.partition("[")[0]: outcome.error for outcome in failed}
        for test, count in Counter(outcome.test.partition("[")[0] for outcome in failed).items():
            print(f"  {count:3} {test}: {errors[test][:200]}")


def main() -> None:
    swap, installed = Swap(), Path(sklearn.__file__).parent
    with TemporaryDirectory() as folder:
        settings = Path(folder, "pytest.ini")  # In place of this project's.
        settings.write_text("[pytest]\n")
        options = ["-c", str(settings), "--rootdir", str(installed), "-p", "no:cacheprovider"]
        options += ["-q", "-rN", "--tb=no", "--disable-warnings", *sys.argv[1:]]
        status = pytest.main([*options, *(str(installed / file) for file in FILES)], [swap])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise SystemExit(status)
    print(f"\nscikit-learn {sklearn.__version__}\n")
    print_shares(swap.outcomes)
    print_failures(swap.outcomes)


if __name__ == "__main__":
    main()
