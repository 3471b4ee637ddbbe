"""The real tables, and other programs' results on them."""

import json
from pathlib import Path

import pandas as pd

from gputree.cli.adult import TRAINING_ROWS, load_adult

FOLDER = Path(__file__).parent / "data"
REFERENCES = json.loads((FOLDER / "references.json").read_text())


def load(name):
    if name == "adult":
        X, y, names = load_adult()
        return pd.DataFrame(X[:TRAINING_ROWS], columns=names).infer_objects(), y[:TRAINING_ROWS]
    frame = pd.read_csv(FOLDER / f"{name}.csv", keep_default_na=False, na_values=[""])
    return frame.iloc[:, :-1], frame.iloc[:, -1]
