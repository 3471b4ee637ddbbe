"""The kernels' source: NVIDIA's compiler takes it, and it agrees with the Python beside it."""

import re

import numpy as np
import pytest

from gputree.backends import constants, cuda_sources, keys, records
from gputree.backends.cuda import (
    encode,
    launch,
    medians,
    partition,
    scan_bins,
    scan_medians,
    scan_random,
)
from gputree.backends.cuda.subtrees import records as growth_records
from gputree.backends.cuda_sources import Variant
from gputree.backends.numpy import shap
from gputree.backends.numpy.criteria.classes import ClassCriterion
from gputree.backends.records import boosting
from tests.backends.scenes import all_criteria, has_branches
from tests.cuda_on_cpu import nvrtc

VARIANTS = [
    Variant(criterion.name, not isinstance(criterion, ClassCriterion), weighted)
    for criterion in all_criteria()
    for weighted in (False, True)
]
#: Besides, some with each option. The stages of whole subtrees serve only one output.
MONOTONIC = [
    Variant("gini", False, False, monotonic=True),
    Variant("newton", True, True, 1, True),
    Variant("poisson", True, True, 1, True),
]
SEVERAL_OUTPUTS = [Variant("entropy", False, False, 20), Variant("poisson", True, True, 3)]
MULTIWAY_CRITERIA = {criterion.name for criterion in all_criteria() if has_branches(criterion)}
RECORDS_HEADER = (cuda_sources.FOLDER / "records.cuh").read_text(encoding="utf-8")
FIELD_TYPES = {"i64": "i8", "u64": "u8", "double": "f8", "int": "i4"}


def programs_of(stage, variants):
    """Return a stage's distinct programs."""
    if stage == "scan_branches":
        variants = [variant for variant in variants if variant.criterion in MULTIWAY_CRITERIA]
    if stage in ("medians", "scan_medians"):
        variants = [
            variant._replace(criterion="squared_error", regression=True) for variant in variants
        ]
    return {cuda_sources.program(stage, variant) for variant in variants}


def assert_compiles_without_spills(stage, program, arch):
    kernels = nvrtc.resources(program.code, arch, program.options)
    assert kernels.keys() == cuda_sources.kernels(stage).keys()
    assert len(kernels) == program.code.count("__global__")
    assert not any(used["spills"] for used in kernels.values()), (program.options, kernels)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("stage", cuda_sources.stages())
def test_every_kernel_compiles_without_spills_for_every_criterion(stage, arch):
    for program in programs_of(stage, VARIANTS):
        assert_compiles_without_spills(stage, program, arch)


@pytest.mark.slow
@pytest.mark.parametrize("stage", cuda_sources.stages())
def test_every_kernel_compiles_without_spills_with_each_option(stage):
    serves_outputs = stage not in ("describe", "fan_out", "scan_branches")
    for program in programs_of(stage, MONOTONIC + SEVERAL_OUTPUTS * serves_outputs):
        assert_compiles_without_spills(stage, program, "sm_90")


@pytest.mark.parametrize("stage", cuda_sources.stages())
def test_every_kernel_compiles_without_spills_for_one_criterion(stage):
    (program,) = programs_of(stage, [Variant("gini", regression=False, weighted=False)])
    assert_compiles_without_spills(stage, program, "sm_90")


@pytest.mark.parametrize(
    ("stage", "n_programs"), [("gather", 1), ("histogram", 2), ("scan_bins", 4)]
)
def test_a_stage_is_compiled_again_only_for_what_it_reads(stage, n_programs):
    variants = [variant for variant in VARIANTS if variant.criterion in ("gini", "entropy")]
    assert len(programs_of(stage, variants)) == n_programs


def test_a_criterion_without_a_header_is_named():
    with pytest.raises(NotImplementedError, match=r"'hinge' cannot run on CUDA.*hinge\.cuh"):
        cuda_sources.program("scan_bins", Variant("hinge", regression=False, weighted=False))


