"""The public classes: parameters in, calls out, no algorithm."""
