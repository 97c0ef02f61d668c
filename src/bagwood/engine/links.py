"""Links: how the sums of an additive model become its answers."""

import math

import numpy as np

from ..data.arrays import Floats
from .kernel import exp, log, raise_two


class Link:
    """The identity: sums are scores, and scores are values or class shares."""

    name = "identity"

    def __call__(self, scores: Floats) -> Floats:
        """A classifier's probabilities."""
        return scores

    def __reduce__(self) -> str:
        """A copy or a pickle is the same object, so links can be compared by identity."""
        return self.name.upper()

    def scores(self, sums: Floats) -> Floats:
        return sums

    def sums(self, scores: Floats) -> Floats:
        """A regressor's, from its scores."""
        return scores

    def decision_line(self, width: int) -> tuple[float, float]:
        """The decision function, which SHAP values add up to, is `scale * scores - shift`."""
        return 1, 0


class Log(Link):
    """The sum is the logarithm of a count or an amount, so its terms act as factors."""

    name = "log"

    def scores(self, sums: Floats) -> Floats:
        return exp(sums.clip(-700, 700))

    def sums(self, scores: Floats) -> Floats:
        return log(scores)


class Softmax(Link):
    """Each class has a sum, which is its logit."""

    name = "softmax"

    def __call__(self, scores: Floats) -> Floats:
        return softmax(scores)


class Logit(Softmax):
    """Two classes have one sum, the second's log-odds. The first's score is 0."""

    name = "logit"

    def scores(self, sums: Floats) -> Floats:
        return np.column_stack([np.zeros(len(sums)), sums])


class Vote(Link):
    """AdaBoost's SAMME rule. The scores are each class's share of the vote."""

    name = "vote"

    def __call__(self, scores: Floats) -> Floats:
        return softmax(_margins(scores) / max(scores.shape[1] - 1, 1))

    def decision(self, scores: Floats) -> Floats:
        return 2 * (scores[:, 1] - scores[:, 0]) if scores.shape[1] == 2 else _margins(scores)

    def decision_line(self, width: int) -> tuple[float, float]:
        others = max(width - 1, 1)
        return (4, 2) if width == 2 else (width / others, 1 / others)


IDENTITY, LOG, SOFTMAX, LOGIT, VOTE = Link(), Log(), Softmax(), Logit(), Vote()
LINKS = {link.name: link for link in (IDENTITY, LOG, SOFTMAX, LOGIT, VOTE)}


def softmax(logits: Floats) -> Floats:
    # NumPy finds the maximum of short rows far sooner if they are stored by column.
    odds: Floats = logits - np.asfortranarray(logits).max(axis=1, keepdims=True)
    odds /= math.log(2)
    raise_two(odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def _margins(votes: Floats) -> Floats:
    n_classes = votes.shape[1]
    return (n_classes * votes - 1) / max(n_classes - 1, 1)
