"""The card's times on a large table, each beside its target for an H100."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np

from bench.gpu.cases import on_card, timed_case
from bench.gpu.kernel_times import seconds_by_kernel
from bench.gpu.parity import require_parity
from bench.gpu.settings import Settings
from bench.gpu.steps import CheckFailed, Skipped, Step
from bench.gpu.stopwatch import Stopwatch
from gputree import DecisionTreeClassifier, HistGradientBoostingClassifier, RandomForestClassifier

# The targets for an H100, at 10M rows by 28 columns.
EXACT_SECONDS = 0.025
BINNED_SECONDS = 0.012
FULLY_GROWN_SECONDS = 0.5
#: For a random forest on a tenth of the rows.
FOREST_SECONDS = 2.0
_N_TREES = 100
#: Boosting is to be ahead of XGBoost with these.
_N_ROUNDS = 100
_BOOSTED_DEPTH = 6
PREDICTED_ROWS_PER_SECOND = 1e9
SHARE_OF_XGBOOST = 0.5
#: A fit from host memory may add this many plain copies of X to the time of one from the card.
HOST_COPIES = 1.5
#: Ten times the rows may take this many times as long.
TENFOLD_SLOWDOWN = 12

#: The free memory that ten times the rows need with their codes, entries and predictions, as a
#: multiple of the timed table's size.
_TENFOLD_MEMORY = 22


def steps(settings: Settings) -> list[Step]:
    speed = _Speed(settings)
    size = settings.sizes.timed
    table = f"{size.n_rows:,} rows by {size.n_columns}"
    depth = f"depth {size.max_depth}"
    return [
        Step(f"{table}, the same tree as the CPU's", speed.same_tree, is_prerequisite=True),
        # Later targets are multiples of this time.
        Step(f"exact, {depth}", speed.exact, is_prerequisite=True),
        Step("its kernels", speed.kernels),
        Step(f"XGBoost's binned CUDA tree, {depth}", speed.beside_xgboost),
        Step(f"255 bins, {depth}", speed.binned),
        Step(f"exact, {depth}, from host memory", speed.from_host),
        Step("predict", speed.predict),
        Step(f"{10 * size.n_rows:,} rows", speed.tenfold),
        Step("exact, fully grown, best of 2", speed.fully_grown),
        Step("its kernels", partial(speed.kernels, max_depth=None)),
        Step(
            f"{_N_TREES} fully grown trees on {size.n_rows // 10:,} rows, best of 2", speed.forest
        ),
        Step(f"{_N_ROUNDS} rounds of boosting, depth {_BOOSTED_DEPTH}, best of 2", speed.boosting),
    ]


class _Speed:
    """The timed table, on the host and on the card. Each public method is a step."""

    def __init__(self, settings: Settings) -> None:
        self._emulated = settings.emulated
        self._stopwatch = Stopwatch(settings.emulated)
        self._max_depth = settings.sizes.timed.max_depth
        self._case = timed_case(settings.sizes.timed)
        self._X = on_card(self._case.X)
        self._y = on_card(self._case.y)
        self._exact_seconds = float("nan")  # Until `exact` has run.

    def same_tree(self) -> None:
        # NumPy would take too long here, so the CPU's tree is Numba's.
        require_parity(self._case, self._case.fingerprint("cpu"))

    def exact(self) -> str:
        self._exact_seconds = self._stopwatch.best(self._fit())
        return self._stopwatch.beside_target(self._exact_seconds, EXACT_SECONDS)

    def kernels(self, **parameters: object) -> str:
        """Break down a fit that an earlier step has run, so that nothing is left to compile."""
        times = seconds_by_kernel(self._fit(**parameters))
        parts = [f"{name} {self._stopwatch.format(seconds)}" for name, seconds in times.items()]
        return "; ".join(parts)

    def _time_xgboost(self, options: dict[str, object], n_rounds: int, repeats: int = 3) -> float:
        if self._emulated:
            raise Skipped("XGBoost cannot use the emulated card")
        if find_spec("xgboost") is None:
            raise Skipped("XGBoost is not installed")
        import cupy as cp
        import xgboost

        if not xgboost.build_info()["USE_CUDA"]:
            raise Skipped("this XGBoost is built without CUDA")
        options = options | {
            "objective": "binary:logistic",
            "device": "cuda",
            "min_child_weight": 0,
            "reg_lambda": 0,
        }

        def train() -> None:
            xgboost.train(options, xgboost.QuantileDMatrix(self._X, self._y), n_rounds)
            cp.cuda.Device().synchronize()

        return self._stopwatch.best(train, repeats)

    def beside_xgboost(self) -> str:
        peer_seconds = self._time_xgboost({"max_depth": self._max_depth}, n_rounds=1)
        target = SHARE_OF_XGBOOST * peer_seconds
        ours = self._stopwatch.beside_target(self._exact_seconds, target, "half of theirs")
        return f"{self._stopwatch.format(peer_seconds)}; ours {ours}"

    def binned(self) -> str:
        seconds = self._stopwatch.best(self._fit(max_bins=255))
        return self._stopwatch.beside_target(seconds, BINNED_SECONDS)

    def from_host(self) -> str:
        case = self._case
        # Fetching a row waits for the copy.
        copy_seconds = self._stopwatch.best(lambda: on_card(case.X)[0].get())
        seconds = self._stopwatch.best(partial(case.new_model("cuda").fit, case.X, case.y))
        target = HOST_COPIES * copy_seconds + self._exact_seconds
        copy_time = self._stopwatch.format(copy_seconds)
        reason = f"{HOST_COPIES} times a plain copy of {copy_time} plus the fit"
        return self._stopwatch.beside_target(seconds, target, reason)

    def predict(self) -> str:
        model = self._case.new_model("cuda").fit(self._X, self._y)
        seconds = self._stopwatch.best(partial(model.predict, self._X))
        target = len(self._X) / PREDICTED_ROWS_PER_SECOND
        return self._stopwatch.beside_target(seconds, target, "a billion rows a second")

    def tenfold(self) -> str:
        """Time ten copies of the table, each stretched a little so that its values are new."""
        import cupy as cp

        cp.get_default_memory_pool().free_all_blocks()
        free_bytes, _ = cp.cuda.runtime.memGetInfo()
        if free_bytes < _TENFOLD_MEMORY * self._X.nbytes:
            raise Skipped("the card has too little free memory")
        n_rows, n_columns = self._X.shape
        X = cp.empty((10 * n_rows, n_columns), self._X.dtype)
        for copy in range(10):
            X[copy * n_rows : (copy + 1) * n_rows] = self._X * (1 + copy / 1024)
        y = cp.concatenate((self._y,) * 10)

        model = self._case.new_model("cuda")
        seconds = self._stopwatch.best(partial(model.fit, X, y))

        # The CPU would take too long to grow this tree, so it is only checked against itself.
        tree = model.tree_
        routed_rows = np.bincount(model.apply(X).get(), minlength=tree.node_count)
        leaf_rows = np.where(tree.is_split, 0, tree.n_node_samples)
        if not np.array_equal(routed_rows, leaf_rows):
            raise CheckFailed("the leaves do not hold the rows that reach them")
        target = TENFOLD_SLOWDOWN * self._exact_seconds
        reason = f"{TENFOLD_SLOWDOWN} times that of a tenth"
        return self._stopwatch.beside_target(seconds, target, reason)

    def fully_grown(self) -> str:
        seconds = self._stopwatch.best(self._fit(max_depth=None), repeats=2)
        return self._stopwatch.beside_target(seconds, FULLY_GROWN_SECONDS)

    def forest(self) -> str:
        rows = slice(len(self._X) // 10)
        n_trees = 2 if self._emulated else _N_TREES
        forest = RandomForestClassifier(n_trees, random_state=0, device="cuda")
        seconds = self._stopwatch.best(partial(forest.fit, self._X[rows], self._y[rows]), repeats=2)

        # A member depends only on its place, so a small forest has the same first ones.
        on_cpu = RandomForestClassifier(2, random_state=0, device="cpu")
        on_cpu.fit(self._case.X[rows], self._case.y[rows])
        for member, expected in zip(forest.estimators_, on_cpu.estimators_, strict=False):
            if member.tree_.tobytes() != expected.tree_.tobytes():
                raise CheckFailed("a member differs from the CPU's")
        return self._stopwatch.beside_target(seconds, FOREST_SECONDS)

    def boosting(self) -> str:
        model = HistGradientBoostingClassifier(
            max_iter=2,
            max_depth=min(_BOOSTED_DEPTH, self._max_depth),
            max_leaf_nodes=None,
            early_stopping=False,
        )
        rows = slice(len(self._X) // 10)
        X = self._case.X[rows]
        expected = model.set_params(device="cpu").fit(X, self._case.y[rows]).predict_proba(X)
        model.set_params(device="cuda").fit(self._X[rows], self._y[rows])
        if not np.array_equal(model.predict_proba(X), expected):
            raise CheckFailed("the first rounds differ from the CPU's")

        model.set_params(max_iter=1 if self._emulated else _N_ROUNDS)
        seconds = self._stopwatch.best(partial(model.fit, self._X, self._y), repeats=2)
        try:
            options = {"max_depth": _BOOSTED_DEPTH, "eta": model.learning_rate}
            peer_seconds = self._time_xgboost(options, _N_ROUNDS, repeats=2)
        except Skipped as reason:
            return f"{self._stopwatch.format(seconds)}; no peer, since {reason}"
        return self._stopwatch.beside_target(seconds, peer_seconds, "XGBoost's time")

    def _fit(self, **parameters: object) -> Callable[[], DecisionTreeClassifier]:
        """Return a function that fits the table on the card, with these parameters changed."""
        model = self._case.new_model("cuda", **parameters)
        return partial(model.fit, self._X, self._y)
