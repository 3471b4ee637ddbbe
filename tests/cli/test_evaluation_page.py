"""The page of `gputree evaluate -o`."""

import re
from html import escape
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.calibration import calibration_curve

from gputree.cli.evaluation.charts import Forecast, calibration_points
from tests.cli.commands import UNPRUNED, fit, run, write_csv
from tests.export.dependencies import needed_program

MARKUP = "<script>alert(1)</script>$&"


def page_of(y, *flags, column="x"):
    fit(write_csv(**{column: range(len(y)), "y": y}), "--holdout", 0, *flags)
    assert "constant guess" in run("evaluate", "m.json", "t.csv", "-o", "report.html").stdout
    return Path("report.html").read_text("ascii")


@pytest.mark.parametrize(
    ("y", "flags", "headings"),
    [
        ("aabbab", "--prune none", "ROC Calibration Confusion By Thresholds: Permutation The"),
        ("aabbcc", "--algorithm forest --trees 2", "ROC Calibration Confusion By Permutation The"),
        ([0.5] * 6, "--prune none", "Actual Residuals Distribution Permutation The"),
        ("aaa", "--prune none", "Calibration Confusion By Permutation The"),
    ],
)
def test_each_kind_of_model_gets_its_parts(y, flags, headings):
    page = page_of(y, *flags.split())
    assert re.findall(r"<h3>([^ <]+)", page) == headings.split()
    assert ('alt="The tree"' in page) != ("no one tree" in page) == ("forest" in flags)
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="(.*?)"', page))


def test_names_and_classes_stay_text():
    page = page_of([MARKUP, f"é{MARKUP}"] * 2, *UNPRUNED, column=MARKUP)
    assert "<script" not in page
    assert f"ROC of &#233;{escape(MARKUP)}" in page


@pytest.mark.parametrize("seed", range(5))
def test_calibration_is_scikit_learns_in_bins_of_equal_size(seed):
    random = np.random.default_rng(seed)
    probabilities = random.random(500) ** 2
    happened = random.random(500) < probabilities
    observed, predicted = calibration_curve(happened, probabilities, n_bins=10, strategy="quantile")
    points = calibration_points(Forecast(probabilities, happened, None, "black"))
    np.testing.assert_allclose(points, [predicted, observed])


def test_a_large_leaf_is_a_point_of_its_own_and_rows_are_weighed():
    probabilities = np.array([0.1] * 2 + [0.5] * 38)
    happened = np.arange(40) % 2 == 0
    points = calibration_points(Forecast(probabilities, happened, 1.0 + 2 * happened, "black"))
    np.testing.assert_allclose(points, [[0.1, 0.5], [0.75, 0.75]])


@pytest.mark.slow
def test_a_browser_shows_every_picture_offline_and_within_a_narrow_window():
    page_of([MARKUP, "b" * 100] * 20, *UNPRUNED, column=MARKUP)
    events = []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=needed_program("chromium")) as browser,
    ):
        page = browser.new_page(offline=True, viewport={"width": 360, "height": 800})
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.goto(Path("report.html").absolute().as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        page_width = page.evaluate("document.documentElement.scrollWidth")
    assert len(widths) == 3
    assert min(widths) > 0
    assert page_width == 360
    assert events == []