def dtype_of_struct(code, name):
    body = re.search(rf"struct {name} {{(.*?)}};", code, re.DOTALL)[1]
    fields = re.findall(r"^ +(\w+) (\w+);", body, re.MULTILINE)
    return np.dtype([(field, FIELD_TYPES[c_type]) for c_type, field in fields])


def struct_name(record_name):
    return record_name.title().replace("_", "")


@pytest.mark.parametrize(
    "name", [name for name in records.__all__ if isinstance(getattr(records, name), np.dtype)]
)
def test_each_record_has_a_struct_with_the_same_fields(name):
    assert dtype_of_struct(RECORDS_HEADER, struct_name(name)) == getattr(records, name)


@pytest.mark.parametrize(
    ("file", "name", "dtype"),
    [
        ("scan_random.cu", "Trial", scan_random.TRIAL),
        ("median_loss.cuh", "RankedEntry", medians.RANKED_ENTRY),
        ("scan_medians.cu", "Side", scan_medians.SIDE),
    ],
)
def test_a_stages_own_record_has_the_same_fields(file, name, dtype):
    code = (cuda_sources.FOLDER / file).read_text(encoding="utf-8")
    assert dtype_of_struct(code, name) == dtype


@pytest.mark.parametrize("name", ["GROWN", "ROUND"])
def test_the_records_of_growth_have_the_same_fields(name):
    code = (cuda_sources.FOLDER / "growth.cuh").read_text(encoding="utf-8")
    assert dtype_of_struct(code, struct_name(name)) == getattr(growth_records, name)


def constants_of(file):
    """Return a file's constants that are plain numbers."""
    code = (cuda_sources.FOLDER / file).read_text(encoding="utf-8")
    numbers = re.findall(r"^constexpr \w+ (\w+) = (-?\d[\w.-]*);", code, re.MULTILINE)
    return {name: float.fromhex(text) if "p" in text else int(text, 0) for name, text in numbers}


def test_the_records_constants_have_the_same_values():
    in_python = vars(records.table) | vars(records)
    in_cuda = constants_of("records.cuh")
    assert len(in_cuda) == RECORDS_HEADER.count("constexpr") - 1  # MIN_KEY is an expression.
    assert in_cuda == {name: in_python[name] for name in in_cuda}


def test_the_constants_of_growth_have_the_same_values():
    in_cuda = constants_of("constants.cuh")
    assert len(in_cuda) == (cuda_sources.FOLDER / "constants.cuh").read_text().count("constexpr")
    assert in_cuda == {name: getattr(constants, name) for name in in_cuda}


def test_the_losses_have_the_same_numbers():
    in_cuda = constants_of("losses.cuh")
    assert len(in_cuda) == (cuda_sources.FOLDER / "losses.cuh").read_text().count("constexpr")
    assert in_cuda == {name: getattr(boosting, name) for name in in_cuda}


def test_the_driver_has_the_kernels_constants():
    codes = constants_of("codes.cuh")
    assert codes["CODES_PER_LOAD"] == encode.CODES_PER_LOAD
    assert codes["MARKS_PER_WORD"] * scan_bins.MARK_WORDS == records.MAX_BINS + 1
    assert constants_of("partition.cu")["ENTRIES_PER_THREAD"] == partition.ENTRIES_PER_THREAD
    assert constants_of("shap.cu") == {
        name: getattr(shap, name) for name in ("TAKEN", "MISSED", "SETTLED")
    }


def test_kinds_of_column_have_the_same_numbers():
    code = (cuda_sources.FOLDER / "keys.cuh").read_text(encoding="utf-8")
    kinds = re.search(r"enum Kind { (.*) };", code)[1].split(", ")
    assert [getattr(keys, kind) for kind in kinds] == list(range(len(keys.DTYPES)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"n_row": 1}, "has no parameter 'n_row'"), ({"n_rows": 1}, "needs the argument 'table'")],
)
def test_a_launch_with_a_misspelt_or_missing_argument_is_refused(arguments, message):
    with pytest.raises(TypeError, match=f"The kernel sample_keys {message}"):
        launch.launch("encode", "sample_keys", launch.Grid((1,), 32), **arguments)
