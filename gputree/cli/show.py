"""`gputree show`."""

import io
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from gputree import load
from gputree.cli import flags
from gputree.cli.messages import step
from gputree.cli.output import check_output
from gputree.export.writing import replacing
from gputree.files.sheet import listed


class Form(StrEnum):
    text = "text"
    rules = "rules"
    dot = "dot"
    html = "html"
    svg = "svg"
    png = "png"
    sql = "sql"


#: The flags that only some forms have.
_FORMS_OF = {
    "max_depth": (Form.text, Form.dot, Form.svg, Form.png),
    "max_leaves": (Form.dot, Form.svg, Form.png),
    "dialect": (Form.sql,),
    "probability": (Form.sql,),
}
_DPI = 150


def _picture(model: Any, form: Form, given: dict[str, Any]) -> bytes:
    from matplotlib import pyplot

    figure, picture = model.plot(**given).figure, io.BytesIO()
    figure.savefig(picture, format=form.value, dpi=_DPI)
    pyplot.close(figure)
    return picture.getvalue()


def _class_named(model: Any, name: str) -> Any:
    classes = {str(label): label for label in getattr(model, "classes_", ())}
    if name not in classes:
        known = f"its classes are {listed(list(classes))}" if classes else "it predicts numbers"
        raise ValueError(f"--probability {name} is not a class of the model: {known}.")
    return classes[name]


def _rendered(model: Any, form: Form, given: dict[str, Any]) -> bytes:
    if form != Form.sql and not hasattr(model, "rules"):
        raise ValueError(f"A forest cannot be shown as {form}. Use --as sql, or fit a single tree.")
    if form in (Form.svg, Form.png):
        return _picture(model, form, given)
    if "probability" in given:
        given["probability"] = _class_named(model, given["probability"])
    text = model.rules() if form == Form.rules else getattr(model, f"to_{form}")(**given)
    return f"{str(text).rstrip()}\n".encode(errors="backslashreplace")


def show(
    model_file: flags.ModelFile,
    form: Annotated[
        Form | None, typer.Option("--as", help="By default as the suffix of -o says, or text.")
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
    suffix = output.suffix[1:].lower() if output else ""
    form = form or Form.__members__.get(suffix, Form.sql if dialect else Form.text)
    values = max_depth, max_leaves, dialect, probability
    given = {name: v for name, v in zip(_FORMS_OF, values, strict=True) if v is not None}
    for name in given:
        if form not in _FORMS_OF[name]:
            raise ValueError(f"--{name.replace('_', '-')} needs --as {'|'.join(_FORMS_OF[name])}.")
    if form == Form.png and not output and sys.stdout.isatty():
        raise ValueError("A terminal cannot show a PNG. Pass -o tree.png.")
    check_output(output, model_file)
    with step(f"Showing {model_file}"):
        content = _rendered(load(model_file), form, given)
    if output:
        with replacing(output) as draft:
            draft.write_bytes(content)
    else:
        typer.echo(content, nl=False)
