"""`--help` and usage errors, which Typer builds from the commands' annotations."""

import pytest

from tests.cli.commands import WEATHER, invoke, run

COMMANDS = ["demo", "rank", "fit", "evaluate", "show", "predict", "doctor"]


def test_help_lists_every_command():
    words = run("--help").stdout.split()
    assert set(COMMANDS) <= set(words)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("demo", "Adult"),
        ("rank", "Reading the file"),
        ("fit", "Held-out rows"),
        ("evaluate", "side by side"),
        ("show", "For SQL"),
        ("predict", "Reading the file"),
        ("doctor", "back ends"),
    ],
)
def test_each_command_has_help(command, text):
    assert text in run(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "Missing argument"), ([WEATHER], "Missing option")]
)
def test_a_required_argument_that_is_left_out_is_a_usage_error(arguments, message):
    result = invoke("fit", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
