"""`gputree show`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from sklearn.base import BaseEstimator

from gputree import load
from gputree.cli import flags
from gputree.cli.messages import flag_name, step
from gputree.cli.models import Kind, find_class, kind_of
from gputree.cli.output import check_output
from gputree.cli.threshold import parse_threshold
from gputree.export.writing import replacing


class Format(StrEnum):
    """The values of --as."""

    text = "text"
    rules = "rules"
    dot = "dot"
    html = "html"
    svg = "svg"
    png = "png"
    sql = "sql"


#: The flags that only some formats have, under the names of the exports' parameters.
_FORMATS_BY_OPTION = {
    "max_depth": (Format.text, Format.dot, Format.svg, Format.png),
    "max_leaves": (Format.dot, Format.svg, Format.png),
    "dialect": (Format.sql,),
    "probability": (Format.sql,),
    "threshold": (Format.sql,),
    "details": (Format.text, Format.dot, Format.html, Format.svg, Format.png),
}
_DPI = 150


def show(
    model_file: flags.ModelFile,
    output_format: Annotated[
        Format | None, typer.Option("--as", help="By default as the suffix of -o says, or text.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="For SQL: sqlite, duckdb, postgres, mysql or bigquery.")
    ] = None,
    probability: Annotated[
        str | None, typer.Option(help="For SQL: give this class's probability.", metavar="CLASS")
    ] = None,
    max_depth: Annotated[int | None, typer.Option(help="Show only the top of the tree.")] = None,
    max_leaves: Annotated[int | None, typer.Option(help="Draw only the heaviest branches.")] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add each node's class counts, impurity and gain.")
    ] = False,
    threshold: flags.Threshold = None,
    output: flags.Output = None,
) -> None:
    """Show a saved model as text, rules, a picture, a web page or SQL."""
    output_format = output_format or _default_format(output, wants_sql=bool(dialect or threshold))
    options = _given_options(
        output_format,
        {
            "max_depth": max_depth,
            "max_leaves": max_leaves,
            "dialect": dialect,
            "probability": probability,
            "threshold": threshold,
            "details": details or None,
        },
    )
    if probability is not None and threshold is not None:
        raise ValueError("--threshold gives a class, and --probability a number. Pass only one.")
    if output_format == Format.png and not output and sys.stdout.isatty():
        raise ValueError("A terminal cannot show a PNG. Pass -o tree.png.")
    check_output(output, inputs=[model_file])
    with step(f"Showing {model_file}"):
        content = _render(load(model_file), output_format, options)
    if output:
        with replacing(output) as draft:
            draft.write_bytes(content)
    else:
        typer.echo(content, nl=False)


def _default_format(output: Path | None, wants_sql: bool) -> Format:
    suffix = output.suffix.removeprefix(".").lower() if output else ""
    if suffix in Format.__members__:
        return Format(suffix)
    return Format.sql if wants_sql else Format.text


def _given_options(output_format: Format, options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that are not None. Raise for one that the format lacks."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        formats = _FORMATS_BY_OPTION[name]
        if output_format not in formats:
            raise ValueError(f"{flag_name(name)} needs --as {'|'.join(formats)}.")
    return given


def _render(model: BaseEstimator, output_format: Format, options: dict[str, Any]) -> bytes:
    kind = kind_of(model)
    if kind == Kind.rule_list and output_format != Format.sql:
        _check_list_as_text(output_format, options)
        output_format = Format.text
    elif kind != Kind.tree and output_format != Format.sql:
        raise ValueError(
            f"A {kind} cannot be shown as {output_format}. Use --as sql, or fit a single tree."
        )
    if output_format in (Format.svg, Format.png):
        return _render_picture(model, output_format, options)
    text = _render_text(model, output_format, options)
    return f"{text.rstrip()}\n".encode(errors="backslashreplace")


def _check_list_as_text(output_format: Format, options: dict[str, Any]) -> None:
    if output_format not in (Format.text, Format.rules):
        raise ValueError(f"A rule list cannot be shown as {output_format}. Use --as text or sql.")
    if options:
        raise ValueError(f"{flag_name(next(iter(options)))} needs a tree, not a rule list.")


def _render_picture(model: BaseEstimator, output_format: Format, options: dict[str, Any]) -> bytes:
    from matplotlib import pyplot  # It is slow to import, and the other formats do without.

    figure = model.plot(**options).figure
    picture = io.BytesIO()
    figure.savefig(picture, format=output_format.value, dpi=_DPI)
    pyplot.close(figure)
    return picture.getvalue()


def _render_text(model: BaseEstimator, output_format: Format, options: dict[str, Any]) -> str:
    if output_format == Format.text:
        return model.to_text(**options)
    if output_format == Format.rules:
        return str(model.rules())
    if output_format == Format.dot:
        return model.to_dot(**options)
    if output_format == Format.html:
        return model.to_html(**options)
    if "probability" in options:
        index = find_class(model, options["probability"], "--probability")
        options = options | {"probability": model.classes_[index]}
    if "threshold" in options:
        threshold = parse_threshold(options["threshold"], model)
        return threshold.to_sql(model, options.get("dialect", "sqlite"))
    return model.to_sql(**options)
