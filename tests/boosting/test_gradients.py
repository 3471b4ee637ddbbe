"""The losses agree with their definitions, and each back end's with NumPy's to the bit."""

import numpy as np
import pytest
from scipy.special import logsumexp

from gputree.backends import devices
from gputree.backends.arrays import namespace, to_host
from gputree.backends.numpy.arithmetic import exp, log
from gputree.backends.protocol import Device
from gputree.backends.records import Targets
from gputree.backends.records import boosting as records
from gputree.backends.records.boosting import Gradients, Loss, ScoredRows

N_ROWS = 700
PARAMETER = 0.3
#: Each loss of the targets and the scores [n_scores, n_rows].
DEFINITIONS = {
    "SQUARED": lambda y, f: (y - f[0]) ** 2 / 2,
    "ABSOLUTE": lambda y, f: abs(y - f[0]),
    "PINBALL": lambda y, f: np.maximum(PARAMETER * (y - f[0]), (1 - PARAMETER) * (f[0] - y)),
    "HUBER": lambda y, f: np.where(
        abs(y - f[0]) <= PARAMETER, (y - f[0]) ** 2 / 2, PARAMETER * (abs(y - f[0]) - PARAMETER / 2)
    ),
    "BINOMIAL": lambda y, f: np.logaddexp(0, f[0]) - y * f[0],
    "MULTINOMIAL": lambda y, f: logsumexp(f, axis=0) - f[y.astype(int), np.arange(len(y))],
    "EXPONENTIAL": lambda y, f: y * np.exp(-f[0]) + (1 - y) * np.exp(f[0]),
    "POISSON_DEVIANCE": lambda y, f: np.exp(f[0]) - y * f[0],
    "GAMMA_DEVIANCE": lambda y, f: f[0] + y * np.exp(-f[0]),
}


def random_rows(name, spread):
    random = np.random.default_rng(0)
    n_classes = {"BINOMIAL": 2, "EXPONENTIAL": 2, "MULTINOMIAL": 3}.get(name)
    targets = (
        random.integers(n_classes, size=N_ROWS) if n_classes else random.lognormal(size=N_ROWS)
    )
    n_scores = 3 if name == "MULTINOMIAL" else 1
    scores = random.normal(size=(n_scores, N_ROWS)) * spread
    normalisers = np.zeros(N_ROWS if n_scores > 1 else 0)
    return ScoredRows(targets.astype(float), random.random(N_ROWS), scores, normalisers)


def run_stages(device, name, scored, rows, newton, scale=2.0**40):
    """Return the entries' values and weights, their range, and the sum of their losses."""
    loss = Loss(getattr(records, name), PARAMETER)
    with devices.activate(Device(device), fitting=True) as backend:
        stages = backend.boosting
        scored = ScoredRows._make(stages.place(array.copy()) for array in scored)
        rows = stages.place(rows.astype(np.int32))
        if len(scored.scores) > 1:
            stages.normalise(scored)
        entries = Targets(rows, namespace(rows).empty(len(rows)), namespace(rows).empty(len(rows)))
        wanted = Gradients(loss, len(scored.scores) - 1, newton)
        entry_range = stages.fill_gradients(scored, wanted, entries)
        loss_sum = stages.sum_losses(scored, loss, rows, scale)
        return to_host(entries.values), to_host(entries.weights), entry_range, loss_sum


def test_exp_and_log_are_within_a_few_last_digits():
    x = np.random.default_rng(0).uniform(-300, 300, 100_000)
    x[::2] /= 300
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=5e-16)
    np.testing.assert_allclose(log(np.exp(x)), np.log(np.exp(x)), rtol=1e-15, atol=3e-16)
    assert exp(np.array([0.0, -1e300, 1e300])).tolist() == [1.0, *exp(np.array([-300.0, 300.0]))]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_gradients_and_hessians_are_the_derivatives_of_the_loss(name):
    scored = random_rows(name, spread=1)
    rows = np.arange(N_ROWS)

    def loss(step):
        scores = scored.scores.copy()
        scores[-1] += step
        return DEFINITIONS[name](scored.targets, scores)

    descents, weights, _, loss_sum = run_stages("numpy", name, scored, rows, newton=False)
    np.testing.assert_allclose(descents, (loss(-1e-6) - loss(1e-6)) / 2e-6, atol=1e-6)
    assert (weights == scored.weights).all()
    assert loss_sum.total / 2.0**40 == pytest.approx(loss(0) @ scored.weights, rel=1e-11)

    steps, weights, entry_range, _ = run_stages("numpy", name, scored, rows, newton=True)
    hessians = (loss(1e-4) - 2 * loss(0) + loss(-1e-4)) / 1e-8
    if getattr(records, name) <= records.HUBER:
        hessians = 1.0
    np.testing.assert_allclose(weights, hessians * scored.weights, atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(steps * weights, descents * scored.weights, rtol=1e-12)
    assert entry_range == (steps.min(), steps.max(), weights.max())


@pytest.mark.every_backend
@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("device", ["numba", "cuda"])
def test_back_ends_agree_even_on_wild_scores(device, name):
    rows = np.random.default_rng(1).permutation(N_ROWS)[:600]
    for spread, newton in ((1, False), (1, True), (400, True)):
        scored = random_rows(name, spread)
        scale = 2.0**40 if spread == 1 else 2.0**-400
        expected = run_stages("numpy", name, scored, rows, newton, scale)
        assert np.isfinite(expected[0]).all() and (expected[1] > 0).all()
        for got, wanted in zip(
            run_stages(device, name, scored, rows, newton, scale), expected, strict=True
        ):
            np.testing.assert_array_equal(got, wanted)
