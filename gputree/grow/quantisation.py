"""Chooses the scales by which a node's weights and targets become integers.

Sums of integers do not depend on their order, which is why all back ends agree. One quantisation
for a whole tree would lose small targets beside an outlier, so each node has its own (see NODE).
"""

import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.constants import (
    MAX_SCALE_EXPONENT,
    RANGE_SHRINK,
    UNREACHABLE_LIMIT,
    WEIGHT_BITS,
    WEIGHT_SHRINK,
    WEIGHT_TOLERANCE,
)
from gputree.backends.criterion import Objective
from gputree.backends.hashing import mix
from gputree.backends.records import NO_SLOT, NodeSums, Targets, node_dtype, outputs_of
from gputree.backends.records.boosting import EntryRange


def entry_weight(nodes: np.ndarray) -> np.ndarray:
    """Return the sum of each node's entries' weights, as they are before quantising."""
    return nodes["weight"] / nodes["weight_scale"]


def quantised_limit(limit: np.ndarray) -> np.ndarray:
    """Return the least int64 weight that reaches `limit`, which already has the node's scale."""
    return np.clip(np.ceil(limit * WEIGHT_TOLERANCE), 1, UNREACHABLE_LIMIT).astype(np.int64)


def root_node(
    targets: Targets, objective: Objective, seed: int, entry_range: EntryRange | None = None
) -> np.ndarray:
    """Return the NODE [1] of all these entries, with a quantisation that cannot overflow."""
    n_entries = len(targets.rows)
    root = np.zeros(1, node_dtype(objective.n_outputs))
    root["size"] = n_entries
    root["slot"] = NO_SLOT
    root["path"] = mix(np.array([seed], np.uint64))
    if objective.counts_only:
        root["weight_scale"] = 1.0
    else:
        root["weight_scale"] = 2.0 ** (WEIGHT_BITS - n_entries.bit_length())
    root["lowest_value"] = -np.inf
    root["highest_value"] = np.inf
    outputs = outputs_of(root)
    if objective.n_classes:
        outputs["target_scale"] = 1.0
    elif entry_range is not None:
        lowest, highest, heaviest = np.array(entry_range)[:, None]
        outputs["target_centre"], outputs["target_scale"] = _centre_and_scale(lowest, highest)
        # The least power of two that is not below the greatest weight takes the place of 1.
        _, exponent = np.frexp(np.nextafter(heaviest, 0))
        root["weight_scale"] = np.ldexp(root["weight_scale"], -exponent)
    else:
        lowest, highest = _target_range(targets, objective)
        outputs["target_centre"], outputs["target_scale"] = _centre_and_scale(lowest, highest)
    return root


def _target_range(targets: Targets, objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """Return each output's least and greatest target."""
    values = targets.values
    if objective.output_classes and isinstance(values, np.ndarray):
        # NumPy reduces a few long columns far faster one by one.
        return np.array([own.min() for own in values.T]), np.array([own.max() for own in values.T])
    if objective.output_classes:
        return to_host(values.min(axis=0)), to_host(values.max(axis=0))
    return np.array([float(values.min())]), np.array([float(values.max())])


def requantise(objective: Objective, nodes: np.ndarray, sums: NodeSums) -> np.ndarray:
    """Give a finer quantisation to the nodes for which theirs has become too coarse.

    Returns the indices of those nodes, whose `sums` are then out of date.
    """
    if objective.counts_only:
        return np.empty(0, np.int64)
    weight = objective.weight(sums.totals.T)
    too_coarse = weight < 2**WEIGHT_BITS // WEIGHT_SHRINK
    if not objective.n_classes:
        lowest = sums.lowest
        highest = sums.highest
        outputs = outputs_of(nodes)
        scale = outputs["target_scale"]
        # Halves cannot overflow. A new quantisation makes half the range at least 0.5.
        is_narrow = (highest / 2 - lowest / 2) * scale < 0.5 / RANGE_SHRINK
        can_be_finer = (lowest < highest) & (scale < 2.0**MAX_SCALE_EXPONENT)
        too_coarse |= (is_narrow & can_be_finer).any(axis=1)
        new_centre, new_scale = _centre_and_scale(lowest[too_coarse], highest[too_coarse])
        outputs["target_centre"][too_coarse] = new_centre
        outputs["target_scale"][too_coarse] = new_scale
    _, weight_bits = np.frexp(weight[too_coarse])
    nodes["weight_scale"][too_coarse] *= np.ldexp(1.0, WEIGHT_BITS - weight_bits)
    return np.flatnonzero(too_coarse)


def _centre_and_scale(lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre, and the power of two, that bring these ranges within [-1, 1]."""
    centre = lowest / 2 + highest / 2 + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    _, exponent = np.frexp(np.maximum(highest - centre, centre - lowest))
    return centre, np.ldexp(1.0, np.minimum(-exponent, MAX_SCALE_EXPONENT))
