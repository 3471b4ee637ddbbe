"""Turns what users pass into the arrays that kernels read."""
