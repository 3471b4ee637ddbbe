"""A forest that is fitted on a cluster keeps the targets and importances of one machine."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import gputree
from tests.distributed.dask_tools import all_partitioned, noisy_table


@pytest.mark.slow
def test_kept_targets_and_importances_are_those_of_one_machine():
    X, y = noisy_table(200)
    forest = gputree.RandomForestRegressor(
        2, max_depth=3, keep_targets=True, oob_importances=True, random_state=0, device="numpy"
    )
    expected = forest.fit(X, y)._fitted().notes
    cluster = LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster):
        dask_X, dask_y = all_partitioned((X, y), [70])
        np.testing.assert_equal(forest.fit(dask_X, dask_y)._fitted().notes, expected)
        with pytest.raises(TypeError, match=r"Pass X\.compute"):
            forest.predict_quantiles(dask_X, 0.5)
    assert expected["oob_importances_"].any()
