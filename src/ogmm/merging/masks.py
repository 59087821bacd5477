"""OGMM's masks: real-valued factors on some of a frozen expert's weights."""

from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import linear
from torch_geometric.data import Batch

from ogmm.experts.calling import to_log_probs
from ogmm.experts.expert import Expert, Reading
from ogmm.graphs.batching import split, take

MaskTarget = Literal["head", "encoder", "none"]


def masked_names(expert: Expert, target: MaskTarget) -> list[str]:
    """The weights that masks cover: the head's (MaskCL) or all other matrices (MaskNN)."""
    head = [f"{layer}.weight" for layer in expert.findings.head]
    matrices = [name for name, value in expert.model.named_parameters() if value.dim() > 1]
    return [name for name in matrices if target != "none" and (name in head) == (target == "head")]


def apply_masks(expert: Expert, masks: Mapping[str, Tensor]) -> dict[str, Tensor]:
    r"""The masked weights :math:`\theta \odot \omega`."""
    weights = {name: expert.model.get_parameter(name) for name in masks}
    return {name: weight * masks[name].to(weight) for name, weight in weights.items()}


def mask_penalty(mask: Tensor, gamma_p: float, gamma_v: float) -> Tensor:
    r"""The part of :math:`R_{mask}` that bounds one expert's mask, with both thresholds acting.

    .. math:: |mean(\omega) - \gamma_p| + |share(|\omega - 1| < \gamma_v) - \gamma_p|

    The share is counted with a sigmoid in place of a step, which would have no gradient.
    """
    unchanged = torch.sigmoid(4 * (1 - (mask - 1).abs() / gamma_v)).mean()
    return (mask.mean() - gamma_p).abs() + (unchanged - gamma_p).abs()


class MaskedExpert:
    """An expert with learnable masks, bound to the graphs that stage 2 trains on.

    The encoder is frozen, so it runs once and only the head's inputs are kept. Masks on the
    encoder, or a head that is not a plain sum of linear layers, need a full pass at each step.
    """

    def __init__(self, expert: Expert, target: MaskTarget, graphs: Batch) -> None:
        self.expert, self.graphs = expert, graphs
        self.masks = {
            name: nn.Parameter(torch.ones_like(expert.model.get_parameter(name)))
            for name in masked_names(expert, target)
        }
        self.cached = None
        if not self.masks or (target == "head" and expert.findings.head_is_additive):
            layers = expert.findings.head if self.masks else ()
            self.cached = Reading.join([expert.read(part, layers) for part in split(graphs)])

    def log_probs(self, chosen: Tensor) -> Tensor:
        """The masked expert's output for the graphs numbered `chosen`."""
        weights = apply_masks(self.expert, self.masks)
        if self.cached is None:
            own = {f"model.{name}": value for name, value in weights.items()}
            result: Tensor = functional_call(self.expert, own, take(self.graphs, chosen))
            return result
        if not self.masks:
            return self.cached.log_probs[chosen]
        outputs = []
        for name, inputs in self.cached.inputs.items():
            layer = self.expert.model.get_submodule(name)
            weight = weights.get(f"{name}.weight", layer.weight)
            outputs.append(linear(inputs[chosen], weight, layer.bias))  # type: ignore[arg-type]
        logits = torch.stack(outputs).sum(0)
        return to_log_probs(logits, "logit" if logits.size(1) == 1 else "logits")

    def flat_mask(self) -> Tensor:
        return torch.cat([mask.flatten() for mask in self.masks.values()])
