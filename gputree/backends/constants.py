"""The numbers that decide a tree, besides its parameters. `grow` and the back ends share them."""

# Quantisation, see `grow/quantisation.py`.
#: A new quantisation puts a node's weight just below 2**this, which leaves int64 room for rounding.
WEIGHT_BITS = 60
#: A child keeps its parent's quantisation, which allows subtracting histograms, until its weight
#: has shrunk by this factor,
WEIGHT_SHRINK = 2**8
#: or the range of its targets by this.
RANGE_SHRINK = 2**4
#: Keeps `target_scale` finite for targets that differ by subnormal amounts.
MAX_SCALE_EXPONENT = 1020

# Limits on a child's weight.
#: A limit is multiplied by this. Shares of rows that sum to it, but for rounding, then reach it.
WEIGHT_TOLERANCE = 1 - 2.0**-40
#: Keeps a limit times a `weight_scale` finite. Past this scale no limit can be reached anyway.
MAX_LIMIT_SCALE = 2.0**900
#: More than any node's quantised weight, and within int64.
UNREACHABLE_LIMIT = 2.0**62

# Scores, see `grow/node_summary.py`.
#: An impurity below this is rounding noise.
LEAST_IMPURITY = 2.0**-45
# A ceiling's slack, in steps of a score, is the first of these plus the second over the node's
# impurity: rounding errors scale with the weight, so they count for more in a nearly pure node.
LEAST_SLACK = 2.0
SLACK_TIMES_IMPURITY = 2.0**-4

#: Best-first growth compares gains to this many bits, well above the noise of rounded scores.
GAIN_BITS = 28

# Subsets of a category's levels, see `grow/subsets.py`.
#: With more than two classes, every subset is tried of up to this many levels.
MAX_LEVELS_IN_FULL = 10
#: Where not every subset is tried, levels are ordered by the shares of at most this many classes.
MAX_ORDERINGS = 8
#: Several outputs' orderings are not chosen for each node, so twice as many are tried.
MAX_OUTPUT_ORDERINGS = 16

# Medians, see `records/medians.py`.
#: Two halves of a node count as equally heavy if they agree to this many bits of its weight, since
#: weights that were equal may differ by their rounding.
BALANCE_BITS = 48

# Draws of columns, see `grow/column_sampling.py`.
#: An odd number whose multiples, added to a path, give it a sequence of unrelated hashes.
DRAW_STEP = 0xD1B54A32D192ED03
#: In a wider table, a node whose columns offer no cut draws afresh. Setting the others in order
#: would take longer than searching those that it draws.
MAX_ORDERED_COLUMNS = 4096

#: The standard deviations in the margin of a subset's charge. See `grow/level_charge.py`.
MARGIN_DEVIATIONS = 8.0

#: Newton's corrections to a gain are differences of large terms. This share of those covers their
#: rounding. See `Newton`, the criterion.
NEWTON_ROUNDING = 2.0**-48
