"""Finding experts that would spoil a merge: untrained, constant, duplicated or unrelated ones."""

import math
from itertools import compress

import torch
from scipy.stats import rankdata
from torch import Tensor, nn

from ogmm.experts.expert import Expert
from ogmm.experts.taps import LINEAR_LAYERS
from ogmm.graphs.batching import collate
from ogmm.graphs.classes import are_named
from ogmm.merging.panel import Panel
from ogmm.merging.table import tabulate
from ogmm.runtime.errors import listing, warn
from ogmm.synthesis.edits import random_graphs

OPPOSITE = -0.25
"""A mean rank correlation with the others below which an expert's classes look swapped."""

CONSENSUS, UNRELATED = 0.3, 0.2
"""Where the others agree by `CONSENSUS`, an expert with under `UNRELATED` of that is noise."""


def flaw_of(expert: Expert) -> str | None:
    """What is wrong with an expert, as far as can be told without graphs."""
    if expert.findings.is_random:
        return "is random in eval mode"
    return (
        "looks untrained: its weights are as they were initialised"
        if _is_untrained(expert)
        else None
    )


def flaws_on(panel: Panel, log_probs: Tensor, known: dict[int, str]) -> dict[int, str]:
    """The `known` flaws, by seat, and those that the experts' outputs `[G, E, C]` show."""
    flaws, probs = dict(known), log_probs.exp()
    for index, seat in enumerate(panel.seats):
        own = log_probs[:, index, seat.knows]
        odds = own - own.mean(1, keepdim=True)
        flat = odds.std(0).max() <= 1e-5 * (1 + odds.abs().max())
        twins = [
            other
            for other in range(index)
            if other not in flaws
            and torch.allclose(log_probs[:, index], log_probs[:, other], 1e-4, 1e-4)
        ]
        if flat or probs[:, index].amin(0).max() > 0.99:
            flaws.setdefault(index, "is constant: it gives the same answer for every graph")
        elif twins:
            flaws.setdefault(index, f"is a duplicate of {panel.experts[twins[0]].name!r}")
    sound = [index for index in range(len(panel)) if index not in flaws]
    if len(sound) >= 4:
        agreement = _agreement(_ranks(log_probs[:, sound]))
        consensus = float(agreement.median())
        for index, value in zip(sound, agreement.tolist(), strict=True):
            if consensus > CONSENSUS and abs(value) < UNRELATED * consensus:
                flaws[index] = (
                    "looks random: its answers are unrelated to those that the others share"
                )
    return flaws


def opposites(panel: Panel, log_probs: Tensor, seats: list[int]) -> str | None:
    """A note on those of `seats` whose answers run against the others', if there are any."""
    if len(seats) < 2:
        return None
    ranks, experts = _ranks(log_probs[:, seats]), [panel.experts[seat] for seat in seats]
    against = _agreement(ranks) < OPPOSITE
    # Experts that are swapped together hide each other, so those without names also count as one.
    named = torch.tensor([are_named(expert.classes) for expert in experts])
    if named.any() and not named.all():
        camps = torch.stack([ranks[:, named].mean(1), ranks[:, ~named].mean(1)], 1)
        against = ~named if _agreement(camps)[0] < OPPOSITE else against
    names = [repr(expert.name) for expert in compress(experts, against.tolist())]
    if not names:
        return None
    return (
        f"the answers of {listing(names)} run opposite to the others'; if the classes are in "
        "another order, name them with classes="
    )


@torch.no_grad()
def warn_of_opposites(panel: Panel) -> None:
    """Where some class order is only assumed, check it on random graphs."""
    if all(are_named(expert.classes) for expert in panel.experts):
        return
    layout = panel.features, panel.edge_features
    batch = collate(random_graphs(*layout), *layout).to(panel.knows.device)
    table = tabulate(panel, batch, batch.ptr.diff()[:, None].float(), with_misfit=False)
    if note := opposites(panel, table.log_probs, list(range(len(panel)))):
        warn(note)


def _ranks(log_probs: Tensor) -> Tensor:
    """Each graph's rank, about the mean, in each expert's output for each class: `[G, E, C]`."""
    ranks = torch.from_numpy(rankdata(log_probs.exp().cpu().numpy(), axis=0))
    return ranks - ranks.mean(0)


def _agreement(ranks: Tensor) -> Tensor:
    """Each expert's mean correlation with the others."""
    matrix = torch.corrcoef(ranks.transpose(0, 1).flatten(1)).nan_to_num(0)
    return matrix.fill_diagonal_(0).sum(1) / (len(matrix) - 1)


def _is_untrained(expert: Expert) -> bool:
    """Whether every linear layer still fills, and stays inside, its uniform initial range.

    The first steps of training carry some weights of a layer past that bound, and move the scales
    of BatchNorm layers off 1.
    """
    norms = (layer for layer in expert.model.modules() if isinstance(layer, nn.BatchNorm1d))
    if any(layer.affine and (layer.weight != 1).any() for layer in norms):
        return False
    layers = [layer for layer in expert.model.modules() if isinstance(layer, LINEAR_LAYERS)]
    filled = []
    for layer in layers:
        weight = layer.get_parameter("weight")
        glorot = getattr(layer, "weight_initializer", None) == "glorot"
        bound = math.sqrt(6 / sum(weight.shape) if glorot else 1 / weight.size(1))
        reach = float(weight.abs().max()) / bound
        if reach > 1 + 1e-6 or (weight.numel() >= 100 and reach < 0.9):
            return False
        filled.append(weight.numel())
    return sum(filled) >= 50
