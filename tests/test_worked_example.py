"""The manual's worked example shows what its code prints, and those are the textbook's figures."""

import io
from contextlib import redirect_stdout
from itertools import pairwise

import pytest

from tests.real import FOLDER
from tests.test_docs import BLOCK, ROOT

PAGE = (ROOT / "docs" / "worked-example.md").read_text(encoding="utf-8")


def test_each_block_prints_what_the_page_shows(monkeypatch):
    monkeypatch.chdir(FOLDER)
    names = {}
    n_compared = 0
    for (language, code), (_, shown) in pairwise(BLOCK.findall(PAGE)):
        if language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            assert printed.getvalue().split() == shown.split()
            n_compared += 1
    assert n_compared == PAGE.count("```python")


@pytest.mark.parametrize(
    "figures",
    [
        "色泽 0.108 1.580 0.068 0.427",
        "根蒂 0.143 1.402 0.102 0.422",
        "敲声 0.141 1.333 0.106 0.424",
        "纹理 0.381 1.447 0.263 0.277",
        "脐部 0.289 1.549 0.187 0.345",
        "触感 0.006 0.874 0.007 0.494",
        "entropy 0.998; {否: 9, 是: 8}; 纹理: gain 0.381",
        "根蒂: gain 0.458",
        "脐部: gain 0.275",
        "unpruned: leaves 11, accuracy 42.9%",
        "pre-pruned: leaves 3, accuracy 71.4%",
        "post-pruned: leaves 7, accuracy 71.4%",
    ],
)
def test_the_output_has_the_textbooks_figures(figures):
    outputs = [text for language, text in BLOCK.findall(PAGE) if language == "text"]
    assert figures in " ".join("".join(outputs).split())
