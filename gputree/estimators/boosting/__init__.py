"""The four boosters. They differ only in their parameters and attributes."""
