"""The HTML page, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from gputree import DecisionTreeClassifier
from gputree.export.html import tree_html
from gputree.table.printing import quoted
from tests.export.dependencies import needed_program
from tests.export.example_models import (
    ODD_NAMES,
    deep_model,
    odd_names_model,
    two_outputs,
    weather_model,
)
from tests.problems import random_frame

pytestmark = pytest.mark.slow

# The page learns its size in its first frame, which may come after it has loaded, and then draws
# its rows again. That frame is over when the second begins.
FIRST_FRAME = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def browser_context():
    program = needed_program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as browser,
    ):
        yield browser.new_context(offline=True, viewport={"width": 1280, "height": 900})


@pytest.fixture
def open_page(browser_context, tmp_path):
    """Return a function that opens a page, which must raise no error and fetch nothing."""
    path = tmp_path / "tree.html"
    messages = []
    fetched_urls = []
    page = browser_context.new_page()
    page.on("pageerror", lambda error: messages.append(error.message))
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: fetched_urls.append(request.url))

    def load(html):
        path.write_text(html, "ascii")
        page.goto(path.as_uri())
        page.evaluate(FIRST_FRAME)
        return page

    yield load
    page.close()
    assert messages == []
    assert fetched_urls == [path.as_uri()]


def row_labels(page):
    return page.locator(".label").all_text_contents()


def shown_rule(page):
    return " ".join(page.locator("#rule div").all_text_contents())


def selected_row(page):
    return page.locator('[aria-selected="true"]')


def segment_lengths(page, node):
    """Return the drawn segments of each of a node's bars, as fractions of the bar."""
    # In one step. A locator finds and then measures, and a bar replaced in between has no width.
    return page.evaluate(
        "selector => [...document.querySelectorAll(selector)].map(bar => [...bar.children].map("
        "segment => segment.getBoundingClientRect().width / bar.clientWidth))",
        f"#node-{node} .bar",
    )


def test_nodes_fold_by_mouse_and_keyboard_and_have_class_bars(open_page):
    page = open_page(weather_model().to_html())
    assert segment_lengths(page, 0) == [pytest.approx([5 / 14, 9 / 14], abs=0.01)]
    assert row_labels(page)[2:5] == ["outlook = rainy", "wind = calm", "wind = windy"]

    page.click("#node-2 .toggle")
    assert row_labels(page)[2:4] == ["outlook = rainy", "outlook = sunny"]
    assert page.text_content("#node-2 .below") == "2 leaves"
    assert page.locator(".share").all_text_contents() == ["40.0%", "60.0%"]

    for key in ("ArrowRight", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    assert shown_rule(page) == "if outlook = rainy and wind = windy then no (100.0%, 2 rows)"
    for key in ("ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    assert len(row_labels(page)) == 6

    page.click("#fold")
    assert len(row_labels(page)) == 4
    page.click("#unfold")
    assert len(row_labels(page)) == 8


def test_search_unfolds_its_matches_and_goes_round(open_page):
    page = open_page(weather_model().to_html())
    page.click("#fold")
    page.fill("#search", "HUMID")
    steps = [
        ("Shift", "1 of 2", "humidity = high"),
        ("Enter", "2 of 2", "humidity = normal"),
        ("Enter", "1 of 2", "humidity = high"),
        ("Shift+Enter", "2 of 2", "humidity = normal"),
    ]
    for key, count, label in steps:
        page.press("#search", key)
        assert page.text_content("#count") == count
        assert selected_row(page).locator(".match").text_content() == label

    page.fill("#search", "yes")
    assert page.text_content("#count") == "1 of 3"
    page.fill("#search", ".*")
    assert page.text_content("#count") == "No matches"
    page.press("#search", "Enter")  # With nowhere to go, it must raise no error.


def test_a_leafs_rule_is_that_of_rules(open_page):
    X, y, weights = random_frame(2, 300, 3)
    model = DecisionTreeClassifier(device="numpy", max_leaf_nodes=12).fit(X, y, weights)
    page = open_page(model.to_html())
    for rule in model.rules():
        page.dispatch_event(f"#node-{rule.leaf}", "click")
        assert shown_rule(page) == str(rule)


def test_odd_names_stay_text(open_page):
    column = "</script><b>色泽"
    title = f"</title>{column} $data"
    page = open_page(odd_names_model(column).to_html(title=title))
    assert page.title() == title
    levels = [quoted(level) for level in sorted(ODD_NAMES)]
    assert row_labels(page)[1:] == [f'"{column}" = {level}' for level in levels]
    assert page.locator(".prediction").all_text_contents()[1:] == levels
    assert page.locator("#legend > span").all_text_contents() == levels
    page.fill("#search", "<!--")
    expected = f'if "{column}" = "</script><!--" then "</script><!--" (100.0%, 3 rows)'
    assert shown_rule(page) == expected


def test_5000_leaves_unfold_scroll_and_search_with_few_rows_in_the_document(open_page):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 4))
    y = random.integers(0, 3, 20_000)
    model = DecisionTreeClassifier(max_leaf_nodes=5000).fit(X, y)
    page = open_page(model.to_html())
    assert page.text_content("h1 small").startswith("5,000 leaves")

    page.click("#unfold")
    page.hover("#view")
    page.mouse.wheel(0, 10**6)
    expect(page.locator("#node-9998")).to_be_in_viewport()
    page.click("#node-9998")
    assert shown_rule(page) == str(model.rules()[-1])
    assert len(row_labels(page)) < 50

    page.fill("#search", "x2 <=")
    n_splits_on_x2 = np.count_nonzero(model.tree_.feature == 2)
    assert page.text_content("#count") == f"1 of {n_splits_on_x2:,}"
    expect(selected_row(page)).to_be_in_viewport()


