"""A model as one SQL expression.

Start at `expression`. It writes each tree with `cases`, or C4.5's divided rows with `mixtures`.
Both get each split's conditions from `branches`, which asks `conditions` about one column at a
time. `boosters` turns sums of trees into predictions. All that differs among databases is in
`dialect` and `engines`.
"""
