"""The boosters give scikit-learn's models, and behave as its own do."""

from inspect import signature

import numpy as np
import pytest
import sklearn.ensemble
from sklearn.metrics import mean_pinball_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import gputree
from tests.boosting.cases import KINDS, targets_for

#: With these, gains tie so often that scikit-learn's own seeds disagree.
TIED_LOSSES = "absolute_error", "quantile"


def table(loss, n_classes, n_rows, few_values):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 4)).astype(np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + random.normal(size=n_rows)
    if few_values:
        X = np.round(X * 4)
        X[random.random(n_rows) < 0.1, 1] = np.nan
    return X, targets_for(loss, n_classes, signal, random), random.uniform(0.1, 3, n_rows)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind[1] not in TIED_LOSSES], ids=str)
@pytest.mark.parametrize(("device", "n_rounds"), [("numpy", 4), ("numba", 50)])
def test_the_training_rows_get_scikit_learns_predictions(kind, device, n_rounds):
    name, loss, n_classes = kind
    is_hist = name.startswith("Hist")
    X, y, weights = table(loss, n_classes, 600, few_values=is_hist)
    parameters = {"loss": loss, "max_iter" if is_hist else "n_estimators": n_rounds}
    if is_hist:
        parameters |= {"l2_regularization": n_classes, "max_leaf_nodes": 8}
    ours = getattr(gputree, name)(**parameters, device=device).fit(X, y, weights)
    theirs = getattr(sklearn.ensemble, name)(**parameters, random_state=0).fit(X, y, weights)
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-6)
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-9)


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "HistGradientBoostingRegressor"])
@pytest.mark.parametrize("loss", TIED_LOSSES)
@pytest.mark.parametrize("device", ["numba"])
def test_where_gains_tie_the_held_out_loss_is_scikit_learns(device, name, loss):
    X, y, _ = table(loss, 0, 5000, few_values=False)
    share = 0.8 if loss == "quantile" else 0.5
    parameters = {"loss": loss, "quantile" if name.startswith("Hist") else "alpha": share}
    ours = getattr(gputree, name)(**parameters, device=device)
    theirs = getattr(sklearn.ensemble, name)(**parameters, random_state=0)
    our_loss, their_loss = (
        mean_pinball_loss(y[2000:], model.fit(X[:2000], y[:2000]).predict(X[2000:]), alpha=share)
        for model in (ours, theirs)
    )
    assert our_loss == pytest.approx(their_loss, rel=0.025)


@pytest.mark.parametrize("scoring", ["loss", "neg_mean_absolute_error", None])
def test_early_stopping_on_given_rows_is_scikit_learns(scoring):
    X, y, weights = table("squared_error", 0, 500, few_values=True)
    parameters = {"early_stopping": True, "n_iter_no_change": 2, "tol": 1e-3, "scoring": scoring}
    parameters |= {"learning_rate": 0.8, "max_depth": 3}
    validation = {"X_val": X[400:], "y_val": y[400:], "sample_weight_val": weights[400:]}
    ours = gputree.HistGradientBoostingRegressor(**parameters).fit(X[:400], y[:400], **validation)
    theirs = sklearn.ensemble.HistGradientBoostingRegressor(**parameters)
    if "X_val" not in signature(theirs.fit).parameters:
        pytest.skip("This scikit-learn takes no validation rows.")
    theirs.fit(X[:400], y[:400], **validation)
    assert 2 < ours.n_iter_ == theirs.n_iter_ < 30
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_, atol=1e-6)
    np.testing.assert_allclose(ours.validation_score_, theirs.validation_score_, atol=1e-6)


@pytest.mark.parametrize("name", sorted({name for name, _, _ in KINDS}))
def test_the_parameters_and_defaults_are_scikit_learns(name):
    ours = getattr(gputree, name)().get_params()
    theirs = getattr(sklearn.ensemble, name)().get_params()
    theirs.pop("criterion", None)  # Its default has changed between releases.
    assert {parameter: ours[parameter] for parameter in theirs} == theirs


def expected_failures(estimator):
    """scikit-learn's own boosters fail these too."""
    reason = "Limits count rows, and quantiles are interpolated only without weights."
    if not type(estimator).__name__.startswith("Hist"):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.slow
@parametrize_with_checks(
    [
        gputree.GradientBoostingClassifier(n_estimators=5, learning_rate=0.5, device="numpy"),
        gputree.GradientBoostingRegressor(n_estimators=5, learning_rate=0.5, device="numpy"),
        gputree.HistGradientBoostingClassifier(
            max_iter=5, learning_rate=0.5, min_samples_leaf=5, device="numpy"
        ),
        gputree.HistGradientBoostingRegressor(
            max_iter=5, learning_rate=0.5, min_samples_leaf=5, device="numpy"
        ),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)
