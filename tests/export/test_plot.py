"""Plots of a tree, and its display in a notebook."""

import base64
import io
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import sklearn
from matplotlib import font_manager, image, pyplot
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from gputree.export import fonts
from gputree.export.colours import PALETTE
from gputree.export.plot import plot_tree
from gputree.table.printing import quoted
from tests import real
from tests.export.example_models import (
    ODD_NAMES,
    WEATHER_NODES,
    deep_model,
    long_names_model,
    odd_names_model,
    two_outputs,
    weather_model,
    wide_model,
)

pytestmark = [pytest.mark.usefixtures("headless"), pytest.mark.filterwarnings("error:Glyph")]


def box_texts(ax):
    """Render a plot, and return the text of each box.

    It also checks that no boxes overlap, and that all text is legible and inside its box.
    """
    ax.figure.canvas.draw()
    boxes = [patch.get_window_extent() for patch in ax.patches]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    lines_by_box = [[] for _ in boxes]
    for text in ax.texts:
        extent = text.get_window_extent()
        assert text.get_fontsize() >= 6
        assert all(ax.bbox.contains(x, y) for x, y in extent.corners())
        for box, lines in zip(boxes, lines_by_box, strict=True):
            if box.overlaps(extent):
                assert all(box.contains(x, y) for x, y in extent.corners())
                lines.append(text.get_text())
    return [" ".join(lines) for lines in lines_by_box]


def count_pixels(png_path, colour):
    pixels = np.rint(image.imread(png_path)[..., :3] * 255)
    channels = list(bytes.fromhex(colour.removeprefix("#")))
    return (pixels == channels).all(axis=2).sum()


def test_a_plot_has_a_box_for_each_node_and_saves(tmp_path):
    ax = weather_model().plot()
    assert box_texts(ax) == WEATHER_NODES
    ax.figure.savefig(tmp_path / "tree.svg")
    root = ElementTree.parse(tmp_path / "tree.svg").getroot()
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    ax.figure.savefig(tmp_path / "tree.png")
    pixels_for_no = count_pixels(tmp_path / "tree.png", PALETTE[0])
    pixels_for_yes = count_pixels(tmp_path / "tree.png", PALETTE[1])
    assert 0 < pixels_for_no < pixels_for_yes


def test_a_split_of_200_branches_shows_the_heaviest_and_counts_the_rest():
    _, *branches, remainder = box_texts(wide_model().plot())
    levels = [text.split()[2] for text in branches]
    assert levels == [str(level) for level in range(177, 200)]
    assert remainder == "177 more branches, 15,753 rows … 177 leaves not shown"


@pytest.mark.slow
def test_a_tree_2999_deep_is_cut():
    ax = deep_model().plot()
    assert box_texts(ax)[-1].endswith("… 2,994 leaves not shown")
    assert [patch.get_linestyle() for patch in ax.patches] == ["solid"] * 12 + ["dashed"]


@pytest.mark.slow
def test_given_axes_show_as_much_as_stays_legible():
    X, y = real.load("credit-g")
    model = DecisionTreeClassifier(device="numpy").fit(X, y)
    small = pyplot.figure(figsize=(5, 4)).add_subplot()
    large = pyplot.figure(figsize=(12, 8)).add_subplot()
    assert model.plot(ax=small) is small
    assert model.plot(ax=large) is large
    assert 3 <= len(box_texts(small)) < len(box_texts(large))
    with_limit = model.plot(ax=pyplot.figure().add_subplot(), max_leaves=30)
    assert len(with_limit.patches) == 59


def test_text_follows_the_size_of_the_figure():
    ax = weather_model().plot()
    ax.figure.set_size_inches(ax.figure.get_size_inches() * 0.75)
    assert box_texts(ax) == WEATHER_NODES


def test_long_names_and_lists_are_cut():
    model, _ = long_names_model()
    without_spaces = box_texts(model.plot())[1].replace(" ", "")
    assert re.match(r"start\w+…\w+endin\{v00,v01,v02,v03,v04,…4more\}", without_spaces)


def test_odd_names_stay_text(chinese_font):
    _, *leaves = box_texts(odd_names_model("$x^$").plot())
    expected = [f'"$x^$" = {quoted(name)} {quoted(name)} (100.0%, 3 rows)' for name in ODD_NAMES]
    assert sorted(leaves) == sorted(expected)


