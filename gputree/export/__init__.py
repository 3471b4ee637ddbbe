"""Other forms of a fitted tree."""
