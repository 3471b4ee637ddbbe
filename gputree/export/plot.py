"""A tree drawn with Matplotlib.

`_Picture` measures the text and places the boxes, and `_Painter` puts them on an Axes. Lengths are
in points at the font's full size, and serve as the Axes' data coordinates. y grows downwards.
"""

import base64
import io
import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from gputree.export.bars import Segment, bars_for
from gputree.export.boxes import Box, visible_boxes
from gputree.export.colours import EMPTY_BAR_COLOUR, FAINT_TEXT_COLOUR, LINE_COLOUR, TEXT_COLOUR
from gputree.export.details import NodeDetails
from gputree.export.fitted import Fitted
from gputree.export.fonts import font_families_for
from gputree.export.labels import TreeLabels
from gputree.export.layout import Rectangle, place_boxes
from gputree.grow.settings import Algorithm

_FONT_SIZE = 9.0
_MIN_LEGIBLE_FONT_SIZE = 6.0
_LINE_HEIGHT = 12.0
#: Characters in a line of a box. The shorter ones serve where a picture would be too wide.
_LINE_LENGTHS = (32, 24, 19, 15)
#: A notebook or a page shrinks a picture to its own width, and a wider one would not be legible.
_PAGE_INCHES = 11.5
_MAX_BOXES_ON_A_PAGE = 100
#: Hinting makes small text a little wider than its outline.
_HINTING_ALLOWANCE = 1.04

_SIDE_PADDING = 5.0
_TOP_PADDING = 3.0
_BOTTOM_PADDING = 5.0
_BAR_HEIGHT = 4.0
_GAP_ABOVE_BAR = 2.0
_SWATCH_SIZE = 8.0
#: From the start of a legend's entry to its name, and from its end to the next entry.
_LEGEND_SPACING = 12.0
_HORIZONTAL_GAP = 18.0
_VERTICAL_GAP = 6.0
_MARGIN = 6.0
_LINE_WIDTH = 0.8

#: Unless the user sets limits: a picture of about two screens.
_DEFAULT_MAX_DEPTH = 6
_DEFAULT_MAX_LEAVES = 24
_NOTEBOOK_MAX_DEPTH = 4
_NOTEBOOK_MAX_LEAVES = 16
_NOTEBOOK_DPI = 144
#: A larger figure is scaled down, so that its pixels fit in memory.
_MAX_INCHES = 150
_POINTS_PER_INCH = 72
_CSS_PIXELS_PER_INCH = 96

_Point = tuple[float, float]


def plot_tree(
    fitted: Fitted,
    ax: Axes | None,
    max_depth: int | None,
    max_leaves: int | None,
    details: Algorithm | None = None,
) -> Axes:
    """Draw the tree on `ax`, or on a new figure of the size that it needs.

    Without `max_leaves`, show as much as stays legible. `details` is the algorithm that grew the
    tree, if boxes are to show their working.
    """
    n_leaves = max_leaves or _DEFAULT_MAX_LEAVES
    if max_depth is None and max_leaves is None:
        max_depth = _DEFAULT_MAX_DEPTH
    if ax is None:
        from matplotlib import pyplot

        picture = _picture_for_a_page(fitted, max_depth, n_leaves, details)
        ax = _axes_filling(pyplot.figure(figsize=picture.figure_size))
    else:
        picture = _Picture(fitted, max_depth, n_leaves, details)
        while max_leaves is None and n_leaves > 2 and not picture.is_legible_in(ax):
            n_shown = min(n_leaves, fitted.tree.n_leaves)
            n_leaves = max(n_shown * 4 // 5, 2)  # Try again with a fifth fewer.
            picture = _Picture(fitted, max_depth, n_leaves, details)
    _Painter(picture, ax).paint()
    return ax


def image_tag(fitted: Fitted) -> str:
    """Return the top of the tree as an <img> for a notebook, and leave pyplot's state alone."""
    picture = _picture_for_a_page(fitted, _NOTEBOOK_MAX_DEPTH, _NOTEBOOK_MAX_LEAVES, details=None)
    figure = Figure(picture.figure_size)
    _Painter(picture, _axes_filling(figure)).paint()
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_NOTEBOOK_DPI)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    width_inches, _ = picture.figure_size
    width = round(_CSS_PIXELS_PER_INCH * width_inches)
    return f'<img alt="The tree" width="{width}" style="max-width:100%" src="{source}">'


