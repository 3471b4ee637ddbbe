"""The losses of boosting, row by row."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.launch import Grid, ceil_div, launch, thread_for_each, unused
from gputree.backends.cuda.transfer import send, to_card
from gputree.backends.keys import F64, to_floats
from gputree.backends.records import Array, Targets
from gputree.backends.records.boosting import (
    EMPTY_RANGE,
    EntryRange,
    Gradients,
    Loss,
    LossSum,
    ScoredRows,
)
from gputree.backends.records.table import MAX_KEY, MIN_KEY

_THREADS = 256
#: Enough to fill any card. More would only add to the atomics on the few words of a result.
_MAX_BLOCKS = 2048


def _striding_grid(n_entries: int) -> Grid:
    return Grid((min(ceil_div(n_entries, _THREADS), _MAX_BLOCKS),), _THREADS)


def _arguments(scored: ScoredRows, loss: Loss, rows: Array) -> dict[str, Array]:
    return {
        "row_targets": scored.targets,
        "row_weights": unused(np.float64) if scored.weights is None else scored.weights,
        "scores": scored.scores,
        "normalisers": scored.normalisers,
        "n_rows": len(scored.targets),
        "has_row_weights": scored.weights is not None,
        "kind": loss.kind,
        "parameter": loss.parameter,
        "rows": rows,
        "n_entries": len(rows),
    }


class CudaBoosting:
    """Implements `BoostingStages`."""

    def place(self, array: Array) -> Array:
        if not isinstance(array, np.ndarray):
            # A strided view is copied once here, and not for every tree.
            return array if array.flags.f_contiguous else cp.ascontiguousarray(array)
        if not array.size:
            return cp.empty(array.shape, array.dtype)
        # `asarray` would pin a whole copy, and CuPy keep that.
        return to_card(array.reshape(len(array), -1)).reshape(array.shape)

    def fill_gradients(self, scored: ScoredRows, wanted: Gradients, entries: Targets) -> EntryRange:
        if not len(entries.rows):
            return EMPTY_RANGE
        keys = send(np.array([MAX_KEY, MIN_KEY, MIN_KEY]))
        launch(
            "gradients",
            "fill_gradients",
            _striding_grid(len(entries.rows)),
            **_arguments(scored, wanted.loss, entries.rows),
            score_index=wanted.score,
            newton=wanted.newton,
            has_weights=entries.weights is not None,
            values=entries.values,
            weights=unused(np.float64) if entries.weights is None else entries.weights,
            entry_range=keys,
        )
        return EntryRange(*to_floats(keys.get(), F64).tolist())

    def sum_losses(self, scored: ScoredRows, loss: Loss, rows: Array, scale: float) -> LossSum:
        if not len(rows):
            return LossSum(0, 0.0)
        card_sum = cp.zeros(2, np.int64)
        arguments = _arguments(scored, loss, rows)
        grid = _striding_grid(len(rows))
        launch("gradients", "sum_losses", grid, **arguments, scale=scale, loss_sum=card_sum)
        loss_sum = card_sum.get()
        return LossSum(int(loss_sum[0]), float(to_floats(loss_sum[1:], F64)[0]))

    def normalise(self, scored: ScoredRows) -> None:
        n_scores, n_rows = scored.scores.shape
        launch(
            "gradients",
            "normalise",
            thread_for_each(n_rows, _THREADS),
            scores=scored.scores,
            n_rows=n_rows,
            n_scores=n_scores,
            normalisers=scored.normalisers,
        )

    def add_values(self, scores: Array, nodes: Array, values: np.ndarray) -> None:
        launch(
            "gradients",
            "add_values",
            thread_for_each(len(scores), _THREADS),
            nodes=nodes,
            values=send(values),
            n_rows=len(scores),
            scores=scores,
        )
