"""The losses that a booster can lower, with the targets that each can take."""

from typing import NamedTuple

from gputree.backends.records.boosting import (
    ABSOLUTE,
    BINOMIAL,
    EXPONENTIAL,
    GAMMA_DEVIANCE,
    HUBER,
    MULTINOMIAL,
    PINBALL,
    POISSON_DEVIANCE,
    SQUARED,
)

#: Within these, no gradient or loss overflows. See MAX_EXPONENT.
MAX_TARGET = 1e100
MAX_SCORE = 1e150

_LINKS = {
    BINOMIAL: "logit",
    MULTINOMIAL: "softmax",
    EXPONENTIAL: "half_logit",
    POISSON_DEVIANCE: "log",
    GAMMA_DEVIANCE: "log",
}

#: The kind of `Loss` for each value of a regressor's `loss`.
REGRESSION_KINDS = {
    "squared_error": SQUARED,
    "absolute_error": ABSOLUTE,
    "quantile": PINBALL,
    "huber": HUBER,
    "poisson": POISSON_DEVIANCE,
    "gamma": GAMMA_DEVIANCE,
}


class LossFunction(NamedTuple):
    """A loss, as one fit applies it."""

    name: str  #: the estimator's `loss`
    kind: int  #: as in `Loss`
    n_scores: int = 1
    #: Of PINBALL, the quantile to predict. Of HUBER, the share of residuals that are squared.
    quantile: float = 0.5

    @classmethod
    def of_classes(cls, name: str, n_classes: int) -> "LossFunction":
        if name == "log_loss":
            return cls(name, BINOMIAL) if n_classes == 2 else cls(name, MULTINOMIAL, n_classes)
        if n_classes > 2:
            raise ValueError(
                f"loss='{name}' is only suitable for a binary classification problem, but y has "
                f"{n_classes} classes. Use loss='log_loss'."
            )
        return cls(name, EXPONENTIAL)

    @property
    def link(self) -> str:
        """As in `Boosting`."""
        return _LINKS.get(self.kind, "identity")

    @property
    def classifies(self) -> bool:
        return self.kind in (BINOMIAL, MULTINOMIAL, EXPONENTIAL)

    @property
    def has_curvature(self) -> bool:
        """Whether its hessian differs from row to row. The others' count as 1."""
        return self.kind > HUBER

    @property
    def best_quantile(self) -> float | None:
        """The quantile of the targets that is, or for HUBER leads to, the best constant."""
        return {ABSOLUTE: 0.5, HUBER: 0.5, PINBALL: self.quantile}.get(self.kind)

    def check_targets(self, least: float, greatest: float, name: str) -> None:
        """Refuse a range of targets that the loss cannot take. Messages call them `name`."""
        if self.kind == POISSON_DEVIANCE and least < 0:
            raise ValueError(f"loss='poisson' requires non-negative y, but {name} has {least:g}.")
        if self.kind == GAMMA_DEVIANCE and least <= 0:
            raise ValueError(
                f"loss='gamma' requires strictly positive y, but {name} has {least:g}."
            )
        if max(-least, greatest) > MAX_TARGET:
            raise ValueError(f"{name} has values beyond {MAX_TARGET:g}. Scale it down.")
