"""A fitted value as scikit-learn's public attributes, and back.

They are ordinary instance attributes, since tools look for them in `vars` and users assign them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from gputree.export.fitted import Fitted


def public_attributes(fitted: Fitted) -> dict[str, Any]:
    """Return the attributes that show `fitted`, but for `tree_` and `estimators_`."""
    attributes: dict[str, Any] = {"n_features_in_": len(fitted.schema.columns)}
    if fitted.feature_names is not None:
        attributes["feature_names_in_"] = np.array(fitted.feature_names, object)
    attributes["n_outputs_"] = fitted.n_outputs

    if fitted.classes and fitted.n_outputs == 1:
        attributes["classes_"] = fitted.classes[0]
        attributes["n_classes_"] = len(fitted.classes[0])
    elif fitted.classes:
        attributes["classes_"] = fitted.classes
        attributes["n_classes_"] = np.array([len(classes) for classes in fitted.classes])

    if fitted.max_features is not None:
        attributes["max_features_"] = fitted.max_features
    if fitted.device is not None:
        attributes["device_"] = fitted.device
    if fitted.pruning_table is not None:
        attributes["pruning_table_"] = Bunch(**fitted.pruning_table)
    if fitted.pruning_steps is not None:
        attributes["pruning_steps_"] = Bunch(**fitted.pruning_steps)
    if fitted.oob_importances is not None:
        attributes["oob_importances_"] = fitted.oob_importances
    if fitted.oob_predictions is not None:
        name = "oob_decision_function_" if fitted.classes else "oob_prediction_"
        attributes[name] = fitted.oob_predictions
    if fitted.oob_score is not None:
        attributes["oob_score_"] = fitted.oob_score
    return attributes


def with_attributes(fitted: Fitted, attributes: Mapping[str, Any]) -> Fitted:
    """Return `fitted` as these attributes describe it, which the user may have set or deleted.

    The columns and classes stay, since the trees refer to them by number.
    """
    names = attributes.get("feature_names_in_")
    return replace(
        fitted,
        feature_names=None if names is None else list(map(str, names)),
        device=attributes.get("device_"),
        max_features=attributes.get("max_features_"),
        pruning_table=attributes.get("pruning_table_"),
        pruning_steps=attributes.get("pruning_steps_"),
        oob_importances=attributes.get("oob_importances_"),
        oob_score=attributes.get("oob_score_"),
    )
