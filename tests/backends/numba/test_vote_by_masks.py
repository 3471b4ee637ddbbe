"""Testing every split of a small tree finds the leaf that walking it does."""

import numpy as np
import pandas as pd
import pytest

from gputree import HistGradientBoostingRegressor
from gputree.backends.numba import vote_by_masks


@pytest.mark.parametrize("max_leaf_nodes", [2, 64, 65])
def test_masks_give_numpys_predictions(max_leaf_nodes, monkeypatch):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "gappy": np.where(random.random(3000) < 0.2, np.nan, random.normal(size=3000)),
            "whole": random.integers(-5, 5, 3000) * 2**60,
            "level": pd.Series(random.choice([*"abcdefg", None], 3000), dtype=object),
        }
    )
    y = frame["gappy"].fillna(3) + frame["whole"] / 2**62 + frame["level"].isin(["a", "e", None])
    y += random.normal(size=3000)
    model = HistGradientBoostingRegressor(
        max_iter=14 if max_leaf_nodes == 2 else 2, max_leaf_nodes=max_leaf_nodes, device="numpy"
    ).fit(frame, y)
    frame.loc[:9, "level"] = "unseen"
    frame.loc[:99, "whole"] = [np.iinfo(np.int64).min, np.iinfo(np.int64).max] * 50
    frame.loc[5:14, "gappy"] = [np.inf, -np.inf] * 5
    expected = model.predict(frame[:1111])

    calls = []
    vote = vote_by_masks.vote
    monkeypatch.setattr(vote_by_masks, "vote", lambda *args: calls.append(1) or vote(*args))
    assert (model.set_params(device="numba").predict(frame[:1111]) == expected).all()
    assert bool(calls) == (max_leaf_nodes <= 64)
