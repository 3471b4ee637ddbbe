"""Benchmarks and checks. Run them from the top of the checkout.

| command                              | measures                                                 |
|--------------------------------------|----------------------------------------------------------|
| `python -m bench`                    | one tree's speed and memory, beside its peers'           |
| `python -m bench.forests`            | the same for forests                                     |
| `python -m bench.forest_accuracy`    | forests' held-out accuracy on real tables                |
| `python -m bench.boosting`           | boosting's speed and memory, beside its peers'           |
| `python -m bench.boosting_accuracy`  | its held-out loss on real tables, beside LightGBM's      |
| `python -m bench.drop_in`            | each option's and size's speed, beside scikit-learn's    |
| `python -m bench.many_levels`        | accuracy with categories of many levels                  |
| `python -m bench.categories`         | the speed of C4.5, and of CART on text columns           |
| `python -m bench.pruning`            | the time that each pruning method takes                  |
| `python -m bench.pruning_accuracy`   | each pruning method's size and accuracy on real tables   |
| `python -m bench.flights`            | how folds and scores change cost-complexity pruning      |
| `python -m bench.shap_speed`         | SHAP values' speed, beside `shap.TreeExplainer`'s        |
| `python -m bench.quantiles`          | prediction intervals, beside `quantile-forest`'s         |
| `python -m bench.importances`        | out-of-bag importances on Adult, beside held-out ones    |
| `python -m bench.cluster`            | Dask's speed, and the bytes that it sends                |
| `python -m bench.larger_than_memory` | peak memory on a table that no process can hold          |
| `python -m bench.scikit_learn_tests` | the share of scikit-learn's tests that our classes pass  |
| `python bench/gpu_check.py`          | whether a real card grows the CPU's trees, and how fast  |

A peer is another library that does the same job.
"""
