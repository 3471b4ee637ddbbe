"""What the command says on standard error: progress, warnings, and the one message of a failure."""

import functools
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import typer
from rich.console import Console
from rich.text import Text

#: The library's messages name parameters, which the command spells as flags.
_PARAMETER = re.compile(
    r"^(max_(depth|leaf_nodes|leaves|features|bins)|min_\w+|memory_limit|n_jobs|device|criterion"
    r"|ccp_alpha|class_weight|dialect)\b"
)


def say(message: str) -> None:
    typer.echo(message, err=True)


def _reworded(message: object) -> str:
    text = re.sub(r"(column .*?) of X\b", r"\1", str(message))
    text = re.sub("^pruning=", "--prune ", text)
    return _PARAMETER.sub(lambda name: f"--{name[0].replace('_', '-')}", text)


@contextmanager
def step(doing: str | None = None) -> Iterator[None]:
    """Show a spinner on a terminal. Warnings wait for success, so that a failure stands alone."""
    console = Console(stderr=True)
    spinner = console.status(Text(doing)) if doing and console.is_terminal else nullcontext()
    with warnings.catch_warnings(record=True) as caught, spinner:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "The least populated class")  # Our folds allow for it.
        yield
    for message in dict.fromkeys(_reworded(warning.message) for warning in caught):
        say(f"Warning: {message}")


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Make bad input end in one message and status 2, and results UTF-8 in any locale."""

    @functools.wraps(function)
    def guarded(**arguments: object) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return function(**arguments)
        except BrokenPipeError:  # As under `head`. Typer ends quietly.
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError as error:
            message = f"Out of memory. {_reworded(error)}".strip()
        except ValueError as error:
            message = _reworded(error)
        say(f"Error: {message}")
        raise typer.Exit(2)

    return guarded
