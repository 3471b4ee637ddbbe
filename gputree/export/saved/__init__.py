"""The model file, as `docs/model-file.md` describes it. What was written must stay readable.

| file | holds |
|---|---|
| `document.py` | the file as a whole |
| `columns.py`, `trees.py` | its columns and its trees |
| `notes.py`, `boosters.py` | checks of the further results of a fit, and of a booster |
| `values.py` | arrays and Python values as strict JSON |
| `words.py` | the words that stand for the library's enums |
"""
