"""Fitting `auto`'s mixer to what the user knows of the new domain."""

import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from ogmm.merging.evidence import EvidenceGate
from ogmm.merging.mixer import Mixer
from ogmm.merging.table import Table

HALF_TRUST = 16
"""The number of unlabelled graphs at which their evidence counts half."""

DOMAIN_SHARPNESS = 2.0
CENTRING, CENTRING_WITHOUT_PRIOR = 0.25, 0.6
LEAST_SHARE = 0.02

FREEDOM = {"gate.base": 2.0, "expert_scale": 0.5, "expert_bias": 0.5, "scale": 0.5, "bias": 0.5}
"""How far labels may move each parameter from its data-free value: a prior's standard deviation."""


def log_prior(shares: Tensor, knows: Tensor) -> Tensor:
    """Class shares `[E, C]` as logs that are centred over the classes that each expert knows."""
    floor = LEAST_SHARE * 2 / knows.sum(1, keepdim=True)
    logs = shares.maximum(floor).log() * knows
    return (logs - logs.sum(1, keepdim=True) / knows.sum(1, keepdim=True)) * knows


def adapt_to_unlabelled(mixer: Mixer, gate: EvidenceGate, table: Table) -> None:
    """Favour the experts that know the domain as a whole, and ease their bias on it.

    A lopsided mean prediction may be bias or a truly lopsided domain, so only part is taken out.
    """
    trust = len(table) / (len(table) + HALF_TRUST)
    gate.base.data -= trust * DOMAIN_SHARPNESS * gate.strain(table).mean(0)
    centring = torch.where(
        mixer.expert_prior.any(1, keepdim=True), CENTRING, CENTRING_WITHOUT_PRIOR
    )
    mixer.expert_bias.data -= (
        trust * centring * log_prior(mixer.adjust(table).exp().mean(0), mixer.knows)
    )


def adapt_to_prior(mixer: Mixer, prior: Tensor, unlabelled: Table | None) -> None:
    """Apply Bayes' rule with the class mix, then move the mean prediction on the domain to it."""
    mixer.bias.data += prior.log() - prior.log().mean()
    if unlabelled is not None:
        start = mixer.bias.clone()
        for _ in range(20):
            mixer.bias.data += (
                prior.log() - mixer(unlabelled)[0].exp().mean(0).clamp(min=1e-6).log()
            )
        mixer.bias.copy_(start.lerp(mixer.bias, len(unlabelled) / (len(unlabelled) + HALF_TRUST)))


def adapt_to_labels(mixer: Mixer, table: Table, labels: Tensor) -> None:
    """The most probable parameters under a Gaussian prior around their present values.

    A handful of labels moves little but the threshold, and a whole data set outweighs the prior.
    """
    fitted = [(mixer.get_parameter(name), width) for name, width in FREEDOM.items()]
    starts = [value.clone() for value, _ in fitted]
    optimizer = torch.optim.LBFGS(
        [value for value, _ in fitted], max_iter=50, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        # A label that every expert is sure is wrong may be wrong itself, so its loss is capped.
        loss = nll_loss(mixer(table)[0].clamp(min=-20), labels, reduction="sum")
        for (value, width), start in zip(fitted, starts, strict=True):
            loss = loss + 0.5 * ((value - start) / width).square().sum()
        loss = loss / len(labels)
        loss.backward()
        return loss

    mixer.requires_grad_(True)
    optimizer.step(closure)
    mixer.requires_grad_(False).zero_grad()
