"""Profiles: the aggregate statistics that a model's owner can share in place of graphs."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from ogmm.experts.classifier import Classifier
from ogmm.graphs.batching import Graphs
from ogmm.graphs.conform import labelled_part
from ogmm.graphs.descriptors import describe, descriptor_names
from ogmm.runtime.errors import warn
from ogmm.runtime.records import Record

FEW_GRAPHS = 20


class Spread(Record):
    """The mean and standard deviation of one descriptor over the graphs."""

    mean: float
    std: NonNegativeFloat


class Profile(Record):
    """Everything that a profile holds.

    Attributes:
        class_counts: The number of graphs in each class, in the order of the expert's classes.
        descriptors: How the graphs' size, degrees and mix of features vary, by name.
    """

    class_counts: Annotated[tuple[NonNegativeInt, ...], Field(min_length=2)]
    descriptors: dict[str, Spread]


def measure_profile(model: Classifier, graphs: Graphs) -> Profile:
    """The profile of the labelled ones among `graphs`."""
    labelled, labels = labelled_part(model.conform(graphs), model.classes)
    if len(labels) < FEW_GRAPHS:
        warn(
            f"a profile of only {len(labels)} graphs is noisy, and reveals much about each of them"
        )
    values = torch.cat([describe(batch, model.features) for batch in model.batches(labelled)])
    columns = zip(descriptor_names(model.features), values.double().T, strict=True)
    return Profile(
        class_counts=tuple(labels.bincount(minlength=len(model.classes)).tolist()),
        descriptors={
            name: Spread(mean=_rounded(column.mean()), std=_rounded(column.std(correction=0)))
            for name, column in columns
        },
    )


def _rounded(value: torch.Tensor) -> float:
    return float(f"{value:.4g}")
