"""The `gputree` command."""

import typer

from gputree.cli.demo import demo
from gputree.cli.doctor import doctor
from gputree.cli.fit import fit
from gputree.cli.messages import command
from gputree.cli.predict import predict
from gputree.cli.rank import rank
from gputree.cli.show import show

app = typer.Typer(
    help="Exact decision trees at histogram speed, the same on GPU and CPU.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(demo)
for job in (rank, fit, show, predict):
    app.command()(command(job))
app.command()(doctor)
