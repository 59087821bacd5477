"""The checkpoints that OGMM's authors released, read into built-in backbones without DGL."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from ogmm.experts.backbones import Architecture
from ogmm.experts.checkpoints import find_weights
from ogmm.runtime.errors import OGMMError, choose
from ogmm.storage.container import Tensors

_ARCHITECTURES = {
    "GCN": Architecture(kind="gcn", layers=1, self_loops=False, norm_eps=1e-3),
    "GAT": Architecture(kind="gat", layers=1, hidden=256, heads=8, self_loops=False, norm_eps=1e-3),
    "GIN": Architecture(kind="gin", layers=1),
}
_RENAMED = {
    "linears_prediction.": "head.",
    "gcnlayers.0.": "convs.0.",  # its `weight` is [in, out], as an old PyG GCNConv's is
    "gatlayers.0.attn_l": "convs.0.att_src",
    "gatlayers.0.attn_r": "convs.0.att_dst",
    "gatlayers.0.fc.": "convs.0.lin.",
    "gatlayers.0.bias": "convs.0.bias",
    "ginlayers.0.eps": "convs.0.eps",
    "ginlayers.0.apply_func.mlp.linears.0.": "convs.0.nn.0.",
    "ginlayers.0.apply_func.mlp.norm_list.0.": "convs.0.nn.1.",
    "ginlayers.0.apply_func.mlp.linears.1.": "convs.0.nn.3.",
    "ginlayers.0.apply_func.norm.": "norms.0.",
}
_FIRST_WEIGHT = {
    "gcn": ("convs.0.weight", 0),
    "gat": ("convs.0.lin.weight", 1),
    "gin": ("convs.0.nn.0.weight", 1),
}


def is_paper_checkpoint(checkpoint: object) -> TypeGuard[Mapping[str, Any]]:
    """Whether `checkpoint` has the keys that the authors' training script writes."""
    return isinstance(checkpoint, Mapping) and {"model_type", "model_arch", "model"} <= set(
        checkpoint
    )


def convert(checkpoint: Mapping[str, Any]) -> tuple[Architecture, Tensors, int, int]:
    """The backbone's architecture and weights, and its numbers of node types and of classes."""
    architecture = choose(_ARCHITECTURES, str(checkpoint["model_type"]), "model type")
    weights = {}
    for name, value in find_weights(checkpoint, "model").items():
        old = next((old for old in _RENAMED if name.startswith(old)), None)
        weights[name if old is None else name.replace(old, _RENAMED[old], 1)] = value
    first, axis = _FIRST_WEIGHT[architecture.kind]
    if any(name not in weights or weights[name].dim() != 2 for name in (first, "head.weight")):
        raise OGMMError("it does not have the layers of the released OGMM checkpoints")
    return architecture, weights, weights[first].size(axis), len(weights["head.weight"])
