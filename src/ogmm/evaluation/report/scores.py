"""The sections on how good the answers are: scores, calibration and confusion."""

import torch
from torch import Tensor

from ogmm.evaluation.comparison import Contender, majority, score_table
from ogmm.evaluation.metrics import confusion
from ogmm.evaluation.report import figures
from ogmm.evaluation.report.blocks import (
    BLANK,
    Cell,
    Gallery,
    Grid,
    Row,
    Section,
    barred,
    counted,
    percent,
    shaded,
)
from ogmm.evaluation.report.observations import Observed

BINS = 10

_HEADINGS = {
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "auroc": "AUROC",
}


def scores(seen: Observed) -> Section:
    """The table of `evaluate`, best first."""
    contenders = [*seen.rows, majority(seen.labels, len(seen.classes))]
    table = score_table(contenders, seen.labels)[list(_HEADINGS)]
    values = table.to_numpy()
    rows = []
    for index in (-values[:, 0]).argsort(stable=True):
        own, best = values[index], values[index] == values.max(0)
        rest = [Cell(percent(v), strong=top) for v, top in zip(own[1:], best[1:], strict=True)]
        rows.append(_row(contenders[index], [barred(own[0], best[0]), *rest]))
    return Section(
        "scores",
        "Scores",
        "Higher is better, and the best of each column is bold. Balanced accuracy is the share of "
        "each class's graphs that a model gets right, averaged over the classes, so always giving "
        "the commonest answer gains nothing.",
        [
            Grid("", "Model", list(_HEADINGS.values()), rows),
            "Precision is the share of answers for a class that are right, weighted by the "
            "classes' sizes. AUROC says how well the probabilities rank the graphs; 50% is chance. "
            "Scores are too high on graphs that a model was trained or fitted on.",
        ],
    )


def answers(seen: Observed) -> Section:
    """What can be said in place of scores without labels: how often each class is the answer."""
    rows = []
    for contender in seen.rows:
        counts = contender.log_probs.argmax(1).bincount(minlength=len(seen.classes))
        rows.append(_row(contender, [shaded(share) for share in (counts / len(seen)).tolist()]))
    return Section(
        "answers",
        "Predicted classes",
        "Each row shows how often a model answers each class. One that is far from the mix you "
        f"expect is probably biased on these graphs. {seen.source}",
        [Grid("", "Model", seen.classes, rows)],
    )


def calibration(seen: Observed) -> Section:
    """A reliability diagram and a confusion matrix, for the model and for a merge's ensemble."""
    shown = [row for row in seen.rows if row.role != "expert"]
    pictures = []
    for row in shown:
        confidence, accuracy, shares = reliability(row.log_probs, seen.labels)
        error = 100 * float((confidence - accuracy).abs() @ shares)
        caption = f"{row.name}: off by {error:.1f} points on average"
        pictures.append(figures.reliability(confidence, accuracy, shares, caption))
    return Section(
        "calibration",
        "Calibration and confusion",
        "Of the graphs on which a well-calibrated model is 80% sure, it gets 80% right: its dots "
        "lie on the diagonal. Dots below it mean overconfidence, and larger dots hold more graphs. "
        "In the tables, each row counts what one class's graphs were taken for: blue is right, and "
        "orange is wrong.",
        [Gallery("", pictures), *(_confusion(row, seen) for row in shown)],
    )


def balanced_accuracy(predicted: Tensor, labels: Tensor) -> float:
    """The mean recall of the classes that occur."""
    return float((labels.bincount((predicted == labels).double()) / labels.bincount()).nanmean())


def reliability(log_probs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean confidence, the accuracy and the share of graphs in each occupied confidence bin."""
    confidence, predicted = log_probs.double().exp().nan_to_num().max(1)
    bins = torch.bucketize(confidence, torch.linspace(0, 1, BINS + 1)[1:-1].double())
    counts = bins.bincount().double()
    means = [bins.bincount(v.double()) / counts for v in (confidence, predicted == labels)]
    return means[0][counts > 0], means[1][counts > 0], counts[counts > 0] / len(labels)


def _row(contender: Contender, cells: list[Cell]) -> Row:
    tag = {"expert": "expert", "ensemble": "baseline", "majority": "baseline"}
    return Row(contender.name, cells, tag.get(contender.role, ""), contender.role == "model")


def _confusion(contender: Contender, seen: Observed) -> Grid:
    counts = confusion(contender.log_probs.argmax(1), seen.labels, len(seen.classes)).tolist()
    rows = []
    for label, (name, own) in enumerate(zip(seen.classes, counts, strict=True)):
        size = sum(own)
        cells = [
            Cell(f"{count:,}", count / size * (1 if answer == label else -1)) if size else BLANK
            for answer, count in enumerate(own)
        ]
        rows.append(Row(name, cells, counted(size, "graph")))
    columns = [f"taken for {name}" for name in seen.classes]
    return Grid(f"Answers of {contender.name}", "True class", columns, rows)
