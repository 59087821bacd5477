"""How sure a difference between two models' scores on the same graphs is."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

RESAMPLES = 10_000


@dataclass(frozen=True)
class Gain:
    """A difference in balanced accuracy, as a fraction, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high


def paired_gain(ours: Tensor, theirs: Tensor, labels: Tensor, seed: int = 0) -> Gain:
    """The balanced accuracy of the answers `ours` less that of `theirs`; all are `[graphs]`.

    The interval is a percentile bootstrap that resamples graphs within each class, the same ones
    for both models. A graph is a loss, a draw or a win, so a resample is one multinomial draw, and
    its cost does not grow with the number of graphs.
    """
    rng = np.random.default_rng(seed)
    outcomes = (ours == labels).long() - (theirs == labels).long()
    values, resampled = [], []
    for label in labels.unique():
        counts = (outcomes[labels == label] + 1).bincount(minlength=3).numpy()
        size = counts.sum()
        losses, _, wins = rng.multinomial(size, counts / size, RESAMPLES).T
        values.append((counts[2] - counts[0]) / size)
        resampled.append((wins - losses) / size)
    low, high = np.quantile(np.mean(resampled, axis=0), [0.025, 0.975])
    return Gain(float(np.mean(values)), float(low), float(high))
