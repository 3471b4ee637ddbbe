"""The `gputree` command."""

import typer

from gputree.cli.demo import demo
from gputree.cli.doctor import doctor

app = typer.Typer(
    help="Exact decision trees at histogram speed, the same on GPU and CPU.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.command()(doctor)
