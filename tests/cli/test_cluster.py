"""`gputree fit` on a folder of Parquet files."""

import datetime
import os

import dask
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import LocalCluster

import gputree
from gputree.cli.cluster_table import read_training_folder
from gputree.cli.training_data import ColumnFlags, read_training_data
from gputree.distributed import local
from gputree.files import parquet_folder
from gputree.files.options import ReadOptions
from gputree.files.raw_table import RawTable
from tests.cli.commands import MAIN, error_of, start_python


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The same rows as whole.parquet, and as the twelve files of parts/, one of them empty."""
    random = np.random.default_rng(0)
    n_rows = 330
    rows = np.arange(n_rows)
    size = random.normal(size=n_rows)
    city = random.choice(["Oslo", " Lima ", "", "Pune"], n_rows)
    delay = size + np.where(city == "Oslo", 1, 0) + random.normal(size=n_rows) / 2
    table = pa.table(
        {
            "id": rows,
            "Size ": size.astype(np.float32),
            "city": pa.array(city).dictionary_encode(),
            "count": pa.array(random.integers(5, size=n_rows), mask=rows > 320),
            "day": [datetime.date(2024, 1, 1 + row % 28) for row in range(n_rows)],
            "weight": rows % 4,
            "late": pa.array(np.where(delay > 0, "yes", "no"), mask=rows % 50 == 7),
        }
    )
    folder = tmp_path_factory.mktemp("parquet")
    pq.write_table(table, folder / "whole.parquet")
    parts = folder / "parts"
    parts.mkdir()
    (parts / "_SUCCESS").touch()
    for number in range(12):
        pq.write_table(table.slice(30 * number, 30), parts / f"part.{number}.parquet")
    return folder


def fit_in_a_process(*arguments):
    """Return the standard output and error of a fit that must succeed."""
    process = start_python(MAIN, "fit", *arguments)
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr.decode()
    return stdout.decode(), stderr.decode()


@pytest.mark.filterwarnings("ignore:Left out column 'id'", "ignore:Dropped 7 rows")
def test_any_rows_of_a_folder_are_those_of_one_file(files, monkeypatch):
    monkeypatch.setattr(parquet_folder, "_PARTITION_VALUES", 500)
    options = ReadOptions()
    column_flags = ColumnFlags("late", task=None, ignore=None, categorical=None, weight="weight")
    subset = np.arange(0, 240, 3)
    of_file = read_training_data(RawTable.read(files / "whole.parquet", options), column_flags)
    expected = of_file.rows.take(subset)

    with dask.config.set(scheduler="synchronous"):
        of_folder = read_training_folder(files / "parts", options, column_flags)
        actual = of_folder.rows.take(subset)
        frame = actual.estimator_input()
        X = actual.in_memory().X

    assert frame.npartitions == 4
    assert X.to_pydict() == expected.X.to_pydict()
    assert actual.y.tolist() == expected.y.tolist()
    assert actual.weights.tolist() == expected.weights.tolist()
    assert of_folder.categorical == ["city"]


@pytest.mark.slow
def test_workers_give_the_report_and_the_tree_of_one_file(files):
    expected, _ = fit_in_a_process(files / "whole.parquet", "--target", "late", "-o", "file.json")
    report, stderr = fit_in_a_process(
        files / "parts", "--target", "late", "--workers", 2, "-o", "folder.json"
    )
    assert report == expected
    assert "Dropped 7 rows" in stderr
    assert gputree.load("folder.json").tree_.tobytes() == gputree.load("file.json").tree_.tobytes()


@pytest.mark.slow
def test_a_scheduler_fits_a_regression(files):
    flags = ["--target", "size", "--prune", "none", "--max-depth", 3]
    expected, _ = fit_in_a_process(files / "whole.parquet", *flags)
    with LocalCluster(n_workers=1, dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        report, _ = fit_in_a_process(files / "parts", *flags, "--scheduler", address)
    assert report == expected


def test_a_folder_without_a_cluster_is_refused(files):
    message = error_of("fit", files / "parts", "--target", "late")
    assert "pass --workers N or --scheduler" in message


def test_more_local_workers_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(local, "card_names", lambda: ["5"])
    with pytest.raises(ValueError, match="a card of its own"), local.local_client(2, "cuda"):
        pass


@pytest.mark.slow
def test_local_workers_get_a_gpu_each_and_listen_only_on_the_loopback(monkeypatch):
    monkeypatch.setattr(local, "card_names", lambda: ["5"])
    with local.local_client(2, "auto") as client:
        visible_gpus = client.run(os.getenv, "CUDA_VISIBLE_DEVICES")
        assert sorted(visible_gpus.values()) == ["", "5"]

        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [socket for process in processes for socket in process.net_connections()]
        addresses = {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"}
        assert addresses == {"127.0.0.1"}
