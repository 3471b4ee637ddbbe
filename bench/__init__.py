"""Measurements. Run them from the top of the checkout."""
