"""The charts of importances, of the pruning path and of the learning curve."""

import numpy as np
import pytest

from gputree import DecisionTreeClassifier
from gputree.export.charts import learning_curve_chart
from gputree.table.printing import quoted
from tests import real
from tests.export.example_models import weather_model

pytestmark = [pytest.mark.usefixtures("headless"), pytest.mark.filterwarnings("error:Glyph")]


def test_importances_are_sorted_and_the_rest_share_a_bar():
    X, y = real.load("iris")
    model = DecisionTreeClassifier(device="numpy").fit(X, y)
    names = ["$a^$", "b\n", "", "d"]
    order = np.argsort(-model.feature_importances_)
    ax = model.plot_importances(max_columns=2, feature_names=names)
    ax.figure.canvas.draw()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == [quoted(names[order[0]]), quoted(names[order[1]]), "… 2 more columns"]
    first, second, *rest = model.feature_importances_[order]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([first, second, sum(rest)])
    # Drawing raises if any of the names is taken for TeX, or lacks a glyph.
    model.plot_importances(feature_names=names).figure.canvas.draw()


@pytest.mark.parametrize("table_name", ["iris", pytest.param("vehicle", marks=pytest.mark.slow)])
def test_the_pruning_curve_is_the_table_with_the_chosen_size_marked(table_name):
    X, y = real.load(table_name)
    cross_validated = DecisionTreeClassifier(device="numpy", pruning="cost_complexity").fit(X, y)
    pruned_to_size = cross_validated.prune(max_leaves=4)
    for model, column in ((cross_validated, "score"), (pruned_to_size, "train_cost")):
        ax = model.plot_pruning()
        ax.figure.canvas.draw()
        curve, size_marker = ax.lines
        table = model.pruning_table_
        assert np.array_equal(curve.get_data(), [table.leaves, table[column]])
        assert size_marker.get_xdata()[0] == model.get_n_leaves()


def test_without_a_pruning_table_the_error_says_how_to_get_one():
    with pytest.raises(ValueError, match="pruning='cost_complexity'"):
        weather_model().plot_pruning()


@pytest.mark.parametrize("first_round", [0, 1])
def test_the_learning_curve_marks_the_first_best_validation_round(first_round):
    train = np.array([0.9, 0.5, 0.3, 0.2, 0.1])
    validation = np.array([np.nan, 0.6, 0.4, 0.4, 0.5])
    ax = learning_curve_chart(train, validation, None, ylabel="$a^$", first_round=first_round)
    ax.figure.canvas.draw()
    train_line, validation_line, best = ax.lines
    rounds = first_round + np.arange(5)
    np.testing.assert_equal(train_line.get_data(), (rounds, train))
    np.testing.assert_equal(validation_line.get_data(), (rounds, validation))
    assert best.get_xdata()[0] == first_round + 2
    assert best.get_label() == f"Best: 0.4 at round {first_round + 2}"


def test_a_learning_curve_without_validation_rows_has_one_line():
    ax = learning_curve_chart(np.array([0.9]), np.empty(0), None, ylabel="Loss", first_round=1)
    assert [line.get_label() for line in ax.lines] == ["Training rows"]
