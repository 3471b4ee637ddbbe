"""The result of a fit: one frozen value, which prediction, exports, pruning and pickle read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np

from gputree.grow.forest import Bootstrap
from gputree.table.schema import Schema
from gputree.tree.packed import PackedTree
from gputree.tree.tree import Tree

#: A further result of a fit, in a form that the model file can hold.
Note = np.ndarray | int | float | str

#: The fields that are tables. Among the notes, each of their columns is named FIELD_COLUMN.
_TABLES = "pruning_table", "pruning_steps", "kept_targets"
#: Among the notes, the seed of a member whose `random_state` is None.
_NO_SEED = -1


class PackedTrees(Sequence[Tree]):
    """A forest's trees, which stay packed. Each is unpacked anew whenever it is read."""

    def __init__(self, packed: list[PackedTree], n_outputs: int) -> None:
        self.packed = packed
        self.n_outputs = n_outputs

    def __len__(self) -> int:
        return len(self.packed)

    @overload
    def __getitem__(self, index: int) -> Tree: ...

    @overload
    def __getitem__(self, index: slice) -> "PackedTrees": ...

    def __getitem__(self, index: int | slice) -> "Tree | PackedTrees":
        if isinstance(index, slice):
            return PackedTrees(self.packed[index], self.n_outputs)
        return self.packed[index].unpacked()


class Sampling(NamedTuple):
    """How a forest's members drew their rows, so that a member's seed gives its draw again."""

    bootstrap: Bootstrap | None  #: None if every member took each row once
    n_rows: int  #: the rows of positive weight, from which they drew
    rows: np.ndarray | None  #: [n_rows] those rows' numbers in X, or None if they are all of X


class Boosting(NamedTuple):
    """How a booster's trees make a prediction.

    They are regression trees, whose values include the learning rate. A row's *raw scores* start at
    `baseline`, and tree `t` then adds its leaf's value to score `t % n_scores`, in that order.
    """

    baseline: np.ndarray  #: [n_scores] float64. Two classes have one score, and more have one each.
    #: What turns raw scores into the prediction: "identity"; "log", by `exp(score)`; "logit", by
    #: `1 / (1 + exp(-score))` for the second class; "half_logit", the same of twice the score; or
    #: "softmax". The class is the one of the highest score, or the second if its score is positive.
    link: str
    #: As `train_score_` and `validation_score_`: Friedman's loss after each round, or Newton's
    #: score at the start and after each round. Without validation rows the second is empty.
    train_curve: np.ndarray
    validation_curve: np.ndarray
    #: With `subsample`, the loss of the rows out of the bag, at the start and after each round.
    out_of_bag_curve: np.ndarray = np.empty(0)
    metric: str = "loss"  #: the name of Newton's score
    stops_early: bool = False  #: whether the fit was free to stop before its last round

    @property
    def n_scores(self) -> int:
        return len(self.baseline)


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a fit has learned. Every array is on the host."""

    trees: Sequence[Tree]  #: one; a forest's, whose values are averaged; or a booster's
    schema: Schema
    feature_names: list[str] | None  #: the frame's, or those that the user gave an export
    classes: list[np.ndarray] | None  #: each output's, or None for regression
    #: [n_classes] what `class_weight` multiplied each class's rows by. Only of a single output.
    class_factors: np.ndarray | None = None
    device: str | None = None  #: the back end that trained
    max_features: int | None = None  #: the number of columns drawn at each node
    #: Each column's decimal mark or date format in the file that the command read, or "".
    file_formats: Sequence[str] | None = None
    target_name: str | None = None  #: the column of that file that held the targets

    # Of a single tree.
    pruning_table: Mapping[str, np.ndarray] | None = None
    pruning_steps: Mapping[str, np.ndarray] | None = None  #: a row for each node that was judged

    # Of a forest.
    seeds: Sequence[int | None] | None = (
        None  #: each member's `random_state`, or a booster's one seed
    )
    sampling: Sampling | None = None  #: which the model file does not keep
    oob_score: float | None = None
    oob_predictions: np.ndarray | None = None  #: class shares or numbers; not in the file either
    oob_importances: np.ndarray | None = None  #: [n_cols]
    kept_targets: Mapping[str, np.ndarray] | None = None  #: what quantiles are read from

    # Of a booster.
    boosting: Boosting | None = None

    @property
    def tree(self) -> Tree:
        """The only tree."""
        (only,) = self.trees
        return only

    @property
    def packed_trees(self) -> list[PackedTree]:
        """The trees that are held packed: a forest's or a member's, and otherwise none."""
        return self.trees.packed if isinstance(self.trees, PackedTrees) else []

    @property
    def n_outputs(self) -> int:
        if isinstance(self.trees, PackedTrees):
            return self.trees.n_outputs
        return self.trees[0].n_outputs

    @property
    def names(self) -> list[str]:
        """The columns' names: `feature_names`, or else x0, x1 and so on."""
        return self.feature_names or [f"x{column}" for column in range(len(self.schema.columns))]

    @property
    def notes(self) -> dict[str, Note]:
        """The further results that the model file keeps, under their names there."""
        notes: dict[str, Note | None] = {
            "device_": self.device,
            "max_features_": self.max_features,
            "oob_score_": self.oob_score,
            "oob_importances_": self.oob_importances,
            "target_name": self.target_name,
        }
        for table in _TABLES:
            for name, column in (getattr(self, table) or {}).items():
                notes[f"{table}_{name}"] = column
        if self.boosting is not None:
            for name, note in self.boosting._asdict().items():
                notes[f"boosting_{name}"] = note
        notes["class_factors"] = self.class_factors
        if self.file_formats is not None:
            notes["file_formats"] = np.array(self.file_formats, object)
        if self.seeds is not None:
            notes["seeds"] = np.array([_NO_SEED if seed is None else seed for seed in self.seeds])
        return {name: note for name, note in notes.items() if note is not None}


def _notes_of(notes: Mapping[str, Any], field: str) -> dict[str, Any]:
    """Return the notes that are named FIELD_PART, by PART."""
    prefix = f"{field}_"
    return {
        name.removeprefix(prefix): note for name, note in notes.items() if name.startswith(prefix)
    }


def fields_from_notes(notes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `Fitted` that its `notes` hold. Unknown notes are left out."""
    tables = {table: _notes_of(notes, table) or None for table in _TABLES}
    boosting = _notes_of(notes, "boosting")
    file_formats = None
    if "file_formats" in notes:
        file_formats = np.ravel(notes["file_formats"]).tolist()
    seeds = None
    if "seeds" in notes:
        seeds = [None if seed == _NO_SEED else seed for seed in np.ravel(notes["seeds"]).tolist()]
    return {
        "device": notes.get("device_"),
        "max_features": notes.get("max_features_"),
        "oob_score": notes.get("oob_score_"),
        "oob_importances": notes.get("oob_importances_"),
        "target_name": notes.get("target_name"),
        "boosting": Boosting(**boosting) if boosting else None,
        **tables,
        "class_factors": notes.get("class_factors"),
        "seeds": seeds,
        "file_formats": file_formats,
    }
