"""Runs the command, in this process or in another, and writes the files that it reads."""

import csv
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

import gputree
from gputree.cli import app

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
WEATHER = DATA / "weather.csv"
#: Flags for one fit, to all rows, that keeps every split.
UNPRUNED = ("--prune", "none", "--holdout", "0")
#: A program that is the command.
MAIN = "from gputree.cli import app; app()"


class Fit(NamedTuple):
    model: object
    stdout: str
    stderr: str

    def scores(self, metric):
        """Return the model's score and the constant guess's, from the report."""
        line = re.search(rf"{metric} +(\S+?)%? +(\S+?)%?\n", self.stdout)
        return [float(number) for number in line.groups()]


class Prediction(NamedTuple):
    columns: dict
    stderr: str


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments):
    """Run a command that must succeed."""
    result = invoke(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def error_of(*arguments):
    """Run a command that must end with one message and no output, and return the message."""
    result = invoke(*arguments)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert re.fullmatch(r"Error: .*\n", result.stderr)
    return result.stderr


def fit(file, *flags, target="y"):
    """Fit a model, and leave it in m.json."""
    result = run("fit", file, "--target", target, "-o", "m.json", *flags)
    return Fit(gputree.load("m.json"), result.stdout, result.stderr)


def predict(file, *flags):
    """Predict with the model in m.json. Each column of the output becomes a list of texts."""
    result = run("predict", "m.json", file, *flags)
    header, *rows = csv.reader(io.StringIO(result.stdout))
    columns = [list(column) for column in zip(*rows, strict=True)]
    return Prediction(dict(zip(header, columns, strict=True)), result.stderr)


def table_after(report, heading):
    """Return the cells of the report's table whose header starts so, by each line's first."""
    lines = re.search(rf"^{re.escape(heading)}.*\n((?:.+\n)+)", report, re.MULTILINE)[1]
    rows = [re.split(r" {2,}", line.strip()) for line in lines.splitlines()]
    return {name: cells for name, *cells in rows if cells}


def numbers(cells):
    """Read cells such as "1,000" and "12.5%", and "-" as NaN."""
    texts = ["nan" if cell == "-" else cell for cell in cells]
    return [float(text.replace(",", "").replace("%", "e-2")) for text in texts]


def write_csv(name="t.csv", /, **columns):
    """Write columns without any quoting, and return the file's name."""
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    lines = [",".join(map(str, row)) + "\n" for row in rows]
    Path(name).write_text("".join(lines), "utf-8")
    return name


def start_python(program, *arguments, **environment):
    """Start a Python program that imports this checkout, with pipes for what it prints."""
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
