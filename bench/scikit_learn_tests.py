"""scikit-learn's own installed tests, run on our classes: `python -m bench.scikit_learn_tests`.

Further arguments go to pytest, as in `-k sparse --tb=short`.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import pytest
import sklearn.ensemble
import sklearn.tree

import gputree
from bench.output import print_heading, print_row

TEST_FILES = (
    "tree/tests/test_tree.py",
    "tree/tests/test_monotonic_tree.py",
    "tree/tests/test_export.py",
    "ensemble/tests/test_forest.py",
    "ensemble/tests/test_gradient_boosting.py",
    "ensemble/_hist_gradient_boosting/tests/test_gradient_boosting.py",
    "ensemble/_hist_gradient_boosting/tests/test_monotonic_constraints.py",
    "ensemble/_hist_gradient_boosting/tests/test_warm_start.py",
)
#: These check for scikit-learn's own classes, so they get `to_sklearn()`, as the manual says.
EXPORTERS = ("export_graphviz", "export_text", "plot_tree")
#: The first pattern that matches a failed test's name and error gives its cause.
CAUSES = {
    "the same refusal, in other words or as another exception": (
        r"Regex pattern did not match|^test_(sample_weight_invalid|forest_y_sparse)\b"
    ),
    "private attributes or Cython classes": (
        r"has no attribute '(_|estimator')|sklearn\.tree\._(tree|criterion)"
    ),
    "input that scikit-learn refuses and we take": (
        r"^test_(big_input|huge_allocations|missing_value_errors|categorical_bad_encoding_errors"
        r"|dataframe_categorical_errors|early_stopping_(stratified|n_classes))\b.*DID NOT RAISE"
    ),
    "another tie or another random draw": (
        r"^test_(export_text|forest_multioutput_integral_regression_target|importances\b"
        r"|oob_improvement\b|X_val_in_fit|early_stopping_classification|warm_start_early_stopping)"
    ),
    "values 1e-7 apart are told apart": r"^test_almost_constant_feature",
    "rounding in the last digit": (
        r"^test_(1d_opposite_monotonicity|min_weight_fraction_leaf_on_sparse_input"
        r"|multinomial_error_exact)"
    ),
    "a split on being missing has an infinite threshold": r"^test_random_splitter_missing_values",
    "criterion is not deprecated": r"^test_(friedman_mse|criterion_param)_deprecation",
    "verbose is a progress bar": r"^test_(more_)?verbose_output",
    "a diverged fit, a single class and a loss object are refused": (
        r"The fit has diverged|y has only 1 class|^test_custom_loss"
    ),
    "a rare level is not counted as missing": r"^test_unknown_categories_nan",
    "a booster's members show its latest parameters": r"^test_warm_start_max_depth",
    "a warm start with other outputs is refused": r"With warm_start, y must have",
    "threads are not joblib's": r"^test_backend_respected",
}

#: The module of scikit-learn that holds each class that we have too.
REPLACED_CLASSES = {
    name: module
    for module in (sklearn.tree, sklearn.ensemble)
    for name in module.__all__
    if name in gputree.__all__
}
OUR_CLASSES = tuple(getattr(gputree, name) for name in REPLACED_CLASSES)


class Outcome(NamedTuple):
    """How one test ended."""

    file: str
    test: str  #: with its parameters in brackets
    used_our_class: bool  #: whether it made or fitted one of our estimators
    result: str  #: "passed", "failed" or "skipped"
    error: str

    @property
    def function(self) -> str:
        return self.test.partition("[")[0]

    @property
    def cause(self) -> str:
        """Why it failed."""
        if not self.used_our_class:
            return "failed before touching our classes"
        for cause, pattern in CAUSES.items():
            if re.search(pattern, f"{self.test} {self.error}"):
                return cause
        return "not explained"


def taking_our_models(export: Callable[..., object]) -> Callable[..., object]:
    """Return one of scikit-learn's exporters in a form that converts our models first."""

    def convert_and_export(model: object, *arguments: object, **options: object) -> object:
        if isinstance(model, OUR_CLASSES):
            model = model.to_sklearn()
        return export(model, *arguments, **options)

    return convert_and_export


