"""Two signals of how far a merge's prediction can be trusted. Neither needs a label."""

import torch
from torch import Tensor

from ogmm.merging.model import MergedModel
from ogmm.merging.table import Table

SIGNALS = ("disagreement", "unfamiliarity")


def trust_signals(model: MergedModel, table: Table) -> dict[str, Tensor]:
    """`disagreement` and `unfamiliarity` for each graph of a `survey`; higher is worse.

    Disagreement is the mean total variation between an expert's probabilities and the experts'
    mean: 0 where all agree. Unfamiliarity is the root of the smallest BatchNorm misfit, so it is
    in standard deviations of the nearest expert's training data; NaN if none has BatchNorm.
    Experts that the merge has dropped do not count.
    """
    wanted = model.mixer.gate.active
    probs = table.log_probs[:, wanted].exp()
    measured = wanted & wanted.new_tensor([bool(expert.findings.norms) for expert in model.experts])
    nearest = table.misfit.masked_fill(~measured, torch.inf).amin(1)
    return {
        "disagreement": (probs - probs.mean(1, keepdim=True)).abs().sum(2).mean(1).cpu() / 2,
        "unfamiliarity": nearest.sqrt().nan_to_num(posinf=torch.nan).cpu(),
    }