@pytest.mark.parametrize("installed_later", [False, True])
def test_chinese_labels_have_glyphs(chinese_font, monkeypatch, caplog, installed_later):
    manager = font_manager.fontManager
    if installed_later:
        bundled_fonts = [font for font in manager.ttflist if "DejaVu" in font.name]
        monkeypatch.setattr(manager, "ttflist", bundled_fonts)
    manager._findfont_cached.cache_clear()
    fonts._fallback_families.cache_clear()
    X, y = real.load("watermelon-2")
    model = ID3Classifier(device="numpy").fit(X, y)
    assert "纹理 = 模糊 否 (100.0%, 3 rows)" in box_texts(model.plot())
    model.plot_importances().figure.canvas.draw()
    assert not caplog.records


@pytest.mark.parametrize(
    ("y", "last_box"),
    [
        ([1e9, 1e9 + 1], "x0 > 0.5 1000000001 (1 row)"),
        ([0, 1 / 3], "x0 > 0.5 0.3333 (1 row)"),
        ([0], "all rows 0 (1 row)"),
    ],
)
def test_means_have_as_many_digits_as_tell_them_apart(y, last_box):
    X = np.arange(len(y))[:, None]
    texts = box_texts(DecisionTreeRegressor(device="numpy").fit(X, y).plot())
    assert len(texts) == 2 * len(y) - 1
    assert texts[-1] == last_box


@pytest.mark.parametrize(
    ("regression", "outcome"),
    [(False, "[no, c] (100.0%, 75.0%, 2 rows)"), (True, "[1, -200] (2 rows)")],
)
def test_a_box_shows_every_output(regression, outcome):
    ax = plot_tree(two_outputs(regression), ax=None, max_depth=None, max_leaves=None)
    assert box_texts(ax)[1] == f"x0 <= 0.5 {outcome}"


def test_a_notebook_shows_a_fitted_tree_below_scikit_learns_display():
    model = weather_model()
    for page in (model._repr_mimebundle_()["text/html"], model._repr_html_()):
        display, png = re.fullmatch(r'(.*)<img [^>]*base64,(.*)">', page, re.S).groups()
        assert "sk-top-container" in display
        pixels = image.imread(io.BytesIO(base64.b64decode(png)))
        assert pixels.std() > 0
    assert not pyplot.get_fignums()


def test_a_notebook_obeys_scikit_learns_setting_for_plain_text():
    model = weather_model()
    with sklearn.config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": "ID3Classifier(device='numpy')"}
        assert not hasattr(model, "_repr_html_")


def test_a_notebook_shows_no_picture_before_a_fit_or_in_a_pipeline():
    for estimator in (ID3Classifier(), make_pipeline(weather_model())):
        page = estimator._repr_mimebundle_()["text/html"]
        assert "ID3Classifier" in page
        assert "<img" not in page


@pytest.mark.parametrize(
    ("method", "argument", "value"),
    [
        ("plot", "max_leaves", 0),
        ("plot", "max_depth", 1.5),
        ("plot", "ax", "left"),
        ("to_dot", "max_leaves", True),
        ("to_html", "title", 3),
        ("rules", "feature_names", "abcd"),
        ("plot_importances", "max_columns", 0),
    ],
)
def test_a_bad_call_says_what_is_wrong_and_leaves_no_figure(method, argument, value):
    with pytest.raises(ValueError, match=argument):
        getattr(weather_model(), method)(**{argument: value})
    with pytest.raises(NotFittedError):
        getattr(ID3Classifier(), method)()
    assert not pyplot.get_fignums()


@pytest.mark.slow
def test_importing_the_library_does_not_import_matplotlib():
    code = "import sys, gputree; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_a_default_plot_of_24_leaves_is_legible_at_a_notebooks_width():
    ax = DecisionTreeClassifier(max_leaf_nodes=24).fit(*real.load("credit-g")).plot()
    box_texts(ax)
    pixels_per_point = 900 / (72 * ax.figure.get_figwidth())
    assert min(text.get_fontsize() for text in ax.texts) * pixels_per_point > 9.5
