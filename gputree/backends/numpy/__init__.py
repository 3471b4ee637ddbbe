"""The stages in plain NumPy: the readable statement of each, and the back end that always works."""

from contextlib import AbstractContextManager, nullcontext

from gputree.backends.numpy.encode import encode, sample_keys
from gputree.backends.numpy.gather import gather
from gputree.backends.numpy.histogram import histogram, new_pool
from gputree.backends.numpy.partition import partition
from gputree.backends.numpy.predict import predict
from gputree.backends.numpy.scan_bins import scan_bins
from gputree.backends.numpy.scan_rows import scan_rows
from gputree.backends.numpy.scan_small import scan_small
from gputree.backends.numpy.summarise import summarise
from gputree.backends.protocol import Device, Tuning
from gputree.backends.records import Objective

__all__ = [
    "activate",
    "encode",
    "gather",
    "histogram",
    "new_pool",
    "partition",
    "predict",
    "sample_keys",
    "scan_bins",
    "scan_rows",
    "scan_small",
    "summarise",
    "tuning",
]


def activate(device: Device, fitting: bool) -> AbstractContextManager[None]:
    return nullcontext()


def tuning(objective: Objective) -> Tuning:
    return Tuning(small_node=48, memory=64 << 20, gathered_bytes=256)
