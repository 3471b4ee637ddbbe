"""A tree drawn with Matplotlib. Lengths are in points, at the font's full size."""

import base64
import io
import textwrap
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from gputree.export.colours import FAINT, INK, LINE, TRACK, Bars
from gputree.export.fitted import Fitted
from gputree.export.fonts import families_for
from gputree.export.layout import Box, arranged, boxes_of
from gputree.export.text import Wording

_FONT, _LEGIBLE_FONT, _LEADING, _PAD, _BAR, _MARGIN = 9.0, 6.0, 12.0, 5.0, 4.0, 6.0
_GAPS = 18.0, 6.0
_LINE_CHARACTERS = 32
#: Unless the user sets limits: a picture of about two screens, or one in a notebook.
_MOST_DEPTH, _MOST_LEAVES, _NOTEBOOK_DEPTH, _NOTEBOOK_LEAVES = 6, 24, 4, 16
#: A larger figure is scaled down, so that its pixels fit in memory.
_MOST_INCHES = 150
_NOTEBOOK_DPI = 144


class _Label(Text):
    """Text that keeps its size relative to the boxes when the axes are resized or zoomed."""

    def draw(self, renderer: Any) -> None:
        (start, _), (end, _) = self.get_transform().transform([(0, 0), (_FONT, 0)])
        self.set_fontsize(max((end - start) / renderer.points_to_pixels(1), 1))
        super().draw(renderer)


class _Lines(NamedTuple):
    """The text of a box, wrapped."""

    condition: list[str]
    rest: list[str]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE_CHARACTERS, break_on_hyphens=False)


