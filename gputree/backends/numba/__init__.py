"""The stages compiled by Numba, run without the GIL on a pool of threads."""

from gputree.backends.numba.encode import encode
from gputree.backends.numba.entries import enlarge, enter
from gputree.backends.numba.export import buffers, histograms, scan_loose, sift
from gputree.backends.numba.fan_out import fan_out
from gputree.backends.numba.gather import gather
from gputree.backends.numba.histogram import histogram, new_pool
from gputree.backends.numba.partition import partition
from gputree.backends.numba.predict import predict
from gputree.backends.numba.sampling import sample_keys
from gputree.backends.numba.scan_bins import scan_bins
from gputree.backends.numba.scan_levels import scan_levels
from gputree.backends.numba.scan_random import scan_random
from gputree.backends.numba.scan_rows import scan_rows
from gputree.backends.numba.scan_small import scan_small
from gputree.backends.numba.summarise import summarise
from gputree.backends.numba.tally import tally
from gputree.backends.numba.threads import activate
from gputree.backends.numba.vote import vote
from gputree.backends.numba.words import WORD
from gputree.backends.numpy import free_memory
from gputree.backends.protocol import Tuning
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


def tuning(objective: Objective) -> Tuning:
    return Tuning(
        small_node=208,
        memory=64 << 20,
        gathered_bytes=32,
        gathered_share=0.25,
        code_word=WORD,
        codes_move=True,
    )
