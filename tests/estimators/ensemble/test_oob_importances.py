"""`oob_importances_` is the fall in out-of-bag score when a column is shuffled."""

import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import mean_absolute_error, r2_score

import gputree
from gputree import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from gputree.estimators.fit.out_of_bag import shuffled_rows
from tests.problems import random_frame
from tests.real import load
from tests.seeds import seeds

OPTIONS = {"oob_importances": True, "max_depth": 6, "random_state": 0, "device": "numpy"}


def by_shuffling(model, X, y, rows, metric):
    """Shuffle each column of the frame, and let each member predict the rows it did not draw."""

    def score(frame):
        votes = 0
        n_votes = 0
        for member, drawn in zip(model, model.estimators_samples_, strict=True):
            answers = getattr(member, "predict_proba", member.predict)(frame).reshape(len(X), -1)
            is_out = ~np.isin(np.arange(len(X)), drawn)
            votes = votes + answers * is_out[:, None]
            n_votes = n_votes + is_out
        scored = rows[n_votes[rows] > 0]
        return metric(y[scored], votes[scored] / n_votes[scored, None])

    donors = shuffled_rows(rows, len(X), model._fitted())
    assert sorted(donors[rows]) == rows.tolist() != donors[rows].tolist()
    return [score(X) - score(X.assign(**{name: X[name].array[donors]})) for name in X]


@pytest.mark.parametrize("seed", seeds(range(8), quick=[1, 2]))
@pytest.mark.parametrize("n_classes", [0, 3])
def test_importances_are_those_of_really_shuffling(n_classes, seed):
    X, y, weights = random_frame(seed, 150, n_classes)
    rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
    model = (RandomForestClassifier if n_classes else RandomForestRegressor)(4, **OPTIONS)
    model.fit(X, y, weights)

    def accuracy(actual, shares):
        return np.mean(shares.round(10).argmax(axis=1) == actual)

    expected = by_shuffling(model, X, y, rows, accuracy if n_classes else r2_score)
    np.testing.assert_allclose(model.oob_importances_, expected, atol=1e-12)
    assert not hasattr(model, "oob_score_")


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_function_as_oob_score_is_the_score_that_falls():
    def metric(actual, predicted):
        return -mean_absolute_error(actual, predicted)

    X, y, _ = random_frame(0, 100, n_classes=0)
    outputs = np.column_stack([y, y**2])
    model = RandomForestRegressor(3, oob_score=metric, **OPTIONS).fit(X, outputs)
    expected = by_shuffling(model, X, outputs, np.arange(len(X)), metric)
    np.testing.assert_allclose(model.oob_importances_, expected, atol=1e-12)


def sparse_problem():
    """Two columns decide the class, and the last is constant."""
    random = np.random.default_rng(0)
    X = random.random((200, 6)) * (random.random((200, 6)) < 0.3) * [1, 1, 1, 1, 1, 0]
    return X, (X[:, 0] > 0) + 1 * (X[:, 1] > 0)


@pytest.mark.filterwarnings("ignore:Warm-start fitting without increasing")
def test_devices_sparse_tables_and_batches_give_the_same_bytes(device, monkeypatch):
    X, y = sparse_problem()
    model = RandomForestClassifier(3, **OPTIONS)
    expected = model.fit(X, y).oob_importances_
    assert expected[:2].min() > 0.1 > np.abs(expected[2:]).max()
    assert expected[-1] == 0
    monkeypatch.setattr("gputree.estimators.fit.out_of_bag._SHUFFLED_VOTES_BYTES", 15_000)
    # A warm start keeps NumPy's trees, so that nothing else has to be compiled.
    model.set_params(device=device, warm_start=True).fit(csr_array(X), y)
    assert model.oob_importances_.tobytes() == expected.tobytes()


def test_importances_survive_a_file_and_a_pickle_and_follow_a_warm_start(tmp_path):
    X, y = sparse_problem()
    outputs = np.column_stack([y, 2 - y])
    model = ExtraTreesClassifier(2, bootstrap=True, warm_start=True, **OPTIONS).fit(X, outputs)
    model.save(tmp_path / "model.json")
    for copy in (gputree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.oob_importances_ == model.oob_importances_).all()

    at_once = ExtraTreesClassifier(4, bootstrap=True, **OPTIONS).fit(X, outputs)
    model.set_params(n_estimators=4).fit(X, outputs)
    assert (model.oob_importances_ == at_once.oob_importances_).all()
    model.set_params(n_estimators=5, oob_importances=False).fit(X, outputs)
    assert not hasattr(model, "oob_importances_")


@pytest.mark.slow
def test_adults_sampling_weight_is_among_the_first_by_impurity_and_worth_nothing():
    X, y = load("adult")
    model = RandomForestClassifier(10, **OPTIONS | {"max_depth": None}).fit(X[:8000], y[:8000])
    column = list(X).index("fnlwgt")
    assert column in np.argsort(model.feature_importances_)[-2:]
    assert model.oob_importances_[column] < 0.2 * model.oob_importances_.max()


def test_without_rows_out_of_bag_there_are_no_importances():
    assert np.isnan(RandomForestRegressor(2, **OPTIONS).fit([[1]], [1]).oob_importances_).all()
    with pytest.raises(ValueError, match="oob_importances needs bootstrap=True"):
        ExtraTreesClassifier(oob_importances=True).fit([[1], [2]], [1, 2])
    with pytest.raises(ValueError, match="oob_importances must be True or False"):
        RandomForestClassifier(oob_importances=3).fit([[1], [2]], [1, 2])
