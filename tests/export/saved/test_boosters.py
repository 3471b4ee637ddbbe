"""A booster's file keeps all of it, and is refused if its parts do not belong together."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from gputree import RandomForestRegressor
from gputree.export.saved import document
from gputree.export.sql.expression import sql
from tests.export.boosters import LINKS, assemble_booster
from tests.export.saved.test_damaged_files import array_note, at, changed, places


@pytest.fixture
def path(tmp_path):
    return tmp_path / "late.json"


def record_of(fitted, path):
    document.write(path, document.Saved("Any", {}, fitted))
    return json.loads(path.read_bytes())


def read(record, path):
    path.write_text(json.dumps(record))
    with document.errors_naming(path):
        return document.read(path).fitted


@pytest.mark.parametrize("link", LINKS)
def test_the_file_keeps_every_tree_the_link_and_the_curves(link, path):
    fitted = assemble_booster(link).fitted
    loaded = read(record_of(fitted, path), path)
    assert [tree.tobytes() for tree in loaded.trees] == [tree.tobytes() for tree in fitted.trees]
    np.testing.assert_equal(loaded.boosting, fitted.boosting)
    np.testing.assert_equal(loaded.classes, fitted.classes)


def test_only_a_booster_needs_version_2(path):
    forest = RandomForestRegressor(2, device="numpy").fit([[0], [1]], [0, 1])
    assert record_of(forest._fitted(), path)["version"] == 1
    assert record_of(assemble_booster("log").fitted, path)["version"] == 2


def test_small_trees_take_under_100_bytes_a_node(path):
    fitted = assemble_booster("logit", 30, max_depth=7).fitted
    record_of(fitted, path)
    assert path.stat().st_size < 100 * sum(tree.node_count for tree in fitted.trees)


BASELINE = "notes", "boosting_baseline"
LINK = "notes", "boosting_link"


@pytest.mark.parametrize(
    ("link", "place", "value", "message"),
    [
        ("logit", ["version"], 1, "version 1 of the format has no boosters"),
        ("logit", LINK, "probit", "'probit' is not a link for 2 classes"),
        ("logit", LINK, "identity", "'identity' is not a link for 2 classes"),
        ("logit", LINK, array_note("O", ["logit"]), "'boosting_link' has the wrong type"),
        ("softmax", LINK, "logit", "'logit' is not a link for 4 classes"),
        ("log", LINK, "softmax", "'softmax' is not a link for regression"),
        ("logit", ["classes"], None, "'logit' is not a link for regression"),
        ("logit", ["classes"], [array_note("i8", [0, 1])["array"]] * 2, "only one output"),
        ("logit", BASELINE, 0.5, "a number for each raw score"),
        ("softmax", BASELINE, array_note("f8", [0.5]), "a number for each raw score"),
        ("log", BASELINE, array_note("f8", [{"float": "nan"}]), "may not be a finite number"),
        ("log", ["notes", "boosting_train_curve"], "a", "'boosting_train_curve' is not a list"),
        ("log", ["notes", "boosting_offset"], 1, "'boosting_offset' is unknown"),
        ("log", ["notes"], {}, "'boosting_baseline' is missing"),
        ("softmax", ["rounds"], 3, "8 trees, and not 4 for each of 3 rounds"),
        ("log", ["rounds"], "2", "'rounds' has the wrong type"),
        ("log", at("value", 1), {"float": "inf"}, "not a finite number"),
        ("log", ["trees", 0, "value", "shape"], [1, 3, 1], "'value' has the wrong shape"),
    ],
)
def test_faults_are_found_on_loading(link, place, value, message, path):
    record = record_of(assemble_booster(link, 2, max_depth=1).fitted, path)
    with pytest.raises(ValueError, match=rf"late\.json cannot be loaded: .*{message}"):
        read(changed(record, place, value), path)


@pytest.mark.parametrize("link", ["identity", "softmax"])
def test_a_lost_tree_is_noticed(link, path):
    record = record_of(assemble_booster(link).fitted, path)
    del record["trees"][2]
    with pytest.raises(ValueError, match="for each of 5 rounds"):
        read(record, path)


def test_a_booster_whose_scores_could_overflow_is_not_saved(path):
    fitted = assemble_booster("identity").fitted
    tree = fitted.trees[0]
    huge = replace(tree, value=np.full_like(tree.value, 1e308))
    with pytest.raises(ValueError, match="cannot be saved: a raw score may not be a finite"):
        record_of(replace(fitted, trees=[huge, huge]), path)


def test_any_changed_field_is_refused_or_leaves_a_booster_that_exports(path):
    record = record_of(assemble_booster("softmax", 1, max_depth=1).fitted, path)
    spots = [place for place in places(record) if place[0] in ("notes", "rounds", "classes")]
    others = None, True, -1, 0, 2, 2**63, 0.5, "", "i8", "logit", [], [1], {}
    choose = random.Random(0).choice
    n_refused = 0
    for _ in range(100):
        try:
            fitted = read(changed(record, choose(spots), choose(others)), path)
        except ValueError:
            n_refused += 1
        else:
            assert sql(fitted, "sqlite", None, None).startswith("CASE")
    assert 50 < n_refused < 100
