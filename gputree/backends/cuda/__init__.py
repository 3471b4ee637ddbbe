"""The stages as CUDA kernels from `kernels/`, launched through CuPy on the current stream."""

from gputree.backends.cuda.card import activate, free_memory, tuning
from gputree.backends.cuda.encode import encode, sample_keys
from gputree.backends.cuda.entries import enlarge, enter
from gputree.backends.cuda.export import buffers, histograms, sift
from gputree.backends.cuda.fan_out import fan_out
from gputree.backends.cuda.gather import gather
from gputree.backends.cuda.histogram import histogram, new_pool
from gputree.backends.cuda.partition import partition
from gputree.backends.cuda.predict import predict
from gputree.backends.cuda.scan_bins import scan_bins
from gputree.backends.cuda.scan_levels import scan_levels
from gputree.backends.cuda.scan_random import scan_random
from gputree.backends.cuda.scan_rows import scan_rows
from gputree.backends.cuda.scan_small import scan_small
from gputree.backends.cuda.summarise import summarise
from gputree.backends.cuda.tally import tally
from gputree.backends.cuda.vote import vote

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
    "scan_random",
    "scan_rows",
    "scan_small",
    "sift",
    "summarise",
    "tally",
    "tuning",
    "vote",
]
