"""Runs the CUDA back end on a real card where there is one, and under emulation elsewhere."""

import gc
import subprocess
import sys

import pytest

from gputree.backends import devices
from gputree.backends.protocol import Device
from gputree.grow.trainer import Trainer
from tests import cuda_on_cpu
from tests.cuda_on_cpu import device as emulated

# Asked in another process, since CUDA would not survive the forks that tests make.
_PROBE = "import cupy; assert cupy.cuda.runtime.getDeviceCount()"
REAL_CARD = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True).returncode == 0
if not REAL_CARD:
    cuda_on_cpu.install()

only_emulated = pytest.mark.skipif(REAL_CARD, reason="reads the emulated card's counters")
needs_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="the emulator and NVRTC need Linux"
)


def leave_free(n_bytes):
    """Shrink the emulated card until this much is free, whatever earlier tests have left on it."""
    import cupy as cp

    gc.collect()
    cp.get_default_memory_pool().free_all_blocks()
    emulated.capacity -= cp.cuda.runtime.memGetInfo()[0] - n_bytes


def backend_class(name):
    """Return the class of a back end, for tests that patch it."""
    with devices.activate(Device(name), fitting=False) as backend:
        return type(backend)


def pytest_report_header():
    return f"CUDA back end: {'on a real card' if REAL_CARD else 'emulated'}"


def _waits_for_a_compiler(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("device") in ("numba", "cuda")


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by these marks.
def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.nodeid and not REAL_CARD:
            item.add_marker(needs_linux)
        if _waits_for_a_compiler(item) and not item.get_closest_marker("every_backend"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def fresh_devices(monkeypatch):
    """Let no test see what `device="auto"` or the emulated card remembers of earlier ones."""
    monkeypatch.setattr("gputree.backends.devices._fitted_values", 0)
    monkeypatch.setenv("GPUTREE_BACKGROUND_COMPILE", "0")
    emulated.seed = 0
    emulated.capacity = 16 << 30
    emulated.counts.clear()
    emulated.traffic.clear()


@pytest.fixture(params=["numpy", "numba", "cuda"])
def device(request):
    return request.param


@pytest.fixture
def small_node(monkeypatch):
    """Return a function that sets the size up to which a back end's nodes skip histograms."""

    def set_size(name, size):
        cls = backend_class(name)
        tuning = cls.tuning
        monkeypatch.setattr(cls, "tuning", lambda self: tuning(self)._replace(small_node=size))

    return set_size


@pytest.fixture
def working_memory(monkeypatch):
    """Let `memory_limit` leave the table out, so that a small one makes tiny batches."""
    monkeypatch.setattr("gputree.estimators.fit.training.trainer_for", Trainer)


@pytest.fixture(params=["histograms", "sorting"])
def each_path(request, device, small_node):
    """Send even a tiny table through histograms, and then through the small nodes' path."""
    small_node(device, 1 if request.param == "histograms" else 255)
