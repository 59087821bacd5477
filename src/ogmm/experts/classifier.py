"""What an expert and a merge have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from ogmm.graphs.batching import Graphs, batches, recollate
from ogmm.graphs.classes import Classes
from ogmm.graphs.conform import conform
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.storage import container
from ogmm.storage.atomic import PathLike
from ogmm.storage.container import Contents

if TYPE_CHECKING:
    from ogmm.experts.expert import Expert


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

    @abstractmethod
    def needed_experts(self) -> list[Expert]:
        """The experts that a prediction may run."""

    def dense_log_probs(self, batch: Batch) -> Tensor:
        """`log_probs` by the same steps for every batch, so that they can be traced."""
        return self.log_probs(batch)

    def forward(self, batch: Data) -> Tensor:
        return self.log_probs(recollate(batch, self.features, self.edge_features))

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

    def export_onnx(self, path: PathLike) -> None:
        """Write one self-contained ONNX file, atomically; it needs the `onnx` extra.

        The file takes `x` `[nodes, width]`, `edge_index` `[2, edges]`, `batch` `[nodes]` and, if
        there are edge features, `edge_attr` `[edges, width]`. Features have their layout's `dtype`,
        and indices are 64-bit integers. It returns `probabilities` `[graphs, classes]`. Its
        metadata holds `classes`, `features` and `edge_features` as JSON.

        Raises:
            OGMMError: An expert cannot be converted, or onnxruntime's answers on trial batches
                differ from this model's by more than 1e-4. Nothing is written.
        """
        from ogmm.experts.export import export_onnx  # which itself builds on this class

        export_onnx(self, path)

    def conform(self, graphs: Graphs) -> GraphSet:
        """`graphs` in this model's feature layout."""
        found = conform(graphs, self.features, self.classes, self.edge_features)
        for expert in self.needed_experts():
            expert.warn_of_unused(found)
        return found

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
        """Stay in eval mode, so that a surrounding training loop cannot move the statistics."""
        return super().train(False)
