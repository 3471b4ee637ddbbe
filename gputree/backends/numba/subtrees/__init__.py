"""Grows whole subtrees in one kernel, depth first, so a node's entries stay in the cache.

`walk` is the loop, and repeats `grow/grower.py`. It has no search of its own: it runs the stages'
kernels on a batch of one node. Each other file does one step of the loop, and names the file of
`grow` that it repeats. `grower` shares the subtrees out among threads.
"""
