"""A tree as one HTML page that needs no network.

The template, the style sheet and the script are in `page/`. The tree goes into the page as JSON,
from which the script makes the rows that are in view.
"""

import json
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from gputree.export.bars import Bars, bars_for
from gputree.export.conditions import PathConditions
from gputree.export.details import NodeDetails
from gputree.export.fitted import Fitted
from gputree.export.labels import ROOT_LABEL, TreeLabels, format_count
from gputree.grow.settings import Algorithm

#: Decimals of a segment's length. More would only make the page larger.
_LENGTH_DECIMALS = 6


def tree_html(fitted: Fitted, title: str, details: Algorithm | None = None) -> str:
    """Return the page of the whole tree."""
    tree = fitted.tree
    labels = TreeLabels(fitted, round_means=True)
    leaves = format_count(tree.n_leaves, "leaf", "leaves")
    rows = labels.format_support(0)
    page_data = _page_data(labels)
    if details is not None:
        working = NodeDetails(labels, details)
        page_data["working"] = [working.lines(node) for node in range(tree.node_count)]
    data = json.dumps(page_data, separators=(",", ":"))
    page = Template(_read_asset("page.html")).substitute(
        title=escape(title),
        summary=f"{leaves}, depth {tree.max_depth:,}, {rows}",
        style=_read_asset("page.css"),
        script=_read_asset("page.js"),
        # Without "<", nothing in the data can end its element.
        data=data.replace("<", "\\u003c"),
    )
    # As ASCII, the page reads the same in whatever encoding it is saved.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _read_asset(name: str) -> str:
    return files("gputree.export").joinpath("page", name).read_text("utf-8")


def _page_data(labels: TreeLabels) -> dict[str, object]:
    """Return what `page.js` reads as `tree`. All but the last two are lists by node."""
    tree = labels.tree
    nodes = range(tree.node_count)
    bars = bars_for(labels)

    branch_labels = {0: ROOT_LABEL}
    for split in np.flatnonzero(tree.is_split).tolist():
        branch_labels.update(labels.branch_conditions(split))

    # Whole rules would repeat each other, so a node holds only the condition that it changes:
    # the one on its parent's column.
    paths = PathConditions(labels)
    parent_columns = tree.feature[tree.parent].tolist()
    changed_conditions = [paths.texts(node).get(parent_columns[node], "") for node in nodes]

    return {
        "parent": tree.parent.tolist(),
        "end": tree.subtree_end.tolist(),
        "depth": tree.depth.tolist(),
        "label": [branch_labels[node] for node in nodes],
        "column": parent_columns,
        "condition": changed_conditions,
        "prediction": [labels.prediction(node) for node in nodes],
        "evidence": [labels.evidence(node) for node in nodes],
        "bars": [_rounded_segments(bars, node) for node in nodes],
        "legend": bars.legend,
        "classes": labels.is_classifier,
    }


def _rounded_segments(bars: Bars, node: int) -> list[list[tuple[int, float]]]:
    return [
        [(segment.legend_index, round(segment.length, _LENGTH_DECIMALS)) for segment in bar]
        for bar in bars.segments(node)
    ]
