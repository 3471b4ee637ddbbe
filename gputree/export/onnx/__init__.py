"""A model as an ONNX graph. Importing these modules needs the `onnx` package.

Start at `model`. The graph has three parts: `inputs` makes one matrix of float64 from the columns,
`routing` sends its rows down the trees, and `model` turns the nodes' values into predictions.
`binary_nodes` rewrites splits of categories for the runtime's tree operator.
"""
