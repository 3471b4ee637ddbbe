"""The file as a whole: its header, columns and classes around the trees."""

import codecs
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from gputree.export.fitted import Fitted, Note, fields_from_notes
from gputree.export.saved.boosters import check_booster, check_note_names, is_booster
from gputree.export.saved.columns import read_column, write_column
from gputree.export.saved.notes import check_notes
from gputree.export.saved.trees import read_tree, write_tree
from gputree.export.saved.values import Reader, Writer, field, require, shape_of
from gputree.export.saved.words import MISSING_RULES, missing_word
from gputree.table.schema import Schema
from gputree.tree.tree import Tree
from gputree.version import __version__

FORMAT = "gputree model"
#: Raise this with any change that an earlier release would misread, and go on reading the others.
VERSION = 2
#: Trees and forests need nothing later, so they are written as every release reads them.
_FIRST_VERSION = 1
_BOOSTER_VERSION = 2
#: A booster has many small trees, so all but their shortest arrays are packed.
_MAX_LISTED_IN_BOOSTER = 8
#: A forest of about 200 million nodes.
MAX_FILE_BYTES = 4 << 30
_MAX_OUTPUTS = 2**20

#: What the contents of a damaged file can raise.
_CONTENT_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, zlib.error)


class Saved(NamedTuple):
    """What a model file holds."""

    estimator: str  #: the name of a public class
    parameters: dict[str, Any]
    fitted: Fitted


def _check_size(n_bytes: int) -> None:
    require(n_bytes <= MAX_FILE_BYTES, f"it exceeds the limit of {MAX_FILE_BYTES / 2**30:g} GiB")


def write(path: Path, saved: Saved) -> None:
    """Write the file, one tree at a time. Refuse a model that `read` would."""
    try:
        check_notes(saved.fitted)
        if saved.fitted.boosting is not None:
            check_booster(saved.fitted, _count_rounds(saved.fitted))
        with path.open("wb") as file:
            n_bytes = 0
            for text in _text_in_pieces(saved):
                # UTF-8 has no lone surrogates. Python's escape for one is also JSON's.
                n_bytes += file.write(text.encode(errors="backslashreplace"))
                _check_size(n_bytes)
    except ValueError as error:
        raise ValueError(f"The model cannot be saved: {error}.") from None


def _count_rounds(fitted: Fitted) -> int:
    assert fitted.boosting is not None
    return len(fitted.trees) // fitted.boosting.n_scores


def _text_in_pieces(saved: Saved) -> Iterator[str]:
    """Yield the JSON text, with a line for each field and for each array of a tree."""
    writer = Writer() if saved.fitted.boosting is None else Writer(_MAX_LISTED_IN_BOOSTER)
    yield "{" + _field_lines(_header(writer, saved), indent=" ")
    yield ',\n "trees": ['
    for index, tree in enumerate(saved.fitted.trees):
        if index > 0:
            yield ","
        yield "\n  {" + _field_lines(write_tree(writer, tree), indent="   ") + "\n  }"
    yield "\n ]\n}\n"


def _field_lines(record: dict[str, Any], indent: str) -> str:
    return ",".join(
        f'\n{indent}"{name}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
        for name, value in record.items()
    )


