"""Weights as people save them, loaded strictly and without unpickling."""

import pickle
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, GraphConv

from ogmm.runtime.errors import OGMMError, brief, listing
from ogmm.storage.container import Tensors

MAX_UNPACKED_BYTES = 8 * 2**30

_WEIGHT_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")
_OLD_NAMES: dict[type, dict[str, str]] = {
    GATConv: {
        "lin_src.weight": "lin.weight",
        "lin_dst.weight": "lin.weight",
        "lin_l.weight": "lin.weight",
        "lin_r.weight": "lin.weight",
        "att_l": "att_src",
        "att_r": "att_dst",
    },
    GraphConv: {
        "lin_l.weight": "lin_rel.weight",
        "lin_l.bias": "lin_rel.bias",
        "lin_r.weight": "lin_root.weight",
    },
}


def read_checkpoint(path: Path) -> object:
    """What `torch.save` wrote, as long as that is only tensors and plain data."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes")
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise pickle.UnpicklingError("GLOBAL torch.jit.ScriptModule")
        return torch.load(path, weights_only=True, map_location="cpu")
    except Exception as error:  # torch raises a different kind for each form of damage
        refused = re.search(r"GLOBAL ([\w.]+)", str(error))
        if refused:
            raise OGMMError(
                f"{path} holds a pickled {refused[1]}, and ogmm never unpickles a file; its owner "
                "can save the weights alone with torch.save(model.state_dict(), path)"
            ) from error
        cause = f" ({brief(error)})" if isinstance(error, ValueError | zipfile.BadZipFile) else ""
        raise OGMMError(
            f"cannot read {path}: it is truncated, or neither a PyTorch checkpoint nor a "
            f"safetensors file{cause}"
        ) from error


def find_weights(checkpoint: object, key: str | None = None) -> Tensors:
    """The state dict in a checkpoint: the checkpoint itself, or the entry that holds one."""
    if isinstance(checkpoint, Mapping):
        if key is None and _is_state_dict(checkpoint):
            return dict(checkpoint)
        found = {name: value for name, value in checkpoint.items() if _is_state_dict(value)}
        wanted = [key] if key else [name for name in _WEIGHT_KEYS if name in found] or list(found)
        if len(wanted) == 1 and wanted[0] in found:
            return dict(found[wanted[0]])
        if found:
            raise OGMMError(f"it holds weights under {listing(found)}; choose with key=")
    raise OGMMError("it holds no state dict; save one with torch.save(model.state_dict(), path)")


def fit_weights(model: nn.Module, weights: Tensors) -> Tensors:
    """`weights` under the names and layouts that `model` uses; any mismatch is an error."""
    expected = {k: v for k, v in model.state_dict(keep_vars=True).items() if isinstance(v, Tensor)}
    candidates = [weights]
    while (inner := _without_prefix(candidates[-1])) is not None:
        candidates.append(inner)
    modernised = [_modernise(model, candidate) for candidate in candidates]
    weights = max(modernised, key=lambda candidate: len(candidate.keys() & expected.keys()))
    for name in expected.keys() - weights.keys():
        if name.endswith("num_batches_tracked"):  # absent from old files, and unused in eval mode
            weights[name] = torch.tensor(0)
    misshapen = [
        f"{name} is {list(weights[name].shape)} in the file and {list(value.shape)} in the model"
        for name, value in expected.items()
        if name in weights
        and not nn.parameter.is_lazy(value)
        and weights[name].shape != value.shape
    ]
    problems = {
        "missing": [name for name in expected if name not in weights],
        "unexpected": [name for name in weights if name not in expected],
        "shapes differ": misshapen,
    }
    if any(problems.values()):
        details = "; ".join(
            f"{what}: {listing(names, 4)}" for what, names in problems.items() if names
        )
        raise OGMMError(f"its weights do not fit {type(model).__name__} ({details})")
    return weights


def _is_state_dict(value: object) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    return all(isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items())


def _without_prefix(weights: Tensors) -> Tensors | None:
    """Strip a wrapper's name, such as `module.` or `model.`, if every key starts with it."""
    prefixes = {name.partition(".")[0] for name in weights}
    if len(prefixes) != 1 or not all("." in name for name in weights):
        return None
    return {name.partition(".")[2]: value for name, value in weights.items()}


def _modernise(model: nn.Module, weights: Tensors) -> Tensors:
    """Rewrite the entries that older PyG releases named or laid out differently."""
    weights = dict(weights)
    for name, layer in model.named_modules():
        at = f"{name}." if name else ""
        current = layer.state_dict(keep_vars=True) if type(layer) in _OLD_NAMES else {}
        for old, new in _OLD_NAMES.get(type(layer), {}).items():
            if at + old in weights and new in current:
                # Old GAT files hold their one matrix twice. Two that differ are left to mismatch.
                kept = weights.setdefault(at + new, weights[at + old])
                if torch.equal(kept, weights[at + old]):
                    del weights[at + old]
        if isinstance(layer, GCNConv | GATConv) and f"{at}weight" in weights:
            weights[f"{at}lin.weight"] = weights.pop(f"{at}weight").t()  # it was [in, out]
        if isinstance(layer, GATConv) and f"{at}att" in weights:
            halves = weights.pop(f"{at}att").tensor_split(2, dim=-1)
            weights[f"{at}att_dst"], weights[f"{at}att_src"] = halves
    return weights
