"""Fixtures for the tests that draw, or run SQL."""

import subprocess
from types import SimpleNamespace

import pytest
from matplotlib import pyplot

from tests.export.databases import open_engine
from tests.export.dependencies import needed_program, require


@pytest.fixture
def headless():
    """Draw without a window, and close the figures afterwards."""
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def chinese_font():
    fonts = subprocess.check_output([needed_program("fc-list"), ":lang=zh"])
    require(fonts, "A Chinese font")


@pytest.fixture(
    scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]
)
def database(request):
    """A running engine, with its `dialect` and its `run(expression, frame)`."""
    with open_engine(request.param) as run:
        yield SimpleNamespace(dialect=request.param, run=run)
