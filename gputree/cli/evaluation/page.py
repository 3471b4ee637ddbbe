"""A review as one HTML page, which has no script and needs no network."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from itertools import cycle
from string import Template

import numpy as np

from gputree.cli.evaluation import charts
from gputree.cli.evaluation.charts import Forecast
from gputree.cli.evaluation.outcomes import ClassOutcomes, NumberOutcomes
from gputree.cli.evaluation.review import ModelReview, Review
from gputree.cli.evaluation.scores import area_under_curve, can_rank
from gputree.cli.models import Kind, kind_of
from gputree.cli.output import TextTable
from gputree.export.colours import PALETTE, tint
from gputree.export.plot import image_tag

#: The text of a larger tree would be most of the page, and nobody would read it.
_MAX_PRINTED_LEAVES = 500
#: Darker cells would hide their numbers.
_STRONGEST_TINT = 0.45
_HOW_TO_READ_CALIBRATION = "On the diagonal, probabilities can be taken at their word."
_NO_SINGLE_TREE = {
    Kind.forest: "A forest averages many trees, so no one tree shows how it decides.",
    Kind.booster: "A booster adds up many small trees, so no one tree shows how it decides.",
}


def review_page(review: Review) -> str:
    """Return the page. Every name and class in it is escaped."""
    overview = _section("Scores", _table(review.scores._replace(title="")), _shared_charts(review))
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    page = Template(template).substitute(
        title=escape(f"Evaluation on {review.file_name}"),
        target=escape(review.target),
        rows=escape(review.rows),
        sections="\n".join([overview, *map(_model_section, review.models)]),
    )
    # As ASCII, the page reads the same in whatever encoding it is opened.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _model_section(review: ModelReview) -> str:
    if isinstance(review.outcomes, NumberOutcomes):
        figures = _regression_charts(review.outcomes)
    elif review.positive is None:
        figures = _multiclass_charts(review.outcomes)
    else:
        figures = []  # The models share theirs.
    importances = review.importances._replace(title="Permutation importances")
    return _section(
        review.name,
        _paragraph(review.description, "note"),
        *(_paragraph(caution, "caution") for caution in review.cautions),
        _side_by_side(figures),
        _side_by_side(map(_table, [*review.class_tables, importances])),
        _tree(review),
    )


def _shared_charts(review: Review) -> str:
    """Return the charts of two classes, with a line for each model."""
    forecasts = []
    legend = []
    for model, colour in zip(review.models, cycle(PALETTE)):
        outcomes = model.outcomes
        if isinstance(outcomes, ClassOutcomes) and model.positive is not None:
            class_name = outcomes.classes[model.positive]
            forecasts.append(_forecast_of_class(outcomes, model.positive, colour))
            legend.append((model.name, colour))
    if not forecasts:
        return ""
    figures = []
    if all(forecast.happened.any() and not forecast.happened.all() for forecast in forecasts):
        caption = "Each point is a threshold. Chance lies on the diagonal."
        figures.append(
            _figure(f"ROC of {class_name}", charts.roc_chart(forecasts), caption, legend)
        )
    calibration = charts.calibration_chart(forecasts)
    title = f"Calibration of {class_name}"
    figures.append(_figure(title, calibration, _HOW_TO_READ_CALIBRATION, legend))
    return _side_by_side(figures)


def _multiclass_charts(outcomes: ClassOutcomes) -> list[str]:
    forecasts = []
    legend = []
    for index, colour in zip(range(outcomes.n_model_classes), PALETTE, strict=False):
        if can_rank(outcomes, index):
            forecasts.append(_forecast_of_class(outcomes, index, colour))
            area = area_under_curve(outcomes, index)
            legend.append((f"{outcomes.classes[index]} ({area:.3f})", colour))
    figures = []
    if forecasts:
        caption = "Each class against the others, with its AUC."
        figures.append(_figure("ROC by class", charts.roc_chart(forecasts), caption, legend))

    is_right = outcomes.actual == outcomes.predicted
    forecast = Forecast(outcomes.probability_of_predicted, is_right, outcomes.weights, PALETTE[0])
    calibration = charts.calibration_chart([forecast])
    title = "Calibration of the predicted class"
    return [*figures, _figure(title, calibration, _HOW_TO_READ_CALIBRATION)]


def _forecast_of_class(outcomes: ClassOutcomes, index: int, colour: str) -> Forecast:
    assert outcomes.probabilities is not None
    probabilities = outcomes.probabilities[:, index]
    return Forecast(probabilities, outcomes.actual == index, outcomes.weights, colour)


def _regression_charts(outcomes: NumberOutcomes) -> list[str]:
    is_sampled = len(outcomes.actual) > charts.MAX_DOTS
    dots = f"{charts.MAX_DOTS:,} rows, drawn at random." if is_sampled else "A dot for each row."
    return [
        _figure("Actual against predicted", charts.actual_chart(outcomes), dots),
        _figure("Residuals", charts.residual_chart(outcomes), "Actual less predicted."),
        _figure("Distribution of residuals", charts.residual_histogram(outcomes), "Of all rows."),
    ]


def _tree(review: ModelReview) -> str:
    model = review.model
    kind = kind_of(model)
    if kind == Kind.rule_list:
        return f'<h3>The rules</h3><pre class="rules">{escape(model.to_text())}</pre>'
    if kind != Kind.tree:
        advice = "<code>gputree predict --reasons 3</code> says why each row gets its prediction."
        return f'<h3>The trees</h3><p class="note">{_NO_SINGLE_TREE[kind]} {advice}</p>'
    picture = f'<h3>The tree</h3><div class="scroll tree">{image_tag(model._fitted())}</div>'
    if model.get_n_leaves() > _MAX_PRINTED_LEAVES:
        command = "<code>gputree show MODEL -o tree.html</code>"
        return f'{picture}<p class="note">This is its top. {command} gives all of it.</p>'
    text = f'<pre class="scroll">{escape(model.to_text())}</pre>'
    return f"{picture}<details><summary>The whole tree as text</summary>{text}</details>"


def _section(title: str, *parts: str) -> str:
    return "\n".join([f"<section><h2>{escape(title)}</h2>", *parts, "</section>"])


def _paragraph(text: str, style: str) -> str:
    return f'<p class="{style}">{escape(text)}</p>' if text else ""


def _side_by_side(parts: Iterable[str]) -> str:
    return f'<div class="parts">{"".join(parts)}</div>'


def _figure(title: str, svg: bytes, caption: str, legend: Sequence[tuple[str, str]] = ()) -> str:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    entries = "".join(
        f'<li><i style="background:{colour}"></i>{escape(name)}</li>' for name, colour in legend
    )
    return (
        f'<figure><h3>{escape(title)}</h3><img alt="{escape(title)}" src="{source}">'
        f'<ul class="legend">{entries}</ul>{_paragraph(caption, "note")}</figure>'
    )


def _table(table: TextTable) -> str:
    heading = f"<h3>{escape(table.title)}</h3>" if table.title else ""
    header = "".join(f"<th>{escape(title)}</th>" for title in table.header)
    body = "".join(_table_row(table, row) for row in range(len(table.lines)))
    grid = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>" if body else ""
    note = _paragraph(table.note, "note")
    return f'<div class="table">{heading}<div class="scroll">{grid}</div>{note}</div>'


def _table_row(table: TextTable, row: int) -> str:
    name, *values = table.lines[row]
    shades = np.zeros(len(values)) if table.shades is None else table.shades[row]
    cells = [f"<th>{escape(name)}</th>"]
    for value, shade in zip(values, shades, strict=True):
        style = f' style="background:{tint(PALETTE[0], _STRONGEST_TINT * shade)}"' if shade else ""
        cells.append(f"<td{style}>{escape(value)}</td>")
    if table.bars is not None:
        cells.append(f'<td class="bar"><i style="width:{table.bars[row]:.1%}"></i></td>')
    return f"<tr>{''.join(cells)}</tr>"
