"""How kernels reach a node's several outputs.

On the host they are a field of the node, whose length varies between fits. So that a kernel serves
any number of them, it gets a plain NODE, which has their address.
"""

from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from gputree.backends.numba.annotations import Node, Record
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.intrinsics import Arguments, Definition
from gputree.backends.numba.layouts import Layout, by_outputs
from gputree.backends.records import NODE, OUTPUT, NodeBatch

_OUTPUT_TYPE = from_dtype(OUTPUT)


def plain_nodes(nodes: np.ndarray) -> np.ndarray:
    """Return nodes as kernels take them. The result points into `nodes`, which must outlive it."""
    if nodes.dtype == NODE:
        return nodes
    plain = nodes[list(NODE.names or ())].astype(NODE)
    outputs = nodes["outputs"]
    plain["outputs_address"] = outputs.ctypes.data + np.arange(len(nodes)) * outputs.strides[0]
    return plain


def plain_batch(batch: NodeBatch) -> NodeBatch:
    return NodeBatch(plain_nodes(batch.nodes), batch.totals, np.ascontiguousarray(batch.columns))


@intrinsic
def _output_at(_: Context, address: types.Integer) -> Definition:
    def generate(context: BaseContext, builder: Any, _: Signature, args: Arguments) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(_OUTPUT_TYPE))

    return _OUTPUT_TYPE(types.int64), generate


_OUTPUT_BYTES = OUTPUT.itemsize


@inline
def _node_itself(layout: Layout, node: Node, output: int) -> Node:
    return node


@inline
def _own_record(layout: Layout, node: Node, output: int) -> Record:
    return _output_at(node.outputs_address + output * _OUTPUT_BYTES)


#: `(layout, node, output)` gives the record that has an output's quantisation and loss.
output_of = by_outputs(_node_itself, _own_record)