def test_the_end_of_a_tree_2999_deep_can_be_read(open_page):
    model = deep_model()
    page = open_page(model.to_html())
    page.fill("#search", "> 2998.5")
    expect(selected_row(page).locator(".label")).to_be_in_viewport(ratio=0.9)
    assert selected_row(page).locator(".depth").text_content() == "2,999"
    assert shown_rule(page) == str(model.rules()[-1])


@pytest.mark.parametrize(
    ("regression", "node", "prediction", "bars"),
    [(False, 1, "[no, c]", [[1], [0.25, 0.75]]), (True, 0, "[1.75, 100]", [[0.5], [0.5]])],
)
def test_every_output_has_a_bar(open_page, regression, node, prediction, bars):
    page = open_page(tree_html(two_outputs(regression), title="Two"))
    assert page.text_content(f"#node-{node} .prediction") == prediction
    assert segment_lengths(page, node) == [pytest.approx(lengths, abs=0.01) for lengths in bars]


def test_in_a_notebook_each_page_keeps_to_itself(open_page):
    page = open_page('<h1>Notes</h1><div class="row">A cell</div>')
    styles = """() => ["html", "body", "h1", ".row"].map((selector) => {
        const style = getComputedStyle(document.querySelector(selector));
        return [style.display, style.width, style.font, style.margin, style.position];
    })"""
    before = page.evaluate(styles)
    # Outside a head the policy does nothing, of which the browser would only complain.
    show = """(html) => document.body.appendChild(document.createElement("div")).append(
        document.createRange().createContextualFragment(html.replace(/<meta http-equiv.*/, "")))"""
    for labels in (["low", "high"], ["cold", "warm"]):
        page.evaluate(show, DecisionTreeClassifier().fit([[0], [1]], labels).to_html())
    assert page.evaluate(styles) == before
    expect(page.locator(".gputree").first).to_contain_text("high")
    expect(page.locator(".gputree").last).to_contain_text("warm")
    expect(page.locator(".gputree").first).not_to_contain_text("warm", use_inner_text=True)


def test_details_show_the_selected_nodes_working(open_page):
    page = open_page(weather_model().to_html(details=True))
    page.locator("#node-2 .label").click()
    expect(page.locator("#working div")).to_have_text(
        ["node 2, entropy 0.971", "{no: 2, yes: 3}", "wind: gain 0.971"]
    )
