"""Dask beside threads and beside `xgboost.dask`, and what travels: `python -m bench.cluster`."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
import psutil
import xgboost.dask
from distributed import Client, wait

from bench.measuring import print_header, print_ratio, require, timed
from bench.peers import DEPTH, xgboost_options
from bench.tables import noisy_rule
from gputree import DecisionTreeClassifier
from gputree.distributed.local import local_client
from gputree.grow.grower import Grower
from gputree.shards import refining

N_WORKERS = 2


def block(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X, score = noisy_rule(n_rows, seed=seed)
    return X, (score > 0).astype(np.int64)


def on_workers(client: Client, n_rows: int, n_parts: int) -> list[Any]:
    """Return X and y, made by the workers in even shares and held in their memory."""
    size, addresses, arrays = n_rows // n_parts, list(client.nthreads()), []
    blocks = [
        client.submit(block, size, seed, workers=addresses[seed % N_WORKERS])
        for seed in range(n_parts)
    ]
    for index, like in enumerate(block(1, 0)):
        shape = size, *like.shape[1:]
        parts = (da.from_delayed(dask.delayed(own)[index], shape, like.dtype) for own in blocks)
        arrays.append(da.concatenate(list(parts)))
    arrays = client.persist(arrays)
    wait(arrays)
    return arrays


def xgboost_tree(client: Client, X: Any, y: Any) -> Any:
    table = xgboost.dask.DaskQuantileDMatrix(client, X, y)
    return xgboost.dask.train(client, xgboost_options(2, 1), table, 1)["booster"]


@contextmanager
def traffic() -> Iterator[list[int]]:
    """Give the loopback's count of bytes: at the start, after each level, and at the end.

    Workers sum cells, as they do in a cluster of four threads or more.
    """

    def note() -> None:
        counts.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)

    def split(self: Grower, nodes: np.ndarray, cuts: np.ndarray) -> None:
        original(self, nodes, cuts)
        require(len(set(nodes["depth"].tolist())) == 1, "a batch holds more than one level")
        note()

    counts: list[int] = []
    original = Grower._split
    with patch.object(Grower, "_split", split), patch.object(refining, "MANY_HANDS", N_WORKERS):
        note()
        yield counts
        note()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    n_rows, (X_test, y_test) = parser.parse_args().rows, block(100_000, 1000)
    tree = DecisionTreeClassifier(max_depth=DEPTH, device="numba", n_jobs=N_WORKERS)
    print_header("distributed", "xgboost")
    with local_client(N_WORKERS, "cpu") as client:
        tree.fit(*on_workers(client, 400_000, N_WORKERS))  # Compiles.
        for n_parts in (N_WORKERS, 10):
            X, y = on_workers(client, n_rows, n_parts)
            parts = (block(n_rows // n_parts, seed) for seed in range(n_parts))
            whole = list(map(np.concatenate, zip(*parts, strict=True)))
            threads, _ = timed(partial(tree.fit, *whole))
            expected, accuracy, whole = tree.tree_.tobytes(), tree.score(X_test, y_test), []
            ours, _ = timed(partial(tree.fit, X, y))
            require(tree.tree_.tobytes() == expected, "the cluster's tree")
            theirs, peer = timed(partial(xgboost_tree, client, X, y), repeats=1)
            found = peer.inplace_predict(X_test) > 0.5
            require(abs((found == y_test).mean() - accuracy) < 0.02, "XGBoost's accuracy")
            case = f"{N_WORKERS} workers, {n_parts} partitions"
            print_ratio(case, "xgboost.dask, binned", theirs, ours, 1)
            print_ratio(case, f"our own {N_WORKERS} threads", threads, ours, round(1 / 1.5, 2))
        print("\nMB sent, each hop counted; a level includes its children's histograms\n")
        print(f"| rows | X | {' | '.join(map(str, range(DEPTH)))} | subtrees | all |")
        print("|---" * (DEPTH + 4) + "|")
        for size in (n_rows // 2, n_rows, 2 * n_rows):
            X, y = on_workers(client, size, N_WORKERS)
            with traffic() as counts:
                tree.fit(X, y)
            *levels, last = np.diff(counts).tolist()
            sent = X.nbytes, *levels, *[0] * (DEPTH - len(levels)), last, counts[-1] - counts[0]
            print(f"| {size:,} | {' | '.join(f'{own / 1e6:,.1f}' for own in sent)} |", flush=True)


if __name__ == "__main__":
    main()
