"""Trains on Parquet three times any process's memory limit: `python -m bench.spilling`."""

import argparse
import logging
import os
import tempfile
from functools import partial
from multiprocessing import get_context

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from bench import machine
from bench.measuring import require, timed
from bench.tables import noisy_rule
from gputree import DecisionTreeClassifier

PART_ROWS = 200_000
tree = partial(DecisionTreeClassifier, max_depth=12, device="numba")


def write(folder: str, n_parts: int) -> bytes:
    """Write the table, and return the bytes of the tree that one process grows from all of it."""
    X, y = np.empty((n_parts, PART_ROWS, 28)), np.empty((n_parts, PART_ROWS), bool)
    for part in range(n_parts):
        values, score = noisy_rule(PART_ROWS, seed=part)
        X[part], y[part] = values / np.float64(3), score > 0  # All 64 bits are in use.
        frame = pd.DataFrame(X[part]).rename(columns=str).assign(y=y[part])
        frame.to_parquet(f"{folder}/{part}.parquet", use_dictionary=False, compression=None)
    return tree().fit(X.reshape(-1, 28), y.ravel()).tree_.tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=900, help="of each process, in MB")
    limit = parser.parse_args().limit * 10**6
    with tempfile.TemporaryDirectory() as folder:
        with get_context("spawn").Pool(1) as other:  # Its memory is not the client's.
            expected = other.apply(write, (folder, -(-3 * limit // (PART_ROWS * 28 * 8))))
        size = sum(file.stat().st_size for file in os.scandir(folder))
        options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        options |= {"memory_limit": limit, "silence_logs": logging.ERROR}  # Each pause warns.
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            table, before = dd.read_parquet(folder), client.run(os.getpid)
            seconds, found = timed(partial(tree().fit, table.drop(columns="y"), table["y"]), 1)
            require(client.run(os.getpid) == before, "a worker was restarted")
            peaks = [machine.status("VmHWM", pid) for pid in ("self", *before.values())]
    require(found.tree_.tobytes() == expected, "the tree's bytes")
    require(size >= 3 * limit, f"the table has only {size} bytes")
    require(max(peaks) <= limit, f"the limit, given peaks of {peaks}")
    print(
        f"{size / 1e6:,.0f} MB of Parquet, {found.tree_.n_node_samples[0]:,} rows, depth "
        f"{found.get_depth()}: {seconds:.0f} s. Limit {limit / 1e6:,.0f} MB; peaks of the client "
        f"and the workers {', '.join(f'{peak / 1e6:,.0f}' for peak in peaks)} MB."
    )


if __name__ == "__main__":
    main()
