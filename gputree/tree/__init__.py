"""The fitted tree, as flat host arrays."""