def _axes_filling(figure: Figure) -> Axes:
    figure.set_layout_engine("none")
    return figure.add_axes((0, 0, 1, 1))


def _picture_for_a_page(
    fitted: Fitted, max_depth: int | None, max_leaves: int, details: Algorithm | None
) -> "_Picture":
    """Return the picture with the longest lines that leave it as narrow as a page, if any do."""
    for line_length in _LINE_LENGTHS:
        picture = _Picture(fitted, max_depth, max_leaves, details, line_length)
        if picture.figure_size[0] <= _PAGE_INCHES or len(picture.boxes) > _MAX_BOXES_ON_A_PAGE:
            break
    return picture


class _BoxText(NamedTuple):
    """The wrapped lines of a box."""

    condition: list[str]
    details: list[
        str
    ]  #: fainter, below the condition: the outcome, any working, and what is hidden

    @property
    def lines(self) -> list[str]:
        return self.condition + self.details


class _Picture:
    """What a plot shows and where, worked out before anything is drawn.

    Attributes
    ----------
    boxes, box_texts, rectangles : list
        One item for each box.
    legend_positions : list of (x, y)
        The left end of each entry of `bars.legend`, at half its height.
    size : ndarray of shape (2,)
        The width and the height, with the margins.
    """

    def __init__(
        self,
        fitted: Fitted,
        max_depth: int | None,
        max_leaves: int | None,
        details: Algorithm | None,
        line_length: int = _LINE_LENGTHS[0],
    ) -> None:
        self._line_length = line_length
        self.labels = TreeLabels(fitted, round_means=True, abbreviate=True)
        self._working = None if details is None else NodeDetails(self.labels, details)
        self.bars = bars_for(self.labels)
        self.boxes = visible_boxes(self.labels, max_depth, max_leaves)
        self.box_texts = [self._box_text(box) for box in self.boxes]
        self.font = self._choose_font()
        self._text_widths: dict[str, float] = {}  # Measuring is slow, and many lines repeat.
        self.rectangles = self._place_boxes()

        tree_width = max(rectangle.right for rectangle in self.rectangles)
        tree_height = max(rectangle.bottom for rectangle in self.rectangles)
        entry_widths = [
            _LEGEND_SPACING + self._text_width(entry.name) for entry in self.bars.legend
        ]
        width = max(tree_width, max(entry_widths))
        self.legend_positions = _place_legend(entry_widths, width, tree_height + _LINE_HEIGHT)
        _, last_y = self.legend_positions[-1]
        height = last_y + _LINE_HEIGHT / 2
        self.size = np.array([width, height]) + 2 * _MARGIN

    @property
    def figure_size(self) -> tuple[float, float]:
        """The width and the height in inches."""
        points_per_inch = max(_POINTS_PER_INCH, self.size.max() / _MAX_INCHES)
        width, height = self.size / points_per_inch
        return width, height

    def is_legible_in(self, ax: Axes) -> bool:
        """Whether the text stays large enough when the picture is scaled to fit `ax`."""
        pixel_bounds = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        available_points = np.array(pixel_bounds.size) * _POINTS_PER_INCH / ax.figure.dpi
        scale = (available_points / self.size).min()
        return bool(scale * _FONT_SIZE >= _MIN_LEGIBLE_FONT_SIZE)

    def _box_text(self, box: Box) -> _BoxText:
        details = []
        if box.node is not None:
            outcome = self.labels.outcome(box.node)
            if len(outcome) <= self._line_length:
                details.append(outcome)
            else:
                details += self._wrap(self.labels.prediction(box.node))
                details += self._wrap(f"({self.labels.evidence(box.node)})")
            for line in self._working.lines(box.node) if self._working else []:
                details += self._wrap(line)
        if box.hidden_note:
            details += self._wrap(f"… {box.hidden_note}")
        return _BoxText(self._wrap(box.condition), details)

    def _wrap(self, text: str) -> list[str]:
        """Only a word that is too long for the longest line is broken."""
        longest_word = max(map(len, text.split()), default=0)
        length = min(max(self._line_length, longest_word), _LINE_LENGTHS[0])
        return textwrap.wrap(text, length, break_on_hyphens=False)

    def _choose_font(self) -> FontProperties:
        texts = [entry.name for entry in self.bars.legend]
        for box_text in self.box_texts:
            texts += box_text.lines
        return FontProperties(family=font_families_for(texts), size=_FONT_SIZE)

    def _text_width(self, text: str) -> float:
        if text not in self._text_widths:
            width, _, _ = text_to_path.get_text_width_height_descent(text, self.font, ismath=False)
            self._text_widths[text] = _HINTING_ALLOWANCE * width
        return self._text_widths[text]

    def _place_boxes(self) -> list[Rectangle]:
        widths = np.empty(len(self.boxes))
        heights = np.empty(len(self.boxes))
        for index, box in enumerate(self.boxes):
            lines = self.box_texts[index].lines
            n_bars = 0 if box.node is None else self.labels.fitted.n_outputs
            text_width = max(self._text_width(line) for line in lines)
            content_height = len(lines) * _LINE_HEIGHT + n_bars * (_GAP_ABOVE_BAR + _BAR_HEIGHT)
            widths[index] = text_width + 2 * _SIDE_PADDING
            heights[index] = _TOP_PADDING + content_height + _BOTTOM_PADDING
        return place_boxes(self.boxes, widths, heights, _HORIZONTAL_GAP, _VERTICAL_GAP)


