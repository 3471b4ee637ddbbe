"""Grows trees from a table in shards, of which no device need hold more than one at a time."""
