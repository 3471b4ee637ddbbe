"""What the command says on standard error: progress, warnings, and the one message of a failure."""

import functools
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NoReturn

import typer
from rich.console import Console
from rich.text import Text

#: The exit status for bad input, which is also Typer's for a bad flag.
_BAD_INPUT_STATUS = 2
#: The library's messages start with the parameter at fault, which the command spells as a flag.
_LEADING_PARAMETER = re.compile(
    r"^(max_(depth|leaf_nodes|leaves|features|bins)|min_\w+|memory_limit|n_jobs|device|criterion"
    r"|ccp_alpha|class_weight|monotonic_cst|learning_rate|l2_regularization|dialect)\b"
)
#: The flags that are not spelled like their parameters.
_FLAG_NAMES = {"n_estimators": "--trees", "monotonic_cst": "--monotonic"}


def print_message(message: str) -> None:
    """Print on standard error, which keeps standard output for results."""
    typer.echo(message, err=True)


def exit_with_error(message: str) -> NoReturn:
    """End the command for bad input."""
    print_message(f"Error: {message}")
    raise typer.Exit(_BAD_INPUT_STATUS) from None


def flag_name(parameter: str) -> str:
    """Return "--max-depth" for "max_depth"."""
    return _FLAG_NAMES.get(parameter, "--" + parameter.replace("_", "-"))


@contextmanager
def step(spinner_text: str | None = None) -> Iterator[None]:
    """Run one step of a command, with a spinner if there is a text and a terminal to show it.

    Its warnings are printed once each, and only on success, so that a failure stands alone.
    """
    console = Console(stderr=True)
    spinner = (
        console.status(Text(spinner_text))
        if spinner_text and console.is_terminal
        else nullcontext()
    )
    with warnings.catch_warnings(record=True) as caught, spinner:
        warnings.simplefilter("always", UserWarning)
        warnings.filterwarnings("ignore", "The least populated class")  # Our folds allow for it.
        yield
    messages = [_in_command_terms(str(warning.message)) for warning in caught]
    for message in dict.fromkeys(messages):
        print_message(f"Warning: {message}")


def reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that bad input ends in one message, and results are UTF-8 in any locale."""

    @functools.wraps(command)
    def wrapper(**arguments: object) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            command(**arguments)
        except BrokenPipeError:  # As under `head`. Typer ends quietly.
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            exit_with_error(message)
        except MemoryError as error:
            exit_with_error(f"Out of memory. {_in_command_terms(str(error))}".strip())
        except ValueError as error:
            exit_with_error(_in_command_terms(str(error)))

    return wrapper


def _in_command_terms(message: str) -> str:
    """Reword one of the library's messages for a user who has flags, and knows of no X."""
    message = re.sub(r"(column .*?) of X\b", r"\1", message)
    message = re.sub(r"(?<= must be )None(, | or )", "", message)
    message = re.sub(r"\bsample_weight\b", "--weight", message)
    message = re.sub("^y has", "The target has", message)
    message = re.sub(
        r"^loss='(\w+)' (.*) y, but y has", r"--loss \1 \2 targets, but one is", message
    )
    if message.startswith("The fit has diverged"):
        message = re.sub(r"\b\w+_\w+\b", lambda match: flag_name(match[0]), message)
    message = re.sub("^pruning=", "--prune ", message)
    return _LEADING_PARAMETER.sub(lambda match: flag_name(match[0]), message)
