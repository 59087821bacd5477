"""A model's predictions beside those of its experts, their ensemble and the majority class."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from ogmm.evaluation.metrics import score
from ogmm.experts.classifier import Classifier
from ogmm.graphs.batching import Graphs
from ogmm.graphs.conform import labelled_part
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.gates import UniformGate
from ogmm.merging.mixer import Mixer
from ogmm.merging.model import MergedModel
from ogmm.merging.table import Table
from ogmm.runtime.errors import OGMMError, listing, warn
from ogmm.runtime.progress import track


@dataclass(frozen=True)
class Contender:
    """One row of a comparison, with its log-probabilities `[graphs, classes]` on the CPU."""

    name: str
    role: Literal["model", "expert", "ensemble", "majority"]
    log_probs: Tensor


def evaluate(model: Classifier, graphs: Graphs) -> pd.DataFrame:
    """Score a model on labelled graphs, beside everything that it should beat.

    Returns:
        One row, indexed by name, for the model, for each of a merge's experts, for their
        probability ensemble, and for always answering the majority class of these graphs. The
        columns are `role`, `graphs`, and `accuracy`, `balanced_accuracy`, class-weighted
        `precision` and `auroc` as fractions.
    """
    if not isinstance(model, Classifier):
        raise OGMMError(f"cannot evaluate a {type(model).__name__}; wrap it in ogmm.Expert")
    labelled, labels = labelled_part(model.conform(graphs), model.classes)
    rows = [*contenders(model, labelled), majority(labels, len(model.classes))]
    stuck = [
        r.name for r in rows if r.role != "majority" and len(r.log_probs.argmax(1).unique()) == 1
    ]
    if stuck and len(labels) > 1:
        warn(f"{listing(stuck)}: only one class is predicted, for all {len(labels)} graphs")
    return score_table(rows, labels)


def score_table(rows: list[Contender], labels: Tensor) -> pd.DataFrame:
    """The table that `evaluate` returns."""
    scores = [
        {"role": row.role, "graphs": len(labels), **score(row.log_probs, labels)} for row in rows
    ]
    return pd.DataFrame(scores, index=pd.Index([row.name for row in rows], name="model"))


@torch.no_grad()
def contenders(model: Classifier, graphs: GraphSet) -> list[Contender]:
    """The model, and for a merge each expert as it was given and their ensemble."""
    own, tables = [], []
    for batch in track(model.batches(graphs), "scoring"):
        own.append(model.log_probs(batch))
        if isinstance(model, MergedModel):
            tables.append(model.survey(batch))
    rows = [Contender(model.name, "model", torch.cat(own).cpu())]
    if isinstance(model, MergedModel):
        table = Table.join(tables)
        outputs = zip(model.experts, table.log_probs.cpu().unbind(1), strict=True)
        rows += [Contender(expert.name, "expert", log_probs) for expert, log_probs in outputs]
        average, _ = Mixer(model.panel, UniformGate(model.panel))(table)
        rows.append(Contender("ensemble", "ensemble", average.cpu()))
    return rows


def majority(labels: Tensor, num_classes: int) -> Contender:
    """Always the commonest of `labels`."""
    answers = one_hot(labels.bincount().argmax().expand(len(labels)), num_classes)
    return Contender("majority class", "majority", answers.float().log_softmax(1))
