"""Grows whole subtrees with all nodes on the card, so that the host only queues kernels.

Growth goes in *rounds*, each of which searches and splits a batch of open nodes: a whole depth, if
memory allows. The host waits once a round, to learn how many nodes are open.
"""