def _place_legend(entry_widths: list[float], line_width: float, first_y: float) -> list[_Point]:
    """Return where each entry starts when they flow like words, in lines of `line_width`."""
    positions = []
    x = 0.0
    y = first_y
    for entry_width in entry_widths:
        if x + entry_width > line_width:
            x = 0.0
            y += _LINE_HEIGHT
        positions.append((x, y))
        x += entry_width + _LEGEND_SPACING
    return positions


class _Label(Text):
    """Text that keeps its size relative to the boxes when the axes are resized or zoomed.

    A pickled figure refers to this class by its module and name.
    """

    def draw(self, renderer: RendererBase) -> None:
        start, end = self.get_transform().transform([(0, 0), (_FONT_SIZE, 0)])
        size_in_pixels = end[0] - start[0]
        size_in_points = size_in_pixels / renderer.points_to_pixels(1)
        self.set_fontsize(max(size_in_points, 1))
        super().draw(renderer)


class _Painter:
    """Puts a picture on an Axes.

    Edges and filled rectangles are gathered into one collection each, which Matplotlib draws
    faster than an artist for every one.
    """

    def __init__(self, picture: _Picture, ax: Axes) -> None:
        self._picture = picture
        self._ax = ax
        self._edges: list[list[_Point]] = []
        self._polygons: list[list[_Point]] = []
        self._polygon_colours: list[str] = []

    def paint(self) -> None:
        picture = self._picture
        ax = self._ax
        ax.set_axis_off()
        right, bottom = picture.size - _MARGIN
        ax.set(xlim=(-_MARGIN, right), ylim=(bottom, -_MARGIN), aspect="equal")
        for box, text, rectangle in zip(
            picture.boxes, picture.box_texts, picture.rectangles, strict=True
        ):
            self._add_outline(box, rectangle)
            self._add_contents(box, text, rectangle)
            if box.parent is not None:
                self._add_edge(picture.rectangles[box.parent], rectangle)
        self._add_legend()
        # The outlines have the zorder 1, so edges lie behind them and bars in front.
        ax.add_collection(
            PolyCollection(self._polygons, facecolors=self._polygon_colours, linewidths=0, zorder=2)
        )
        ax.add_collection(
            LineCollection(self._edges, colors=LINE_COLOUR, linewidths=_LINE_WIDTH, zorder=0)
        )

    def _add_outline(self, box: Box, rectangle: Rectangle) -> None:
        picture = self._picture
        if box.node is None or picture.labels.tree.is_split[box.node]:
            background = "white"
        else:
            background = picture.bars.leaf_colour(box.node)
        outline = FancyBboxPatch(
            (rectangle.left, rectangle.top),
            rectangle.width,
            rectangle.height,
            boxstyle="round,pad=0,rounding_size=3",
            facecolor=background,
            edgecolor=LINE_COLOUR,
            linewidth=_LINE_WIDTH,
            linestyle="dashed" if box.hidden_note else "solid",
        )
        self._ax.add_artist(outline)

    def _add_contents(self, box: Box, text: _BoxText, rectangle: Rectangle) -> None:
        """Add the lines of text, and below them a bar for each output."""
        left = rectangle.left + _SIDE_PADDING
        y = rectangle.top + _TOP_PADDING
        for lines, colour in ((text.condition, TEXT_COLOUR), (text.details, FAINT_TEXT_COLOUR)):
            for line in lines:
                self._add_text(left, y + _LINE_HEIGHT / 2, line, colour)
                y += _LINE_HEIGHT
        if box.node is None:
            return
        bar_width = rectangle.width - 2 * _SIDE_PADDING
        for segments in self._picture.bars.segments(box.node):
            self._add_bar(Rectangle(left, y + _GAP_ABOVE_BAR, bar_width, _BAR_HEIGHT), segments)
            y += _GAP_ABOVE_BAR + _BAR_HEIGHT

    def _add_bar(self, bar: Rectangle, segments: list[Segment]) -> None:
        self._fill(bar, EMPTY_BAR_COLOUR)
        left = bar.left
        for segment in segments:
            width = segment.length * bar.width
            colour = self._picture.bars.legend[segment.legend_index].colour
            self._fill(Rectangle(left, bar.top, width, bar.height), colour)
            left += width

    def _add_edge(self, parent: Rectangle, child: Rectangle) -> None:
        """Join two boxes by a line that turns at right angles, midway between them."""
        bend = child.left - _HORIZONTAL_GAP / 2
        points = [
            (parent.right, parent.middle),
            (bend, parent.middle),
            (bend, child.middle),
            (child.left, child.middle),
        ]
        self._edges.append(points)

    def _add_legend(self) -> None:
        picture = self._picture
        for (x, y), entry in zip(picture.legend_positions, picture.bars.legend, strict=True):
            swatch = Rectangle(x, y - _SWATCH_SIZE / 2, _SWATCH_SIZE, _SWATCH_SIZE)
            self._fill(swatch, entry.colour)
            # The legend lies on the figure's own background, which a style may have made dark.
            self._add_text(x + _LEGEND_SPACING, y, entry.name, rcParams["text.color"])

    def _add_text(self, left: float, middle: float, text: str, colour: str) -> None:
        baseline = middle + _FONT_SIZE / 3
        # Names are plain text, whatever TeX would make of a "$".
        label = _Label(
            left,
            baseline,
            text,
            color=colour,
            font=self._picture.font,
            parse_math=False,
            usetex=False,
            clip_on=True,
        )
        self._ax.add_artist(label)

    def _fill(self, rectangle: Rectangle, colour: str) -> None:
        corners = [
            (rectangle.left, rectangle.top),
            (rectangle.right, rectangle.top),
            (rectangle.right, rectangle.bottom),
            (rectangle.left, rectangle.bottom),
        ]
        self._polygons.append(corners)
        self._polygon_colours.append(colour)
