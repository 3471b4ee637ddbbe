"""`gputree demo` and `gputree doctor`."""

import importlib
import re
from types import SimpleNamespace

import pytest

from gputree import DecisionTreeClassifier
from gputree.backends import devices
from tests.cli.commands import error_of, invoke, run


def hide_backends(monkeypatch, *backends):
    """Make these back ends impossible to import, whatever earlier tests have imported."""

    def import_module(name):
        if set(name.split(".")) & set(backends):
            raise ImportError("hidden")
        return importlib.import_module(name)

    monkeypatch.setattr(devices, "importlib", SimpleNamespace(import_module=import_module))
    without_cache = devices._import_problem.__wrapped__
    monkeypatch.setattr(devices, "_import_problem", without_cache)


@pytest.fixture
def no_cupy(monkeypatch):
    hide_backends(monkeypatch, "cuda")


def check_demo_output(stdout, backend):
    assert re.search(rf"Device +{backend}", stdout)
    accuracy = re.search(r"accuracy +([\d.]+)% on 16,281", stdout)[1]
    assert float(accuracy) > 85
    assert "capital_gain <= " in stdout


def test_demo_trains_on_adult_with_the_device_that_is_named():
    result = run("demo", "--device", "numpy")
    assert result.stderr == ""
    check_demo_output(result.stdout, "numpy")


@pytest.mark.slow
@pytest.mark.usefixtures("no_cupy")
def test_demo_trains_on_adult_with_numba_once_that_is_compiled():
    assert "compiling" in run("demo", "--device", "numba").stderr
    check_demo_output(run("demo").stdout, "numba")


@pytest.mark.usefixtures("no_cupy")
def test_demo_does_not_wait_for_the_compiler(monkeypatch):
    monkeypatch.setattr("gputree.cli.demo.runs_without_compiling", lambda work: False)
    result = run("demo")
    assert "doctor --compile" in result.stderr
    check_demo_output(result.stdout, "numpy")


@pytest.mark.usefixtures("no_cupy")
def test_demo_on_a_missing_device_exits_with_one_message():
    assert "CuPy cannot be imported" in error_of("demo", "--device", "cuda")


def test_doctor_succeeds_with_numpy_alone(monkeypatch):
    hide_backends(monkeypatch, "numba", "cuda")
    stdout = run("doctor").stdout
    assert re.search(
        r"numpy +works.*\nnumba +missing.*pip install.*\ncuda +missing.*cuda13", stdout
    )


@pytest.mark.slow
@pytest.mark.usefixtures("no_cupy")
def test_doctor_tries_numba_and_says_how_to_get_what_is_missing():
    stdout = run("doctor").stdout
    assert re.search(r"numpy +works.*\nnumba +works.*\ncuda +missing.*cuda13", stdout)


@pytest.mark.slow
def test_doctor_reports_a_cuda_back_end_that_breaks(monkeypatch):
    assert re.search(r"cuda +works", run("doctor").stdout)
    fit = DecisionTreeClassifier.fit

    def fit_but_not_on_cuda(model, X, y):
        if model.device == "cuda":
            raise ZeroDivisionError
        return fit(model, X, y)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", fit_but_not_on_cuda)
    result = invoke("doctor")
    assert result.exit_code == 1
    assert re.search(r"cuda +FAILS: ZeroDivisionError", result.stdout)
