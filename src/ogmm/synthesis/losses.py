"""The terms that synthesis minimises."""

import torch
from torch import Tensor

from ogmm.experts.moments import Statistics, mean_and_variance


def r_bn(total: Tensor, stored: Statistics) -> Tensor:
    r"""OGMM's BatchNorm term, from a batch's summed `moments`.

    .. math:: R_{bn} = \sum_l \|\mu_l - \hat\mu_l\|_2 + \|\sigma^2_l - \hat\sigma^2_l\|_2
    """
    mean, variance = mean_and_variance(total)
    gaps = torch.stack([mean * stored.std, variance * stored.std**2 - stored.var])
    layers = gaps.split(stored.widths, dim=1) if stored.widths else ()
    return sum((layer.norm(dim=1).sum() for layer in layers), total.new_zeros(()))


def r_conf(log_probs: Tensor) -> Tensor:
    r"""OGMM's confidence term, the mean entropy of the predictions.

    .. math:: R_{conf} = -\frac{1}{G} \sum_g \sum_c p_{gc} \log p_{gc}
    """
    return -(log_probs.exp() * log_probs).sum(1).mean()


def gaussian_kl(total: Tensor, stored: Statistics) -> Tensor:
    r"""The mean divergence of each channel from its stored Gaussian, for `moments` `[..., 3, C]`.

    Unlike `r_bn` it has no unit, so wide channels do not drown narrow ones.

    .. math:: \frac{1}{2} (\mu^2 + \sigma^2 - 1 - \log \sigma^2)
    """
    mean, variance = mean_and_variance(total)
    variance = variance + (1 - stored.var / stored.std**2).clamp(min=1e-6)  # the floor in std
    return 0.5 * (mean * mean + variance - 1 - variance.log()) @ stored.share
