"""Gradient boosting: the loop that fits one tree after another to the gradients of a loss.

`booster.py` is the loop. It keeps the rows' scores in a `ScoredTable`, which is one part on a
device, or a part beside each shard, and takes the same steps either way.
"""
