"""The methods by which a tree or a forest leaves Python."""

from gputree.estimators.model import Model


class Deployable(Model):
    pass
