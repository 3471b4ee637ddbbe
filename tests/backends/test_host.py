"""What the machine and the environment allow."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from gputree import DecisionTreeClassifier
from gputree.backends import host_memory


@pytest.mark.parametrize(
    ("own_groups", "files"),
    [
        (
            "0::/jobs/one\n",
            {
                "jobs/one/memory.max": "max\n",
                "jobs/memory.max": "5000\n",
                "jobs/memory.current": "3000\n",
                "jobs/memory.stat": "anon 2000\ninactive_file 1000\n",
            },
        ),
        (
            "4:memory:/docker/abc\n1:cpu:/\n",
            {
                "memory/memory.limit_in_bytes": "5000\n",
                "memory/memory.usage_in_bytes": "3000\n",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 1000\n",
            },
        ),
    ],
)
def test_a_containers_limit_bounds_the_free_memory(own_groups, files, tmp_path, monkeypatch):
    for name, content in (files | {"cgroup": own_groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(host_memory, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(host_memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(host_memory, "_limited_groups", host_memory._limited_groups.__wrapped__)
    assert host_memory.free_host_memory() == 3000
    with pytest.raises(MemoryError, match="only 2,250 can be spared"):
        DecisionTreeClassifier(device="numpy").fit(np.zeros((100_000, 5)), np.arange(100_000) % 2)


@pytest.mark.parametrize(
    "limit",
    [10_000_000, pytest.param(6_000_000, marks=pytest.mark.slow)],
    ids=["whole", "streamed"],
)
def test_many_candidate_bins_of_one_column_stay_within_the_limit(limit):
    random = np.random.default_rng(0)
    X = random.normal(size=(200_000, 20)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X)) > 0
    tree = DecisionTreeClassifier(max_depth=3, device="numpy")
    expected = tree.fit(X, y).tree_.tobytes()

    tracemalloc.start()
    tree.set_params(memory_limit=limit).fit(X, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    copy_of_y = 4 * len(y)
    assert peak < limit + copy_of_y
    assert tree.tree_.tobytes() == expected


@pytest.mark.slow
def test_numpy_does_the_work_where_numba_is_switched_off():
    program = """
import numpy as np, gputree
X = np.random.default_rng(0).random((300_000, 10))
for device in ("auto", "cpu"):
    tree = gputree.DecisionTreeClassifier(max_depth=2, device=device).fit(X, X[:, 0] > 0.5)
    assert tree.device_ == "numpy" and tree.score(X, X[:, 0] > 0.5) == 1
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.slow
def test_ctrl_c_that_a_finaliser_drops_still_stops_the_compiler():
    program = """
import signal
from gputree.backends.numba.interrupts import heeding_interrupts

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with heeding_interrupts():
        Finalised()
except KeyboardInterrupt:
    print("stopped", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert result.stdout == b"stopped True\n"
