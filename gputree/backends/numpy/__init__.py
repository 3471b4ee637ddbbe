"""The stages in plain NumPy: the readable statement of each, and the back end that always works."""

from contextlib import AbstractContextManager, nullcontext

import psutil

from gputree.backends.numpy.encode import encode, sample_keys
from gputree.backends.numpy.entries import enlarge, enter
from gputree.backends.numpy.export import buffers, histograms, scan_loose, sift
from gputree.backends.numpy.fan_out import fan_out
from gputree.backends.numpy.gather import gather
from gputree.backends.numpy.histogram import histogram, new_pool
from gputree.backends.numpy.partition import partition
from gputree.backends.numpy.predict import predict
from gputree.backends.numpy.scan_bins import scan_bins
from gputree.backends.numpy.scan_levels import scan_levels
from gputree.backends.numpy.scan_random import scan_random
from gputree.backends.numpy.scan_rows import scan_rows
from gputree.backends.numpy.scan_small import scan_small
from gputree.backends.numpy.summarise import summarise
from gputree.backends.numpy.tally import tally
from gputree.backends.numpy.vote import vote
from gputree.backends.protocol import Device, Tuning
from gputree.backends.records import Objective

__all__ = [
    "activate",
    "buffers",
    "encode",
    "enlarge",
    "enter",
    "fan_out",
    "free_memory",
    "gather",
    "histogram",
    "histograms",
    "new_pool",
    "partition",
    "predict",
    "sample_keys",
    "scan_bins",
    "scan_levels",
    "scan_loose",
    "scan_random",
    "scan_rows",
    "scan_small",
    "sift",
    "summarise",
    "tally",
    "tuning",
    "vote",
]


def activate(device: Device, fitting: bool) -> AbstractContextManager[None]:
    return nullcontext()


def free_memory() -> int:
    return psutil.virtual_memory().available


def tuning(objective: Objective) -> Tuning:
    return Tuning(small_node=48, memory=64 << 20, gathered_bytes=256)
