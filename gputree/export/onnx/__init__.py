"""A model as an ONNX graph. Importing these modules needs the `onnx` package."""
