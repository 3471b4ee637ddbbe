"""The `gputree` command. Each subcommand is a function in the module of its name."""

import typer

from gputree.cli import demo, doctor, evaluate, fit, predict, rank, show
from gputree.cli.messages import reporting_errors

app = typer.Typer(
    help="Exact decision trees at histogram speed, the same on GPU and CPU.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
# `--help` lists them in this order, and takes their docstrings as its text.
app.command()(demo.demo)
app.command()(reporting_errors(rank.rank))
app.command()(reporting_errors(fit.fit))
app.command()(reporting_errors(evaluate.evaluate))
app.command()(reporting_errors(show.show))
app.command()(reporting_errors(predict.predict))
app.command()(doctor.doctor)
