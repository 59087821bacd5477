"""What an expert and a merge have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from ogmm.graphs.batching import Graphs, assemble, batches
from ogmm.graphs.classes import Classes
from ogmm.graphs.conform import conform
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.storage import container
from ogmm.storage.atomic import PathLike
from ogmm.storage.container import Contents


class Classifier(nn.Module, ABC):
    """A frozen graph classifier. Called on a `Batch`, it returns log-probabilities.

    Attributes:
        name: What tables and messages call it.
        features: The layout of the `x` that it takes.
        edge_features: The layout of `edge_attr`, or `None` if it takes none.
        classes: The class of each output column.
    """

    name: str
    features: Features
    edge_features: Features | None
    classes: Classes

    @abstractmethod
    def log_probs(self, batch: Batch) -> Tensor:
        """Log-probabilities `[graphs, classes]` for a checked batch."""

    @abstractmethod
    def contents(self) -> Contents:
        """What a file of this model holds."""

    def forward(self, batch: Data) -> Tensor:
        whole = batch.batch is None
        sizes = batch.edge_index.new_tensor([batch.num_nodes]) if whole else batch.batch.bincount()
        x = batch.x.reshape(batch.num_nodes, -1).to(self.features.dtype)
        edge_attr = None
        if self.edge_features is not None:
            edge_attr = batch.edge_attr.reshape(-1, self.edge_features.width)
            edge_attr = edge_attr.to(self.edge_features.dtype)
        return self.log_probs(assemble(x, batch.edge_index, sizes, edge_attr))

    @torch.no_grad()
    def predict_proba(self, graphs: Graphs) -> Tensor:
        """Probabilities `[graphs, classes]`, in the order of `classes`, on the CPU.

        `graphs` is a list of `Data`, a dataset, a `DataLoader`, a `Batch` or a list of NetworkX
        graphs. A graph's prediction never depends on the others.
        """
        parts = [self.log_probs(batch).exp().cpu() for batch in self.batches(graphs)]
        return torch.cat(parts) if parts else torch.zeros(0, len(self.classes))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, atomically, which `ogmm.load` opens."""
        container.write(path, self.contents())

    def conform(self, graphs: Graphs) -> GraphSet:
        """`graphs` in this model's feature layout."""
        return conform(graphs, self.features, self.classes, self.edge_features)

    def batches(self, graphs: Graphs) -> Iterator[Batch]:
        """`graphs` as checked batches on this model's device."""
        device = self.device
        for batch in batches(self.conform(graphs), self.features, self.edge_features):
            yield batch.to(device)

    @property
    def device(self) -> torch.device:
        """Where the weights are; move them with `to`."""
        return next(chain(self.parameters(), self.buffers()), torch.zeros(0)).device

    def train(self, mode: bool = True) -> Self:
        """Stay in eval mode, so that a training loop around this model cannot move its statistics."""
        return super().train(False)