def _header(writer: Writer, saved: Saved) -> dict[str, Any]:
    """Return every field but the trees."""
    fitted = saved.fitted
    header = {
        "format": FORMAT,
        "version": _FIRST_VERSION,
        "written_by": __version__,
        "estimator": saved.estimator,
        "parameters": {
            name: writer.value(value, lenient=True) for name, value in saved.parameters.items()
        },
        "feature_names": fitted.feature_names,
        "columns": [write_column(writer, column) for column in fitted.schema.columns],
        "classes": list(map(writer.array, fitted.classes)) if fitted.classes else None,
        "notes": {name: writer.value(note) for name, note in fitted.notes.items()},
        "missing": missing_word(fitted.trees[0].missing),
    }
    if fitted.boosting is not None:
        header["version"] = _BOOSTER_VERSION
        header["rounds"] = _count_rounds(fitted)
    return header


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turn whatever the contents of a file cause into one ValueError that names it."""
    try:
        yield
    except _CONTENT_ERRORS as error:
        reason = str(error).rstrip(".")
        if isinstance(error, json.JSONDecodeError):
            reason = f"it is cut short or damaged at line {error.lineno}"
        raise ValueError(f"{path} cannot be loaded: {reason}.") from None


def read(path: Path) -> Saved:
    """Read the file, and check all of it. Call this within `errors_naming`."""
    not_a_model = "it is not a model file that `save` wrote"
    with path.open("rb") as file:
        # A large file of another kind is refused before it is read.
        start = file.peek().removeprefix(codecs.BOM_UTF8).lstrip()
        require(start.startswith(b"{"), not_a_model)
        _check_size(path.stat().st_size)
        record = json.loads(file.read().decode("utf-8-sig"))
    require(record.get("format") == FORMAT, not_a_model)

    version = field(record, "version", int)
    require(
        version <= VERSION,
        f"it has version {version} of the format, and this release reads up to {VERSION}. "
        "Upgrade gputree",
    )
    require(version > 0, f"the format has no version {version}")

    reader = Reader()
    parameters = reader.values_by_name(field(record, "parameters", dict))
    return Saved(field(record, "estimator", str), parameters, _read_fitted(reader, record))


def _read_fitted(reader: Reader, record: dict[str, Any]) -> Fitted:
    columns = [read_column(reader, column) for column in field(record, "columns", list)]
    require(columns, "it has no columns")
    schema = Schema.of(columns)

    names = field(record, "feature_names", list, NoneType)
    if names is not None:
        all_text = set(map(type, names)) == {str}
        require(
            all_text and len(names) == len(columns), "'feature_names' does not name each column"
        )

    classes = _read_classes(reader, field(record, "classes", list, NoneType))
    notes = reader.values_by_name(field(record, "notes", dict))
    require(all(isinstance(note, Note) for note in notes.values()), "a note has the wrong type")
    has_rounds = "rounds" in record or is_booster(notes)
    if has_rounds:
        require(record["version"] >= _BOOSTER_VERSION, "version 1 of the format has no boosters")
        check_note_names(notes)

    word = field(record, "missing", str)
    require(word in MISSING_RULES, f"{word!r} is not a rule for missing values")
    missing = MISSING_RULES[word]
    tree_records = field(record, "trees", list)
    require(tree_records, "it has no trees")
    # Whatever a booster predicts, its trees hold one number a node.
    value_shape = (1, 1) if has_rounds else _value_shape(classes, tree_records[0])
    trees = [read_tree(reader, tree, schema, missing, value_shape) for tree in tree_records]
    fitted = Fitted(trees, schema, names, classes, **fields_from_notes(notes))
    check_notes(fitted)
    if has_rounds:
        check_booster(fitted, field(record, "rounds", int))
    else:
        for tree in trees:
            _check_shares(tree, classes or [])
    return fitted


def _value_shape(classes: list[np.ndarray] | None, first_tree: Any) -> tuple[int, int]:
    """Return the shape of a node's value: for each output, a number or the classes' shares."""
    if classes:
        return len(classes), max(map(len, classes))
    shape = shape_of(field(first_tree, "value", dict))
    require(len(shape) == 3 and 0 < shape[1] <= _MAX_OUTPUTS, "'value' has the wrong shape")
    return shape[1], 1


def _read_classes(reader: Reader, records: list[Any] | None) -> list[np.ndarray] | None:
    if records is None:
        return None
    by_output = [reader.array(record) for record in records]
    fault = "'classes' does not list distinct classes"
    require(by_output, fault)
    for classes in by_output:
        require(classes.ndim == 1 and len(set(classes)) == len(classes) > 0, fault)
    return by_output


def _check_shares(tree: Tree, classes: list[np.ndarray]) -> None:
    for output, output_classes in enumerate(classes):
        shares = tree.value[:, output]
        padding = shares[:, len(output_classes) :]
        are_shares = shares.min() >= 0 and not padding.any() and np.allclose(shares.sum(axis=1), 1)
        require(are_shares, "a node's class shares do not add up to 1")