class OurClassesPlugin:
    """A pytest plugin. The tests' modules import our classes; scikit-learn itself keeps its own."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self._used_our_class = False

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """Replace the classes while pytest imports the tests."""
        with ExitStack() as patches:
            for name, module in REPLACED_CLASSES.items():
                patches.enter_context(patch.object(module, name, getattr(gputree, name)))
            for name in EXPORTERS:
                export = taking_our_models(getattr(sklearn.tree, name))
                patches.enter_context(patch.object(sklearn.tree, name, export))
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        """Watch whether a test, or one of its fixtures, makes or fits one of our estimators."""
        self._used_our_class = False
        with ExitStack() as patches:
            for estimator_class in OUR_CLASSES:
                patches.enter_context(self._watch(estimator_class, "__init__"))
                patches.enter_context(self._watch(estimator_class, "fit"))
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Note how a test ended. Its set-up and tear-down count only if they did not pass."""
        report = yield
        if report.when == "call" or not report.passed:
            error = " ".join(call.excinfo.exconly().split()) if report.failed else ""
            is_of_hist = "_hist_gradient_boosting" in item.path.parts
            file = f"hist/{item.path.name}" if is_of_hist else item.path.name
            self.outcomes.append(
                Outcome(file, item.name, self._used_our_class, report.outcome, error)
            )
        return report

    def _watch(self, estimator_class: type, name: str) -> AbstractContextManager[object]:
        method = getattr(estimator_class, name)

        @wraps(method)  # scikit-learn reads an estimator's parameters from the signature.
        def watched(*arguments: object, **options: object) -> object:
            self._used_our_class = True
            return method(*arguments, **options)

        return patch.object(estimator_class, name, watched)


def run_tests(pytest_arguments: list[str]) -> list[Outcome]:
    plugin = OurClassesPlugin()
    package_folder = Path(sklearn.__file__).parent
    with TemporaryDirectory() as folder:
        empty_settings = Path(folder, "pytest.ini")  # In place of this project's.
        empty_settings.write_text("[pytest]\n")
        arguments = ["-c", str(empty_settings), "--rootdir", str(package_folder)]
        arguments += ["-p", "no:cacheprovider", "-q", "-rN", "--tb=no", "--disable-warnings"]
        arguments += pytest_arguments
        arguments += [str(package_folder / file) for file in TEST_FILES]
        status = pytest.main(arguments, plugins=[plugin])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise SystemExit(status)
    return plugin.outcomes


def print_shares(outcomes: list[Outcome]) -> None:
    """Print, for each file, the share that passes of the tests that use our classes."""
    by_file: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_file[outcome.file].append(outcome)

    print_heading("file", "on our classes", "pass", "share", "never touch them", "skipped")
    for file, collected in by_file.items():
        run = [outcome for outcome in collected if outcome.result != "skipped"]
        on_ours = [outcome for outcome in run if outcome.used_our_class]
        passed = [outcome for outcome in on_ours if outcome.result == "passed"]
        print_row(
            f"`{file}`",
            len(on_ours),
            len(passed),
            f"{len(passed) / max(len(on_ours), 1):.0%}",
            len(run) - len(on_ours),
            len(collected) - len(run),
        )


def print_failures(outcomes: list[Outcome]) -> None:
    """Print the failed test functions by cause, the commonest cause first."""
    by_cause: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.result == "failed":
            by_cause[outcome.cause].append(outcome)

    for cause in sorted(by_cause, key=lambda cause: -len(by_cause[cause])):
        failures = by_cause[cause]
        print(f"\n{len(failures)} failed: {cause}")
        last_errors = {failure.function: failure.error for failure in failures}
        for function, count in Counter(failure.function for failure in failures).items():
            print(f"  {count:3} {function}: {last_errors[function][:200]}")


def main() -> None:
    outcomes = run_tests(sys.argv[1:])
    print(f"\nscikit-learn {sklearn.__version__}\n")
    print_shares(outcomes)
    print_failures(outcomes)


if __name__ == "__main__":
    main()
