"""Judges a model on rows whose targets are known, for `fit` and `evaluate`.

`outcomes` predicts the rows once. The other modules turn that into tables, charts and a page.
"""
