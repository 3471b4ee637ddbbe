"""Scoring in ONNX Runtime beside `predict_proba`, on one thread: `python -m bench.onnx_scoring`.

Needs the `test` extra.
"""

import argparse
from functools import partial

import numpy as np
import onnxruntime

from bench.output import megabytes, print_heading, print_row, require
from bench.real_tables import RealTable, adult, long_flights
from bench.timing import time_in_turns, time_once
from gputree import RandomForestClassifier

N_SCORED = 10_000


def open_session(serialised: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(serialised, options)


def compare(name: str, model, table: RealTable) -> None:
    """Fit on all but the last rows, and score those."""
    model.fit(table.X[:-N_SCORED], table.y[:-N_SCORED])
    X = table.X[-N_SCORED:]
    serialised = model.to_onnx().SerializeToString()
    load_seconds, session = time_once(partial(open_session, serialised))
    feed = {
        column: X[[column]].to_numpy(float)
        if X[column].dtype.kind in "biuf"
        else X[[column]].fillna("").to_numpy(object)
        for column in X
    }
    run_onnx = partial(session.run, ["probabilities"], feed)
    run_predict = partial(model.predict_proba, X)
    require(np.allclose(run_onnx()[0], run_predict(), rtol=0, atol=1e-15), "the probabilities")

    onnx_seconds, predict_seconds = time_in_turns([run_onnx, run_predict], rounds=3)
    print_row(
        f"{name}, {table.name}",
        megabytes(len(serialised)),
        f"{load_seconds:.2g} s",
        f"{onnx_seconds:.3g} s",
        f"{predict_seconds:.3g} s",
        f"{onnx_seconds / predict_seconds:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", metavar="FILE", help="adds thousands of levels")
    arguments = parser.parse_args()
    tables = [adult()]
    if arguments.flights:
        tables.append(long_flights(arguments.flights))

    print(f"ONNX Runtime {onnxruntime.__version__}, {N_SCORED:,} rows\n")
    print_heading("model", "size", "loading", "ONNX", "predict_proba", "ratio")
    for table in tables:
        forest = RandomForestClassifier(random_state=0, device="numba", n_jobs=1)
        compare("forest", forest, table)


if __name__ == "__main__":
    main()
