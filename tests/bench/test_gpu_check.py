"""`python bench/gpu_check.py`, run as a user would, on the emulated card."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from bench.gpu import parity
from bench.gpu.sections import SECTIONS, TIME_LIMIT
from bench.gpu.settings import EMULATED_SIZES, Settings, Size
from bench.gpu.steps import Section
from bench.gpu_check import check
from gputree import DecisionTreeClassifier
from tests.conftest import needs_linux

ROOT = Path(__file__).parents[2]

pytestmark = needs_linux


def run_check(folder, *arguments, environment=None):
    """Return the finished process and its report."""
    command = [sys.executable, ROOT / "bench" / "gpu_check.py", *arguments]
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return process, (folder / "gpu-report.md").read_text(encoding="utf-8")


def test_small_parity_is_first_and_the_shares_add_up_to_the_time_limit():
    assert SECTIONS[0].name == "small"
    assert SECTIONS[0].is_parity
    assert sum(section.time_share for section in SECTIONS) == TIME_LIMIT


@pytest.mark.slow
def test_the_rehearsal_passes_and_reports_no_time(tmp_path):
    process, report = run_check(tmp_path, "--emulate")
    assert process.returncode == 0, report + process.stderr
    for section in SECTIONS:
        assert f"## {section.title}\n" in report
    assert re.search(r"\n\d{3} passed, 0 failed, 5 skipped\n", report)
    assert "**Passed.** It ran under emulation" in report

    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "kernels").rglob("*.cu")]
    n_kernels = "".join(sources).count("__global__")
    assert f"- kernels reached: all {n_kernels}\n" in report
    assert re.search(r"- memcheck: all \d+ cases passed.*without compute-sanitizer", report)
    if find_spec("jax") is None:
        assert "## JAX's arrays\n\n- this section: skipped, not installed" in report

    assert "sum_all_columns not measured" in report
    assert not re.search(r"\d m?s\b|\bmet\b|\bmissed\b", report + process.stdout)


@pytest.mark.slow
def test_chosen_sections_run_alone_and_the_report_says_what_was_left_out(tmp_path):
    process, report = run_check(tmp_path, "--emulate", "--sections", "racecheck")
    assert process.returncode == 0, report + process.stderr
    assert "Parity" not in report
    assert "This was not the whole check: it left out small, large," in report


@pytest.mark.slow
def test_without_a_card_the_check_exits_with_2(tmp_path):
    no_card = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    process, report = run_check(tmp_path, environment=no_card)
    assert process.returncode == 2
    assert "FAILED: no card to check" in report


def first_case_on_a_card_that_stops_growing(settings):
    """Run in the section's process: every fit on the card gives a tree of depth 1."""
    fit = DecisionTreeClassifier.fit

    def faulty_fit(model, *data):
        if model.device == "cuda":
            model.max_depth = 1
        return fit(model, *data)

    DecisionTreeClassifier.fit = faulty_fit
    return parity.large_steps(settings)[:1]


def check_sections(sections, folder):
    """Return the exit status and the report."""
    sizes = EMULATED_SIZES._replace(large_parity=Size(60, 8, 2))
    output = folder / "report.md"
    status = check(sections, Settings(True, sizes, folder), time_limit=600, output=output)
    return status, output.read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_wrong_tree_makes_the_check_exit_with_1(tmp_path):
    section = Section("large", "Parity", 1, first_case_on_a_card_that_stops_growing, is_parity=True)
    status, report = check_sections([section], tmp_path)
    assert status == 1
    assert "two classes: FAILED: other trees and leaves and predictions than the CPU's" in report
    assert "**FAILED.**" in report


@pytest.mark.slow
def test_parity_that_has_no_time_makes_the_check_exit_with_1(tmp_path):
    no_time = SECTIONS[0]._replace(time_share=0, warm_ups=None)
    status, report = check_sections([no_time, SECTIONS[-1]], tmp_path)
    assert status == 1
    assert "parity is incomplete: FAILED: its process hung or ran out of time" in report
