"""A CSV file that is damaged is refused, or else read as the `csv` module reads it."""

import csv
import io
import random
import re

import pytest

from tests.seeds import seeds

HEADER = ["name", "count", "price"]
INSERTIONS = [b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"-", b"9", b";", b" ", b'""', b"x"]


def clean_file(generator):
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(HEADER)
    for _ in range(30):
        name = generator.choice(["ash", "elm, old", 'the "oak"', "yew"])
        writer.writerow([name, generator.randrange(1000), generator.randrange(1000) / 100])
    return text.getvalue().encode()


def damaged(content, generator):
    """Change the rows in one place."""
    start = generator.randrange(content.index(b"\n") + 1, len(content))
    end = start + generator.choice([0, 1, 1, 7, len(content)])
    return content[:start] + generator.choice([b"", b"", *INSERTIONS]) + content[end:]


def is_same(value, cell):
    cell = cell.strip(" \n\0")
    if isinstance(value, int | float):
        return value == float(cell.replace(" ", ""))
    return (value or "").strip('"') == cell.strip('"')


@pytest.mark.parametrize("seed", seeds(range(12), quick=[0, 1]))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damage_gives_the_cells_that_are_there_or_a_refusal(read, seed):
    generator = random.Random(seed)
    n_refused = 0
    for _ in range(25):
        content = damaged(clean_file(generator), generator)
        try:
            table = read(content)
        except ValueError as error:
            assert re.search(r"t\.csv.*(line|row|--encoding)", str(error)), content
            n_refused += 1
            continue
        text = io.StringIO(content.decode(), newline=None)
        header, *rows = (row for row in csv.reader(text, skipinitialspace=True) if "".join(row))
        assert list(table) == header == HEADER, content
        for row, values in zip(rows, zip(*table.values(), strict=True), strict=True):
            assert not any(row[len(values) :]), content
            assert all(map(is_same, values, row)), content
    assert 0 < n_refused < 25
