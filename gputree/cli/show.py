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
    output: flags.Output = None,
) -> None:
    """Show a saved tree as text, rules, a picture, a web page or SQL."""
    output_format = output_format or _default_format(output, dialect)
    options = _given_options(
        output_format,
        {
            "max_depth": max_depth,
            "max_leaves": max_leaves,
            "dialect": dialect,
            "probability": probability,
        },
    )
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


def _default_format(output: Path | None, dialect: str | None) -> Format:
    suffix = output.suffix.removeprefix(".").lower() if output else ""
    if suffix in Format.__members__:
        return Format(suffix)
    return Format.sql if dialect else Format.text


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
    if kind != Kind.tree and output_format != Format.sql:
        raise ValueError(
            f"A {kind} cannot be shown as {output_format}. Use --as sql, or fit a single tree."
        )
    if output_format in (Format.svg, Format.png):
        return _render_picture(model, output_format, options)
    text = _render_text(model, output_format, options)
    return f"{text.rstrip()}\n".encode(errors="backslashreplace")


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
        return model.to_html()
    if "probability" in options:
        index = find_class(model, options["probability"], "--probability")
        options = options | {"probability": model.classes_[index]}
    return model.to_sql(**options)
