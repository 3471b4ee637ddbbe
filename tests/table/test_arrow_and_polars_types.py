"""Every type of Arrow and Polars is fitted, or refused by the name of its column."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gputree import DecisionTreeClassifier

Y = [0, 0, 1, 1, 1]
#: Two values of each type.
FITTED = {
    **dict.fromkeys([pa.int8(), pa.uint64(), pa.float32(), pa.date32(), pa.duration("ms")], (1, 2)),
    pa.timestamp("ns", "Europe/Oslo"): (1, 2),
    pa.date64(): (0, 86_400_000),
    pa.bool_(): (True, False),
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], ("a", "b")),
    **dict.fromkeys([pa.binary(), pa.binary(1), pa.binary_view()], (b"a", b"b")),
    **dict.fromkeys([pa.decimal128(5, 1), pa.decimal256(5, 1)], (Decimal("1.1"), Decimal("2.5"))),
}
REFUSED = {
    pa.time64("us"): (1, 2),
    pa.list_(pa.int8()): ([1], [2]),
    pa.list_view(pa.int8()): ([1], [2]),
    pa.struct({"a": pa.int8()}): ({"a": 1}, {"a": 2}),
    pa.month_day_nano_interval(): ((1, 1, 1), (2, 2, 2)),
}
FRAMES = {"arrow": lambda X: X, "pandas": lambda X: X.to_pandas(types_mapper=pd.ArrowDtype)}

each_frame = pytest.mark.parametrize("frame", FRAMES)
with_and_without_nulls = pytest.mark.parametrize("has_null", [False, True])


def cells(pair, has_null):
    first, second = pair
    return [first, first, second, second, None if has_null else second]


def assert_is_fitted(X):
    assert DecisionTreeClassifier().fit(X, Y).predict(X).tolist() == Y


@each_frame
@with_and_without_nulls
def test_arrows_types(frame, has_null):
    for arrow_type, pair in FITTED.items():
        assert_is_fitted(
            FRAMES[frame](pa.table({"c": pa.array(cells(pair, has_null), arrow_type)}))
        )
    texts = pa.array(cells("ab", has_null))
    for encoded in (texts.dictionary_encode(), pc.run_end_encode(texts)):
        assert_is_fitted(FRAMES[frame](pa.table({"c": encoded})))
    for arrow_type, pair in REFUSED.items():
        X = FRAMES[frame](pa.table({"c": pa.array(cells(pair, has_null), arrow_type)}))
        with pytest.raises(TypeError, match="column 'c'"):
            DecisionTreeClassifier().fit(X, Y)


@with_and_without_nulls
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a", "b"])], ids=str)
def test_polars_text_also_as_arrow(dtype, has_null):
    X = pl.DataFrame({"c": pl.Series(cells("ab", has_null), dtype=dtype)})
    assert_is_fitted(X)
    assert_is_fitted(pa.table(X))


@with_and_without_nulls
def test_integers_of_128_bits_are_read_as_far_as_they_fit_64(has_null):
    def column(*pair):
        return pl.DataFrame({"c": pl.Series(cells(pair, has_null), dtype=pl.Int128)})

    assert_is_fitted(column(-1, 2))
    if not has_null:
        assert_is_fitted(column(2**64 - 2, 2**64 - 1))
    with pytest.raises(ValueError, match=r"column 'c'.*beyond 64 bits"):
        DecisionTreeClassifier().fit(column(1, 2**100), Y)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([False, False, True, True, True], dtype=object),
        pd.Series(Y, dtype=object),
        pd.cut(pd.Series(Y), 2),
        pd.Series(Y).astype("M8[s]"),
        pl.Series(Y, dtype=pl.Int128),
        pa.table(pl.DataFrame({"y": pl.Series(list("aabbb"), dtype=pl.Categorical)}))["y"],
    ],
    ids=["booleans", "integers", "intervals", "dates", "128 bits", "views"],
)
def test_score_takes_the_labels_that_fit_does(y):
    model = DecisionTreeClassifier().fit([[0], [0], [1], [1], [1]], y)
    assert model.score([[0], [1], [1], [1], [1]], y, sample_weight=[1, 4, 1, 1, 1]) == 0.5


def test_score_refuses_text_for_numbers():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="Mix of label input types"):
        model.score([[0], [1]], ["0", "1"])
