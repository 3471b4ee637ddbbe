"""A tree in Graphviz's DOT language."""

import textwrap

from gputree.export.bars import bars_for
from gputree.export.boxes import visible_boxes
from gputree.export.colours import LINE_COLOUR
from gputree.export.details import NodeDetails
from gputree.export.fitted import Fitted
from gputree.export.labels import TreeLabels
from gputree.grow.settings import Algorithm

_CHARACTERS_PER_LINE = 48
#: Graphviz reads entities such as &lt; in plain labels too.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_DEFAULT_STYLES = (
    "graph [rankdir=LR, nodesep=0.15, ranksep=0.3];",
    f'node [shape=box, style="rounded,filled", fillcolor=white, color="{LINE_COLOUR}"];',
    'node [fontname="Helvetica", fontsize=11, margin="0.15,0.06"];',
    f'edge [color="{LINE_COLOUR}", arrowsize=0.6];',
)


def tree_dot(
    fitted: Fitted, max_depth: int | None, max_leaves: int | None, details: Algorithm | None = None
) -> str:
    """Return a digraph whose nodes have the tree's node numbers, and say what a plot's boxes do."""
    labels = TreeLabels(fitted, round_means=True)
    working = None if details is None else NodeDetails(labels, details)
    bars = bars_for(labels)
    boxes = visible_boxes(labels, max_depth, max_leaves)
    statements = list(_DEFAULT_STYLES)
    for box in boxes:
        parent_node = None if box.parent is None else boxes[box.parent].node
        if box.node is None:
            name = f"rest_of_{parent_node}"
            label = _quoted_label([box.condition, box.hidden_note])
        else:
            name = str(box.node)
            figures = [] if working is None else working.lines(box.node)
            outcome = labels.outcome(box.node)
            label = _quoted_label([box.condition, outcome, *figures, box.hidden_note])

        attributes = [f"label={label}"]
        if box.hidden_note:
            attributes.append('style="rounded,dashed"')
        elif box.node is not None and not labels.tree.is_split[box.node]:
            attributes.append(f'fillcolor="{bars.leaf_colour(box.node)}"')

        statements.append(f"{name} [{', '.join(attributes)}];")
        if parent_node is not None:
            statements.append(f"{parent_node} -> {name};")
    body = "".join(f"  {statement}\n" for statement in statements)
    return f"digraph tree {{\n{body}}}\n"


def _quoted_label(paragraphs: list[str]) -> str:
    """Return a DOT string of the wrapped paragraphs. An empty one takes no line."""
    wrapper = textwrap.TextWrapper(_CHARACTERS_PER_LINE, break_on_hyphens=False)
    lines = []
    for paragraph in paragraphs:
        lines += [line.translate(_ESCAPES) for line in wrapper.wrap(paragraph)]
    return '"' + "\\n".join(lines) + '"'
