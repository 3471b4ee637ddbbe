"""A tree as one HTML page that needs no network. Its parts are in `page/`."""

import json
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from gputree.export.colours import Bars
from gputree.export.conditions import Paths
from gputree.export.fitted import Fitted
from gputree.export.text import Wording, counted


def _nodes(wording: Wording, bars: Bars) -> dict[str, list]:
    """Return the lists, by node, that the page's script reads."""
    tree, paths, labels = wording.tree, Paths(wording), {0: "all rows"}
    for split in np.flatnonzero(tree.is_split).tolist():
        labels |= wording.branches(split)
    nodes, columns = range(tree.node_count), tree.feature[tree.parent].tolist()
    return {
        "parent": tree.parent.tolist(),
        "end": tree.subtree_end.tolist(),
        "depth": tree.depth.tolist(),
        "label": [labels[node] for node in nodes],
        # Whole rules would repeat each other, so a node holds only the condition that it changes.
        "column": columns,
        "condition": [paths.conditions(node).get(columns[node], "") for node in nodes],
        "prediction": list(map(wording.prediction, nodes)),
        "evidence": list(map(wording.evidence, nodes)),
        "bars": [[[(k, round(share, 6)) for k, share in bar] for bar in bars.of(n)] for n in nodes],
    }


def tree_html(fitted: Fitted, title: str) -> str:
    wording, tree = Wording(fitted, rounded=True), fitted.tree
    bars = Bars(wording)
    data = {**_nodes(wording, bars), "legend": bars.legend, "classes": bool(wording.classes)}
    page, style, script = (
        files("gputree.export").joinpath("page", name).read_text("utf-8")
        for name in ("page.html", "page.css", "page.js")
    )
    leaves, rows = (
        counted(tree.n_leaves, "leaf", "leaves"),
        counted(wording.support[0], "row", "rows"),
    )
    text = Template(page).substitute(
        title=escape(title),
        summary=f"{leaves}, depth {tree.max_depth:,}, {rows}",
        style=style,
        script=script,
        # Without "<", nothing in the data can end its element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    # As ASCII, the page reads the same in whatever encoding it is saved.
    return text.encode("ascii", "xmlcharrefreplace").decode()
