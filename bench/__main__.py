"""One tree's speed beside its peers': `python -m bench`. Needs Linux and the `bench` extra."""

import argparse
import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

from bench import machine
from bench.datasets import flights_dataset, synthetic_dataset
from bench.single_tree import targets
from bench.single_tree.chart import save_chart
from bench.single_tree.results import Results
from bench.single_tree.variants import NOISE, TENFOLD, variants

_PACKAGES = ("numpy", "numba", "scikit-learn", "lightgbm", "xgboost")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the main table")
    parser.add_argument("--flights", metavar="FILE", help="see bench/flights.py")
    parser.add_argument("--only", nargs="*", metavar="WORD", help="other cases with these words")
    parser.add_argument("--slow", action="store_true", help="scikit-learn on 10 times the rows too")
    parser.add_argument("--json", type=Path, default=Path("speed.json"))
    parser.add_argument("--chart", type=Path, default=Path("speed.png"))
    return parser.parse_args()


def describe_environment() -> dict[str, object]:
    """Return what a reader needs to compare these times with another machine's."""
    bandwidths = {
        n_threads: round(machine.read_bandwidth(n_threads) / 1e9, 1)
        for n_threads in (1, machine.N_CORES)
    }
    return {
        "machine": machine.description(),
        "versions": {name: version(name) for name in _PACKAGES},
        "read_gb_per_second": bandwidths,
    }


def save_json(environment: dict[str, object], results: Results, path: Path) -> None:
    document = environment | {
        "runs": [run._asdict() for run in results.runs],
        "verdicts": [verdict._asdict() for verdict in results.verdicts],
    }
    path.write_text(json.dumps(document, indent=1, default=lambda scalar: scalar.item()))


def main() -> None:
    arguments = parse_arguments()

    def is_wanted(case: str) -> bool:
        return arguments.only is None or any(word in case for word in arguments.only)

    environment = describe_environment()
    for name, value in environment.items():
        print(f"{name}: {value}")
    print()

    results = Results()
    data = synthetic_dataset(arguments.rows)
    main_run = targets.main_table(results, data)
    table = f"{arguments.rows:,} rows by 28 columns"
    title = f"One tree of depth 12 on {table} ({environment['machine']})"
    save_chart(results.runs, title, arguments.chart)

    if is_wanted("fully grown"):
        targets.fully_grown(results, data)
    if is_wanted("new process"):
        targets.new_process(results)

    other_cases = variants(arguments.rows)
    if arguments.flights:
        other_cases["flights"] = partial(flights_dataset, arguments.flights)
    for case, make_dataset in other_cases.items():
        if not is_wanted(case):
            continue
        with_scikit_learn = arguments.slow or case != TENFOLD
        run = targets.variant(results, case, make_dataset(), with_scikit_learn)
        if case == TENFOLD:
            targets.tenfold(results, run, main_run)
        if case == NOISE:
            targets.noise(results, run, main_run)

    results.print_verdicts()
    save_json(environment, results, arguments.json)


if __name__ == "__main__":
    main()
