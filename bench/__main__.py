"""One tree's speed beside its peers': `python -m bench`. Needs Linux and the `bench` extra."""

import argparse
import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

from bench import chart, machine, shapes, targets
from bench.record import Record

_PACKAGES = "numpy", "numba", "scikit-learn", "lightgbm", "xgboost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the main table")
    parser.add_argument("--flights", metavar="FILE", help="see bench/flights.py")
    parser.add_argument("--only", nargs="*", metavar="WORD", help="other cases with these words")
    parser.add_argument("--slow", action="store_true", help="scikit-learn on 10 times the rows too")
    parser.add_argument("--json", type=Path, default=Path("speed.json"))
    parser.add_argument("--chart", type=Path, default=Path("speed.png"))
    given = parser.parse_args()

    def wanted(case: str) -> bool:
        return given.only is None or any(word in case for word in given.only)

    about = {
        "machine": machine.name(),
        "versions": {name: version(name) for name in _PACKAGES},
        "read_gb_per_second": {n: round(machine.bandwidth(n) / 1e9, 1) for n in (1, targets.CORES)},
    }
    print(*(f"{name}: {value}" for name, value in about.items()), "", sep="\n")
    record, shape = Record(), shapes.synthetic(given.rows)
    base = targets.main_table(record, shape)
    title = f"One tree of depth 12 on {given.rows:,} rows by 28 columns ({about['machine']})"
    chart.draw(record.runs, title, given.chart)
    if wanted("fully grown"):
        targets.fully_grown(record, shape)
    if wanted("new process"):
        targets.new_process(record)
    others = shapes.others(given.rows)
    others |= {"flights": partial(shapes.flights, given.flights)} if given.flights else {}
    for case in filter(wanted, others):
        longer = case == "10 times the rows"
        run = targets.other_shape(record, case, others[case](), given.slow or not longer)
        if longer:
            record.at_most(case, "times the time", run.seconds / base.seconds, 12)
            record.at_most(case, "times the memory", run.peak_bytes / base.peak_bytes, 10)
    record.print_verdicts()
    found = {
        name: [own._asdict() for own in getattr(record, name)] for name in ("runs", "verdicts")
    }
    given.json.write_text(json.dumps(about | found, indent=1, default=lambda value: value.item()))


if __name__ == "__main__":
    main()
