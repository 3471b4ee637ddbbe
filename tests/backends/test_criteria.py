"""What every criterion must keep to. A new file in `numpy/criteria` is tested here unasked."""

import re
from pathlib import Path

import numpy as np
import pytest

import gputree
from gputree.backends import cuda_sources
from gputree.backends.criterion import Objective
from gputree.backends.numpy.criteria.classes import ClassCriterion
from gputree.backends.numpy.score import score_ceilings, score_cuts
from gputree.backends.records import FULL_SCORE, NO_CUT
from tests.backends.scenes import SMOOTH, all_criteria, scene_on

PACKAGE = Path(gputree.__file__).parent
CRITERIA = all_criteria()
OBJECTIVES = [
    pytest.param(
        Objective(criterion, n_classes, weighted, 1), id=f"{criterion.name}-{n_classes}-{weighted}"
    )
    for criterion in CRITERIA
    for n_classes in ((2, 4) if isinstance(criterion, ClassCriterion) else (0,))
    for weighted in (False, True)
]


def prefixes(scene):
    """Return the first node's first 1, 2, ... entries as nodes, with its quantisation."""
    nodes = scene.nodes[:1].repeat(scene.nodes["size"][0])
    nodes["size"] = np.arange(1, len(nodes) + 1)
    return nodes


@pytest.mark.parametrize("criterion", CRITERIA, ids=lambda criterion: criterion.name)
def test_a_criterion_has_one_file_in_each_back_end(criterion):
    assert (PACKAGE / "backends/numpy/criteria" / f"{criterion.name}.py").is_file()
    assert (PACKAGE / "backends/numba/criteria" / f"{criterion.name}.py").is_file()
    assert (cuda_sources.FOLDER / "criteria" / f"{criterion.name}.cuh").is_file()


def test_no_stage_imports_a_criterion():
    names = "|".join(criterion.name for criterion in CRITERIA)
    naming = re.compile(rf"criteria[./]({names})\b|criteria import .*\b({names})\b")
    sources = [*PACKAGE.glob("backends/**/*.py"), *cuda_sources.FOLDER.glob("*.cu*")]
    sources += [*PACKAGE.glob("grow/*.py"), *PACKAGE.glob("shards/*.py")]
    stages = [path for path in sources if path.parent.name != "criteria"]
    assert len(stages) > 50
    assert not [path.name for path in stages if naming.search(path.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_score_is_the_share_of_the_impurity_that_a_cut_removes(objective):
    with scene_on("numpy", objective, sizes=(200,)) as scene:
        scene.nodes["min_weight"] = 1
        lefts = prefixes(scene)[:-1]
        rights = lefts.copy()
        rights["start"] = lefts["size"]
        rights["size"] = 200 - lefts["size"]
        left_sums = scene.stages.summarise(lefts)
        right_sums = scene.stages.summarise(rights)
        node_sums = scene.stages.summarise(scene.nodes)
        batch = scene.batch(SMOOTH)
        scores = score_cuts(objective, batch, np.zeros(199, int), None, left_sums.totals.T)

    def loss(sums):
        impurity = objective.criterion.impurity(objective, scene.nodes, sums)
        return impurity.mean * objective.weight(sums.totals.T)

    removed = 1 - (loss(left_sums) + loss(right_sums)) / loss(node_sums)
    is_allowed = scores != NO_CUT
    assert is_allowed[5:-5].all()  # Poisson deviance forbids a side that is all 0.
    np.testing.assert_allclose(scores[is_allowed] / FULL_SCORE, removed[is_allowed], atol=1e-9)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("bin_size", [2, 10, 50])
def test_a_ceiling_is_not_below_any_cut_inside_its_bin(objective, bin_size):
    """Entries come in random order, and then with each bin sorted by target, the worst case."""
    for sort_bins in (False, True):
        with scene_on("numpy", objective, sizes=(200,)) as scene:
            if sort_bins:
                entries = scene.stages.read_entries(0, 200)
                order = np.lexsort((entries.values, np.arange(200) // bin_size))
                for field in entries:
                    if field is not None:
                        field[:] = field[order]
            left = scene.stages.summarise(prefixes(scene)).totals.T
            batch = scene.batch(SMOOTH)
        scores = score_cuts(objective, batch, np.zeros(200, int), None, left)
        edges = np.pad(left[:, bin_size - 1 :: bin_size], ((0, 0), (1, 0)))
        nodes = np.zeros(200 // bin_size, int)
        ceilings = score_ceilings(objective, batch, nodes, edges[:, :-1], edges[:, 1:])
        best_inside = scores.reshape(-1, bin_size).max(axis=1)
        assert (best_inside > 0).any()
        assert ((ceilings >= best_inside) | (best_inside == NO_CUT)).all()