class _Picture:
    def __init__(self, fitted: Fitted, max_depth: int | None, max_leaves: int | None) -> None:
        self.wording = wording = Wording(fitted, rounded=True, brief=True)
        self.bars, self.boxes = Bars(wording), boxes_of(wording, max_depth, max_leaves)
        self.lines = list(map(self._lines, self.boxes))
        texts = [[*condition, *rest] for condition, rest in self.lines]
        names = [name for name, _ in self.bars.legend]
        self.font = FontProperties(family=families_for(map("".join, [*texts, names])), size=_FONT)

        @cache
        def width(text: str) -> float:  # Hinting makes small text a little wider than its outline.
            return 1.04 * text_to_path.get_text_width_height_descent(text, self.font, False)[0]

        bars = [(box.node is not None) * fitted.n_outputs * (_BAR + 2) for box in self.boxes]
        sizes = [
            (max(map(width, own)), len(own) * _LEADING + bar)
            for own, bar in zip(texts, bars, strict=True)
        ]
        self.frames = arranged(self.boxes, np.array(sizes) + np.array([2, 1.6]) * _PAD, _GAPS)
        right, bottom = (self.frames[:, :2] + self.frames[:, 2:]).max(axis=0)

        x, y, self.keys = 0.0, bottom + _LEADING, []  # Where each entry of the legend starts.
        lengths = [_LEADING + width(name) for name in names]
        right = max(right, *lengths)
        for length in lengths:
            if x + length > right:
                x, y = 0.0, y + _LEADING
            self.keys.append((x, y))
            x += length + _LEADING
        self.size = np.array([right, y + _LEADING / 2]) + 2 * _MARGIN

    def _lines(self, box: Box) -> _Lines:
        answer = []
        if box.node is not None:
            answer = [self.wording.answer(box.node)]
            if len(answer[0]) > _LINE_CHARACTERS:
                prediction, evidence = (
                    self.wording.prediction(box.node),
                    self.wording.evidence(box.node),
                )
                answer = _wrapped(prediction) + _wrapped(f"({evidence})")
        return _Lines(_wrapped(box.condition), answer + _wrapped(box.hidden and f"… {box.hidden}"))

    @property
    def inches(self) -> tuple[float, float]:
        width, height = self.size / max(72, self.size.max() / _MOST_INCHES)
        return width, height

    def is_legible_in(self, ax: Axes) -> bool:
        room = np.array(ax.get_position(original=True).transformed(ax.figure.transSubfigure).size)
        return bool((room * 72 / ax.figure.dpi / self.size).min() * _FONT >= _LEGIBLE_FONT)

    def fill(self, figure: Figure) -> Axes:
        figure.set_layout_engine("none")
        return self.draw(figure.add_axes((0, 0, 1, 1)))

    def draw(self, ax: Axes) -> Axes:
        ax.set_axis_off()
        right, bottom = self.size - _MARGIN
        ax.set(xlim=(-_MARGIN, right), ylim=(bottom, -_MARGIN), aspect="equal")
        blocks, links = [], []

        def write(x: float, y: float, text: str, colour: str) -> None:
            style: dict[str, Any] = {"parse_math": False, "usetex": False, "clip_on": True}
            ax.add_artist(_Label(x, y + _FONT / 3, text, color=colour, font=self.font, **style))

        def block(x: float, y: float, width: float, height: float, colour: str) -> None:
            corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
            blocks.append((corners, colour))

        for box, lines, frame in zip(self.boxes, self.lines, self.frames, strict=True):
            ax.add_artist(self._outline(box, *frame))
            left, top, width, height = frame
            if box.parent >= 0:
                x, y = self.frames[box.parent, :2] + self.frames[box.parent, 2:] * (1, 0.5)
                bend, middle = left - _GAPS[0] / 2, top + height / 2
                links.append([(x, y), (bend, y), (bend, middle), (left, middle)])
            y = top + 0.6 * _PAD
            for own, colour in zip(lines, (INK, FAINT), strict=True):
                for line in own:
                    write(left + _PAD, y + _LEADING / 2, line, colour)
                    y += _LEADING
            for segments in [] if box.node is None else self.bars.of(box.node):
                x, length = left + _PAD, width - 2 * _PAD
                block(x, y + 2, length, _BAR, TRACK)
                for entry, share in segments:
                    block(x, y + 2, share * length, _BAR, self.bars.legend[entry][1])
                    x += share * length
                y += _BAR + 2
        for (x, y), (name, colour) in zip(self.keys, self.bars.legend, strict=True):
            block(x, y - _BAR, 2 * _BAR, 2 * _BAR, colour)
            write(x + _LEADING, y, name, rcParams["text.color"])
        corners, colours = zip(*blocks, strict=True)
        ax.add_collection(PolyCollection(corners, facecolors=colours, linewidths=0, zorder=2))
        ax.add_collection(LineCollection(links, colors=LINE, linewidths=0.8, zorder=0))
        return ax

    def _outline(self, box: Box, left: float, top: float, width: float, height: float) -> Any:
        node = box.node
        return FancyBboxPatch(
            (left, top),
            width,
            height,
            "round,pad=0,rounding_size=3",
            facecolor="white"
            if node is None or self.wording.tree.is_split[node]
            else self.bars.tint(node),
            edgecolor=LINE,
            linewidth=0.8,
            linestyle="dashed" if box.hidden else "solid",
        )


def plot_tree(
    fitted: Fitted, ax: Axes | None, max_depth: int | None, max_leaves: int | None
) -> Axes:
    """Without `max_leaves`, show as much as stays legible."""
    leaves = max_leaves or _MOST_LEAVES
    if max_depth is None and max_leaves is None:
        max_depth = _MOST_DEPTH
    picture = _Picture(fitted, max_depth, leaves)
    if ax is None:
        from matplotlib import pyplot

        return picture.fill(pyplot.figure(figsize=picture.inches))
    while max_leaves is None and leaves > 2 and not picture.is_legible_in(ax):
        leaves = max(min(leaves, fitted.tree.n_leaves) * 4 // 5, 2)
        picture = _Picture(fitted, max_depth, leaves)
    return picture.draw(ax)


def image_tag(fitted: Fitted) -> str:
    """Return the top of the tree as HTML that needs no script, and leave pyplot alone."""
    picture, file = _Picture(fitted, _NOTEBOOK_DEPTH, _NOTEBOOK_LEAVES), io.BytesIO()
    figure = Figure(picture.inches)
    picture.fill(figure)
    figure.savefig(file, format="png", dpi=_NOTEBOOK_DPI)
    data, width = base64.b64encode(file.getvalue()).decode(), round(96 * picture.inches[0])
    source = f"data:image/png;base64,{data}"
    return f'<img alt="The tree" width="{width}" style="max-width:100%" src="{source}">'
