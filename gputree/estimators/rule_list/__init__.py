"""A classification tree as a short ordered list of rules, in the manner of C4.5's.

| file | holds |
|---|---|
| `model.py` | `RuleList`, which users get |
| `fitted.py`, `conditions.py` | the value that it holds, and how rows meet its rules |
| `fit.py` | the way from a tree and its rows to that value, through the next three |
| `sample.py` | the rows that the search counts, as bits |
| `candidates.py` | a rule for each node, without its needless conditions |
| `selection.py` | which of those make the list, and in what order |
| `text.py`, `sql.py`, `saved.py` | the list for people, for databases and as a file |
"""
