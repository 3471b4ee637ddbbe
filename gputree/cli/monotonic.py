"""Reads --monotonic."""

from gputree.cli.flags import parse_list
from gputree.files.raw_table import RawTable

_DIRECTIONS = {"+1": 1, "1": 1, "-1": -1, "0": 0}


def parse_monotonic(values: list[str] | None, table: RawTable) -> dict[str, int]:
    """Return 1 or -1 by the file's name of each column, for values such as "age=+1"."""
    whole_values = [value for value in values or () if value.rpartition("=")[0] in table.columns]
    directions = {}
    for item in parse_list(values, known_items=whole_values):
        name, _, sign = item.rpartition("=")
        if not name or sign.strip() not in _DIRECTIONS:
            raise ValueError(
                "--monotonic must be a column and +1 (the prediction may only rise with it) or -1 "
                f"(only fall), as in age=+1. It was {item!r}."
            )
        column = table.find_column(name, "--monotonic")
        if column in directions:
            raise ValueError(f"--monotonic names {column!r} twice.")
        directions[column] = _DIRECTIONS[sign.strip()]
    return {column: direction for column, direction in directions.items() if direction}
