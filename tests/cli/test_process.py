"""The command as a process of its own: what it imports, its locale, and Ctrl-C."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.cli.commands import MAIN, start_python, write_csv

pytestmark = pytest.mark.slow

#: Runs each of its arguments as a command line, as if only the required packages were installed.
WITHOUT_OPTIONAL_PACKAGES = """
import sys

class Hider:
    def find_spec(self, name, *_):
        if name in ("pandas", "polars", "pytz"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Hider())
from gputree.cli import app

assert "duckdb" not in sys.modules
for line in sys.argv[1:]:
    app(line.split(), standalone_mode=False)
"""


def test_it_needs_neither_pandas_nor_a_utf8_locale():
    times = ["2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z"]
    write_csv(t=times, d=["2024-01-01"] * 2, k=["p", ""], y="是否")
    lines = ["fit t.csv --target y -o m.json", "rank t.csv --target y", "predict m.json t.csv"]
    process = start_python(WITHOUT_OPTIONAL_PACKAGES, *lines, PYTHONIOENCODING="ascii")
    stdout, stderr = process.communicate()
    assert stdout.decode().split()[-3:] == ["prediction", "是", "否"], stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_while_reading_ends_at_once_and_leaves_nothing():
    Path("t.csv").write_text("x,y\n" + "1.5,a\n2.5,b\n" * 1_000_000)
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    # A shell starts a background job with SIGINT ignored, which the process would inherit.
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler); {MAIN}"
    arguments = ["fit", "t.csv", "--target", "y", "-o", "m.json"]
    process = start_python(program, *arguments, TMPDIR=str(scratch))
    while process.poll() is None and not list(scratch.glob("*/rows.csv")):
        time.sleep(0.01)

    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=3)  # A second, and slack for a busy machine.

    assert process.returncode == 130
    assert stderr == b""
    assert sorted(os.listdir()) == ["scratch", "t.csv"]
    assert os.listdir(scratch) == []
