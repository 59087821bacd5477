"""How a model is called, and how its output becomes log-probabilities."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ogmm.graphs.batching import unbatch
from ogmm.runtime.errors import OGMMError

Call = Callable[[Any, Batch], Any]
"""`call(model, batch)` runs the model and returns whatever it returns."""

OutputKind = Literal["logits", "log_probs", "probs", "logit", "prob"]
"""One column for each class, or (`logit`, `prob`) one column for the second of two classes."""

_FIELDS = {
    "edge_index": "edge_index",
    "edge_attr": "edge_attr",
    "edge_feat": "edge_attr",
    "edge_features": "edge_attr",
    "batch": "batch",
    "batch_idx": "batch",
    "batch_index": "batch",
}
_SMALLEST = 1e-30


_DERIVED: dict[str, Callable[[Batch], object]] = {
    "data": lambda batch: batch,
    "listed data": lambda batch: Batch.from_data_list(
        unbatch(batch)
    ),  # it can be taken apart again
    "flat x": lambda batch: batch.x.squeeze(1),
}


@dataclass(frozen=True)
class Signature:
    """A `Call` that passes the named fields of the batch, or values that are `_DERIVED` from it."""

    positional: tuple[str, ...]
    keywords: tuple[tuple[str, str], ...] = ()

    def __call__(self, model: nn.Module, batch: Batch) -> Any:
        args = [_DERIVED[f](batch) if f in _DERIVED else batch[f] for f in self.positional]
        return model(*args, **{name: batch[field] for name, field in self.keywords})

    def __str__(self) -> str:
        return f"({', '.join([*self.positional, *(name for name, _ in self.keywords)])})"


def likely_signatures(model: nn.Module, has_edge_features: bool) -> list[Signature]:
    """The ways in which `model` may want to be called, the most likely first."""
    parameters = list(inspect.signature(model.forward).parameters.values())
    keywords = {p.name: _FIELDS[p.name] for p in parameters[1:] if p.name in _FIELDS}
    if not has_edge_features:
        keywords = {name: field for name, field in keywords.items() if field != "edge_attr"}
    if {"edge_index", "batch"} <= set(keywords.values()):
        # The parameters' names are clear, so a positional guess could only be a wrong one.
        if has_edge_features and "edge_attr" not in keywords.values():
            raise OGMMError(
                "it is given edge_features, but its forward has no edge_attr; say how to pass them "
                "with call="
            )
        return [Signature((x,), tuple(keywords.items())) for x in ("x", "flat x")]
    rest = ("edge_index", "edge_attr", "batch") if has_edge_features else ("edge_index", "batch")
    apart = [Signature((x, *rest)) for x in ("x", "flat x")]
    whole = [Signature(("data",)), Signature(("listed data",))]
    return apart + whole if sum(p.default is p.empty for p in parameters) > 1 else whole + apart


def call_safely(call: Call, model: nn.Module, batch: Batch) -> Any:
    """Run `call` on a batch of its own, since a forward pass may overwrite what it is given."""
    own = copy.copy(batch)
    own.x = batch.x.clone()
    if batch.edge_attr is not None:
        own.edge_attr = batch.edge_attr.clone()
    return call(model, own)


def output_choices(result: object) -> dict[str | int | None, Tensor]:
    """The tensors in a model's result, by their key in it; a bare tensor has the key `None`."""
    items: Mapping[Any, object]
    if isinstance(result, Mapping):
        items = result
    elif isinstance(result, tuple | list):
        items = dict(enumerate(result))
    else:
        items = {None: result}
    return {k: v for k, v in items.items() if isinstance(v, Tensor) and v.is_floating_point()}


def to_log_probs(output: Tensor, kind: OutputKind) -> Tensor:
    """Log-probabilities `[graphs, classes]` from an output `[graphs, columns]` of that kind."""
    if kind == "logit":
        output = torch.cat([torch.zeros_like(output), output], 1)
    elif kind == "prob":
        output = torch.cat([1 - output, output], 1)
    if kind in ("prob", "probs"):
        output = output.clamp(min=_SMALLEST).log()
    return output.log_softmax(1)
