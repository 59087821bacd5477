import pytest
import torch
from scipy.stats import spearmanr
from torch_geometric.nn import TopKPooling, global_mean_pool

import ogmm
from ogmm.synthesis.edge_gradients import (
    DenseLayers,
    ForwardOnly,
    WeightedScatters,
    best_edge_gradient,
)
from ogmm.synthesis.generator import Generator
from tests import zoo


def margin(log_probs, moments):
    return (log_probs[:, 1] - log_probs[:, 0]).sum()


def generator_for(expert):
    torch.manual_seed(0)
    return Generator(expert.features, None, torch.tensor([12, 13]), "bernoulli", 1.0)


def true_effects(expert, sample):
    """What each edge adds to the margin, from flipping it in the model's own forward pass."""

    def value(present):
        return margin(zoo.run(expert.model, sample.graphs(present)[0]), None)

    flips = torch.eye(len(sample.present), dtype=torch.bool)
    with torch.no_grad():
        return torch.stack([value(sample.present | f) - value(sample.present & ~f) for f in flips])


@pytest.mark.parametrize(
    ("layer", "kind"),
    [
        *((layer, DenseLayers) for layer in ("gcn", "gat", "gin", "sage", "graphconv")),
        *((layer, WeightedScatters) for layer in ("gatv2", "cheb", "custom")),
    ],
)
def test_gradient_agrees_with_real_flips_in_sign_and_rank(layer, kind):
    expert = zoo.expert(layer)
    gradient, generator = best_edge_gradient(expert), generator_for(expert)
    assert type(gradient) is kind
    sample = generator()
    loss = gradient.loss(sample, margin)
    loss.backward()
    soft = (sample.logits + sample.noise).detach().sigmoid()
    found, truth = generator.logits.grad / (soft * (1 - soft)), true_effects(expert, sample)
    large = truth.abs() > truth.abs().median()
    assert spearmanr(found, truth).statistic > 0.6
    assert (found.sign() == truth.sign())[large].float().mean() > 0.8
    own = margin(zoo.run(expert.model, sample.graphs(sample.present)[0]), None)
    assert loss.item() == pytest.approx(own.item(), rel=1e-3, abs=1e-3)


def test_forward_only_estimate_averages_to_the_real_flips():
    expert = zoo.expert("sage-max")
    gradient = best_edge_gradient(expert)
    assert type(gradient) is ForwardOnly
    torch.manual_seed(0)
    generator = Generator(expert.features, None, torch.tensor([6, 6, 5]), "bernoulli", 1.0)
    for _ in range(400):
        gradient.loss(generator(), margin).backward()
    truth = torch.stack([true_effects(expert, generator()) for _ in range(15)]).mean(0)
    assert spearmanr(generator.logits.grad, truth).statistic > 0.7


def test_a_surrogate_that_misreads_the_model_is_not_used():
    class Pooled(zoo.Net):
        def __init__(self):
            super().__init__()
            self.top = TopKPooling(16)

        def forward(self, x, edge_index, batch):
            x, edge_index, _, batch, *_ = self.top(
                self.convs[0](x, edge_index), edge_index, batch=batch
            )
            return self.head(global_mean_pool(self.convs[1](x, edge_index), batch))

    expert = ogmm.Expert(zoo.trained(Pooled, steps=5), zoo.FEATURES)
    with pytest.warns(ogmm.OGMMWarning) as caught:
        ogmm.synthesize(expert, method="ogmm", settings={"steps": 2, "graphs": 4})
    assert any("noisier estimate" in str(warning.message) for warning in caught)
