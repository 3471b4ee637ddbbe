"""Grows a tree: all policy stands here, and kernels only count, score and move."""
