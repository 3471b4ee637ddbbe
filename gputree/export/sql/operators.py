"""Sums, products and maxima of any number of SQL expressions, in a form that engines can parse."""

from gputree.export.sql.dialect import Dialect

#: Engines limit the height of an expression to about 1,000, and a chain of operators is as high
#: as it is long. So a longer list is bracketed into groups of this size, and those likewise.
_MAX_OPERANDS = 20


def sum_of(terms: list[str]) -> str:
    return _join_in_groups(terms, "\n+ ")


def sum_in_order(terms: list[str], max_chain: int) -> str:
    """Add from left to right, as `predict` does. Beyond `max_chain` terms, add up such chains."""
    chains = [
        "(" + "\n+ ".join(terms[start : start + max_chain]) + ")"
        for start in range(0, len(terms), max_chain)
    ]
    return sum_of(chains)


def product_of(factors: list[str]) -> str:
    return _join_in_groups(factors, "\n* ")


def label_of_highest(dialect: Dialect, scores: list[str], labels: list[str]) -> str:
    """Return an expression for the label with the highest score. The first wins a tie."""
    if len(labels) == 1:
        return labels[0]
    if len(labels) == 2:
        return f"CASE WHEN {scores[0]}\n>= {scores[1]}\nTHEN {labels[0]} ELSE {labels[1]} END"
    if own_way := dialect.label_of_highest(scores, labels):
        return own_way
    highest = _join_in_groups(scores, ",\n", function=dialect.greatest_function)
    whens = "".join(
        f"\nWHEN {score}\nTHEN {label}"
        for score, label in zip(scores[:-1], labels[:-1], strict=True)
    )
    return f"CASE {highest}{whens}\nELSE {labels[-1]} END"


def _join_in_groups(operands: list[str], separator: str, function: str = "") -> str:
    """Join the operands in nested brackets, each of which is a call if `function` is given."""
    while len(operands) > 1:
        grouped = []
        for start in range(0, len(operands), _MAX_OPERANDS):
            group = operands[start : start + _MAX_OPERANDS]
            if len(group) == 1:
                grouped.append(group[0])
            else:
                grouped.append(f"{function}({separator.join(group)})")
        operands = grouped
    return operands[0]
