"""Training a built-in backbone, on labels or on a teacher's probabilities."""

from collections.abc import Iterator
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch

from ogmm.experts.backbones import Architecture, Backbone
from ogmm.experts.expert import Expert
from ogmm.graphs.batching import Graphs, as_sequence, collate, take
from ogmm.graphs.classes import unnamed_classes
from ogmm.graphs.conform import label_of, labelled_part
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.runtime.errors import OGMMError
from ogmm.runtime.progress import track
from ogmm.runtime.records import Record
from ogmm.runtime.seeding import Device, repeatable, require_device


class Schedule(Record):
    """How long and how fast a backbone learns: AdamW with a cosine decay, and no early stop."""

    steps: Annotated[int, Field(ge=1)] = 400
    batch_size: Annotated[int, Field(ge=1)] = 64
    learning_rate: Annotated[float, Field(gt=0)] = 0.01


def train_expert(
    graphs: Graphs,
    architecture: Architecture,
    schedule: Schedule | None = None,
    *,
    name: str,
    seed: int = 0,
    device: Device = "cpu",
) -> Expert:
    """Train a backbone on the labelled ones among `graphs`."""
    items = as_sequence(graphs)
    if not isinstance(items, GraphSet):
        count = max((label_of(graph, number) for number, graph in enumerate(items)), default=0) + 1
        items = GraphSet(items, Features.infer(items), unnamed_classes(count))
    labelled, labels = labelled_part(items, items.classes)
    if len(labels.unique()) < 2:
        raise OGMMError(f"cannot train {name!r}: all {len(labels)} graphs have the same class")
    return fit_backbone(labelled, labels, architecture, schedule or Schedule(), name, seed, device)


def fit_backbone(
    graphs: GraphSet,
    targets: Tensor,
    architecture: Architecture,
    schedule: Schedule,
    name: str,
    seed: int,
    device: Device,
) -> Expert:
    """Minimise the cross-entropy to `targets`: labels `[graphs]` or probabilities."""
    device = require_device(device)
    everything = collate(graphs, graphs.features, None).to(device)
    targets = targets.to(device)
    with repeatable(seed):
        model = Backbone(architecture, graphs.features, len(graphs.classes)).to(device)
        optimizer = torch.optim.AdamW(model.parameters(), schedule.learning_rate, fused=True)
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, schedule.steps)
        for chosen, batch in track(
            _draws(everything, schedule), f"training {name}", schedule.steps
        ):
            loss = cross_entropy(model(batch.x, batch.edge_index, batch.batch), targets[chosen])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            decay.step()
    return Expert(model, graphs.features, name, classes=graphs.classes)


def _draws(everything: Batch, schedule: Schedule) -> Iterator[tuple[Tensor, Batch]]:
    for _ in range(schedule.steps):
        chosen = torch.randperm(everything.num_graphs)[: schedule.batch_size].sort().values
        chosen = chosen.to(everything.x.device)
        yield chosen, take(everything, chosen)
