"""Collects the nodes and constants of a graph, and names its values."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
_ML_OPERATORS = "LabelEncoder", "TreeEnsembleRegressor"
#: Starts the names of inner values, which must differ from those of the columns.
INNER = "gputree/"


def described(name: str, dtype: Any, shape: list[Any]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


class Graph:
    def __init__(self, outer: "Graph | None" = None) -> None:
        self.proto = onnx.GraphProto(name="step" if outer else "gputree")
        self._numbers: Iterator[int] = outer._numbers if outer else count()

    def new_name(self) -> str:
        return f"{INNER}{next(self._numbers)}"

    def constant(self, value: Any) -> str:
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), self.new_name()))
        return self.proto.initializer[-1].name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output. An input that is not a name becomes a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        node = self.proto.node.add(op_type=operator, input=names, output=[self.new_name()])
        node.domain = ML if operator in _ML_OPERATORS else ""
        for name, value in attributes.items():
            if not isinstance(value, np.ndarray):
                node.attribute.append(helper.make_attribute(name, value))
                continue
            # `make_attribute` would ask each of millions of items for its type.
            kind = {"f": "floats", "O": "strings"}.get(value.dtype.kind, "ints")
            attribute = node.attribute.add(name=name, type=kind.upper())
            getattr(attribute, kind).extend(value.tolist())
        return node.output[0]

    def input(self, name: str, dtype: Any, shape: list[Any]) -> str:
        self.proto.input.append(described(name, dtype, shape))
        return name

    def output(self, value: str, name: str, dtype: Any, shape: list[Any]) -> None:
        self.proto.node.add(op_type="Identity", input=[value], output=[name])
        self.proto.output.append(described(name, dtype, shape))
