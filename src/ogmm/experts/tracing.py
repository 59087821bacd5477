"""A model in a form that `torch.export` can follow, whatever the size of the batch."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ogmm.experts.classifier import Classifier
from ogmm.experts.expert import Expert, Reading, frozen_copy, run_model


class Traceable(nn.Module):
    """A copy of `model`, on the CPU, from the tensors of a batch to probabilities.

    Only the experts are replaced, so a merge's gate and mixer are traced from their own code.
    """

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        needed = model.needed_experts()
        stand_ins = {
            id(expert): _StandIn(expert) if expert in needed else _Absent(expert)
            for expert in model.modules()
            if isinstance(expert, Expert)
        }
        self.model = copy.deepcopy(model, stand_ins)
        self.cpu().eval()

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, edge_attr: Tensor | None = None
    ) -> Tensor:
        graphs = _PlainBatch(x, edge_index, batch, edge_attr, int(batch.max()) + 1)
        return self.model.dense_log_probs(graphs).exp()


@dataclass
class _PlainBatch:
    """What models read from a `Batch`, without the storage classes that a tracer cannot enter."""

    x: Tensor
    edge_index: Tensor
    batch: Tensor
    edge_attr: Tensor | None
    num_graphs: int
    edge_weight: None = None
    pos: None = None
    y: None = None

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def __contains__(self, key: str) -> bool:
        return getattr(self, key, None) is not None

    def __copy__(self) -> Self:
        return replace(self)

    def to(self, *args: object, **kwargs: object) -> Self:
        return self

    @property
    def num_nodes(self) -> int:
        return self.x.size(0)

    @property
    def num_edges(self) -> int:
        return self.edge_index.size(1)

    @property
    def batch_size(self) -> int:
        return self.num_graphs

    @property
    def ptr(self) -> Tensor:
        sizes = self.batch.new_zeros(self.num_graphs + 1)
        return sizes.scatter_add(0, self.batch + 1, torch.ones_like(self.batch)).cumsum(0)


class _StandIn(nn.Module):
    """An expert whose BatchNorm layers are tapped in advance, since a tracer cannot add hooks."""

    def __init__(self, expert: Expert) -> None:
        super().__init__()
        self.findings, self.edge_features = expert.findings, expert.edge_features
        self.model = frozen_copy(expert.model)
        for layer in self.model.modules():
            if type(layer).forward is _BatchNorm.forward and layer.running_mean is not None:
                layer.__class__ = _AffineNorm
        self.inputs: dict[str, Tensor] = {}
        for name in self.findings.norms:
            self.model.get_submodule(name).register_forward_hook(partial(_keep, self.inputs, name))

    def dense_log_probs(self, batch: _PlainBatch) -> Tensor:
        return self.read(batch).log_probs

    def read(self, batch: _PlainBatch, layers: Iterable[str] = ()) -> Reading:
        log_probs = run_model(self.model, self.findings, batch)
        inputs = {name: self.inputs[name] for name in layers}
        self.inputs.clear()
        return Reading(log_probs, inputs)


class _Absent(nn.Module):
    """An expert that never has weight, and so is left out of the trace."""

    def __init__(self, expert: Expert) -> None:
        super().__init__()
        self.findings, self.edge_features = replace(expert.findings, norms={}), None

    def read(self, batch: _PlainBatch, layers: Iterable[str] = ()) -> Reading:
        return Reading(torch.zeros(batch.num_graphs, self.findings.num_classes), {})


class _AffineNorm(_BatchNorm):
    """BatchNorm in eval mode. Torch's own asks if there are rows, which pooling leaves unknown."""

    def forward(self, input: Tensor) -> Tensor:
        mean, var = cast(Tensor, self.running_mean), cast(Tensor, self.running_var)
        z = (input.movedim(1, -1) - mean) / (var + self.eps).sqrt()
        z = z if self.weight is None else z * self.weight
        z = z if self.bias is None else z + self.bias
        return z.movedim(-1, 1)


def _keep(
    inputs: dict[str, Tensor], name: str, layer: nn.Module, args: tuple[Tensor, ...], output: Tensor
) -> None:
    inputs.setdefault(name, args[0])
