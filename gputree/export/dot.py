"""A tree in Graphviz's DOT language."""

import textwrap

from gputree.export.colours import LINE, Bars
from gputree.export.fitted import Fitted
from gputree.export.layout import boxes_of
from gputree.export.text import Wording

_LINE_CHARACTERS = 48
#: Graphviz reads entities such as &lt; in plain labels too.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(*texts: str) -> str:
    wrap = textwrap.TextWrapper(_LINE_CHARACTERS, break_on_hyphens=False).wrap
    return '"' + "\\n".join(line.translate(_ESCAPES) for text in texts for line in wrap(text)) + '"'


def tree_dot(fitted: Fitted, max_depth: int | None, max_leaves: int | None) -> str:
    """Nodes are named by their numbers in the tree, and say what a box of `plot` says."""
    wording = Wording(fitted, rounded=True)
    bars, boxes = Bars(wording), boxes_of(wording, max_depth, max_leaves)
    lines = [
        "graph [rankdir=LR, nodesep=0.15, ranksep=0.3];",
        f'node [shape=box, style="rounded,filled", fillcolor=white, color="{LINE}"];',
        'node [fontname="Helvetica", fontsize=11, margin="0.15,0.06"];',
        f'edge [color="{LINE}", arrowsize=0.6];',
    ]
    for node, parent, _, condition, hidden in boxes:
        above = boxes[parent].node
        name = f"rest_of_{above}" if node is None else node
        answer = "" if node is None else wording.answer(node)
        looks = ', style="rounded,dashed"' if hidden else ""
        if node is not None and not wording.tree.is_split[node]:
            looks = f', fillcolor="{bars.tint(node)}"'
        lines.append(f"{name} [label={_label(condition, answer, hidden)}{looks}];")
        if parent >= 0:
            lines.append(f"{above} -> {name};")
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
