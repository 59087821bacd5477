"""Scores of predictions against labels, as fractions."""

import math

import numpy as np
from sklearn.metrics import roc_auc_score
from torch import Tensor

METRICS = ("accuracy", "balanced_accuracy", "precision", "auroc")


def score(log_probs: Tensor, labels: Tensor) -> dict[str, float]:
    """All `METRICS`.

    Balanced accuracy is the mean recall of the classes that occur, and precision is weighted by
    their sizes. AUROC is their mean one-against-the-rest, or NaN if only one occurs.
    """
    counts = confusion(log_probs.argmax(1), labels, log_probs.size(1)).double()
    hits, sizes = counts.diagonal(), counts.sum(1)
    return {
        "accuracy": float(hits.sum() / sizes.sum()),
        "balanced_accuracy": float((hits / sizes).nanmean()),
        "precision": float(hits / counts.sum(0).clamp(min=1) @ sizes / sizes.sum()),
        "auroc": _auroc(log_probs.double(), labels),
    }


def confusion(predicted: Tensor, labels: Tensor, num_classes: int) -> Tensor:
    """Counts `[true class, predicted class]`."""
    cells = labels * num_classes + predicted
    return cells.bincount(minlength=num_classes**2).view(num_classes, num_classes)


def _auroc(log_probs: Tensor, labels: Tensor) -> float:
    present = labels.unique().tolist()
    if len(present) < 2:
        return math.nan
    areas = []
    for label in present:
        others = [other for other in range(log_probs.size(1)) if other != label]
        # Log-odds still rank graphs whose probabilities have all rounded to 1.
        odds = (log_probs[:, label] - log_probs[:, others].logsumexp(1)).nan_to_num()
        areas.append(roc_auc_score((labels == label).numpy(), odds.numpy()))
    return float(np.mean(areas))
