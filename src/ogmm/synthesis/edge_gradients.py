"""Gradients for discrete edges, through models that take no edge weights.

There are three ways, from the best and fastest to the most general. In each, the loss and the
features' gradient are those of the model on the discrete graphs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.data import Batch
from torch_geometric.nn import MessagePassing

from ogmm.experts.expert import Expert
from ogmm.experts.moments import Statistics
from ogmm.runtime.seeding import seeded
from ogmm.synthesis.dense import DENSE_LAYERS, Padded
from ogmm.synthesis.generator import Generator, Rows, Sample

Observed = tuple[Tensor, Tensor]
"""Log-probabilities `[G, classes]` and BatchNorm `moments` `[G, 3, channels]`."""

Objective = Callable[[Tensor, Tensor], Tensor]


class EdgeGradient(ABC):
    """Runs a private copy of an expert on samples."""

    def __init__(self, expert: Expert) -> None:
        self.expert = expert.clone()
        self.stored = Statistics(expert, settled=False)
        self._rows: list[Rows] = []
        for layer in self.expert.modules():
            if isinstance(layer, nn.Embedding):
                layer.register_forward_hook(self._relax_embedding)

    @abstractmethod
    def loss(self, sample: Sample, objective: Objective) -> Tensor:
        """`objective` of the sampled graphs, with a gradient for their features and edges."""

    def observe(self, sample: Sample, present: Tensor) -> Observed:
        """Run the expert on the graphs that have the `present` edges."""
        batch, edges = sample.graphs(present)
        self._rows = [sample.nodes] if edges is None else [sample.nodes, edges]
        return self._run(batch)

    def _run(self, batch: Batch) -> Observed:
        reading = self.expert.read_together(batch, self.expert.findings.norms)
        return reading.log_probs, self.stored.moments(reading, batch)

    def _relax_embedding(
        self, layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor
    ) -> Tensor:
        """Give a looked-up integer column the gradient of `one_hot @ weight`."""
        weight = layer.get_parameter("weight")
        for rows in self._rows:
            for column, soft in rows.relaxed.items():
                indices = rows.values[:, column].to(inputs[0].dtype)
                if soft.size(1) <= len(weight) and torch.equal(indices, inputs[0].flatten()):
                    return output + ((soft - soft.detach()) @ weight[: soft.size(1)]).view_as(
                        output
                    )
        return output


class FixedEdges(EdgeGradient):
    """No gradient for the edges, for generators that do not learn them."""

    def loss(self, sample: Sample, objective: Objective) -> Tensor:
        return objective(*self.observe(sample, sample.present))


class Surrogate(EdgeGradient):
    """A forward pass that takes a weight for every pair, and equals the model's at 0 and 1."""

    @abstractmethod
    def weighted(self, sample: Sample, weights: Tensor) -> Observed:
        """Run the expert with these edge weights."""


class DenseLayers(Surrogate):
    """Swaps each graph layer for its dense form, so that one pass gives every gradient."""

    def __init__(self, expert: Expert) -> None:
        super().__init__(expert)
        for layer in self.expert.modules():
            if isinstance(layer, MessagePassing):
                layer.forward = partial(self._forward, layer)

    def loss(self, sample: Sample, objective: Objective) -> Tensor:
        return objective(*self.weighted(sample, sample.weights()))

    def weighted(self, sample: Sample, weights: Tensor) -> Observed:
        batch, _ = sample.graphs(sample.present)
        self._rows, self._graphs = [sample.nodes], Padded.of(batch, sample.pairs, weights)
        return self._run(batch)

    def _forward(self, layer: nn.Module, x: Tensor, *_: object, **__: object) -> Tensor:
        return DENSE_LAYERS[type(layer)](layer, x, self._graphs)


class WeightedScatters(Surrogate):
    """Runs the model's own code on all pairs, and weights every sum that it takes over edges."""

    MARGIN = 0.02  # attention's gradient explodes at weights of exactly 0 and 1

    def loss(self, sample: Sample, objective: Objective) -> Tensor:
        hard = objective(*self.observe(sample, sample.present))
        frozen = replace(
            sample, nodes=sample.nodes.detach(), edges=sample.edges and sample.edges.detach()
        )
        weights = self.MARGIN + (1 - 2 * self.MARGIN) * sample.weights()
        soft = objective(*self.weighted(frozen, weights))
        return hard + (soft - soft.detach())

    def weighted(self, sample: Sample, weights: Tensor) -> Observed:
        with _WeightEdgeSums(weights.repeat(2), len(sample.nodes.values)):
            return self.observe(sample, torch.ones_like(sample.present))


class _WeightEdgeSums(TorchFunctionMode):
    def __init__(self, weights: Tensor, nodes: int) -> None:
        super().__init__()
        looped = torch.cat([weights, weights.new_ones(nodes)])  # layers append their self loops
        self.weights = {len(weights): weights, len(looped): looped}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").rstrip("_")
        if name in ("scatter_add", "index_add") and len(args) == 4:
            target, dim, index, source = args
            weights = self.weights.get(len(source))
            if weights is not None and dim % source.dim() == 0 and source.is_floating_point():
                args = (target, dim, index, source * weights.view(-1, *[1] * (source.dim() - 1)))
        return func(*args, **(kwargs or {}))


class ForwardOnly(EdgeGradient):
    """Compares each graph with its antithetic draw (DisARM, Dong et al. 2020).

    It needs only forward passes, so it suits any model, but its estimate is noisy.
    """

    def loss(self, sample: Sample, objective: Objective) -> Tensor:
        present, mirrored = sample.present, sample.logits - sample.noise > 0
        observed = self.observe(sample, present)
        with torch.no_grad():
            others = self.observe(sample, mirrored)
        # The loss couples graphs only through sums, so its slope credits each one separately.
        leaves = [value.detach().requires_grad_() for value in observed]
        slopes = torch.autograd.grad(objective(*leaves), leaves, materialize_grads=True)
        changes = zip(slopes, observed, others, strict=True)
        effect = torch.stack([(s * (a.detach() - b)).flatten(1).sum(1) for s, a, b in changes]).sum(
            0
        )
        flipped = present.float() - mirrored.float()
        estimate = 0.5 * effect[sample.owner] * flipped * sample.logits.detach().abs().sigmoid()
        return objective(*observed) + estimate @ (sample.logits - sample.logits.detach())


def best_edge_gradient(expert: Expert) -> EdgeGradient:
    """The first surrogate that reproduces the expert on a probe, or else `ForwardOnly`."""
    fallback = ForwardOnly(expert)
    with seeded(0):
        sizes = torch.tensor([7, 12, 9])
        generator = Generator(expert.features, expert.edge_features, sizes, "bernoulli", 1.0)
        sample = generator.to(expert.device)()
        expected = fallback.observe(sample, sample.present)
        for kind in (DenseLayers, WeightedScatters):
            surrogate, weights = kind(expert), sample.present.float().requires_grad_()
            try:
                found = surrogate.weighted(sample, weights)
                torch.autograd.grad(found[0].sum(), weights)
            except Exception:  # a surrogate may break the user's code in any way
                continue
            pairs = zip(found, expected, strict=True)
            if all(
                torch.allclose(a, b, rtol=1e-3, atol=1e-3 * (1 + b.norm().item() / 100))
                for a, b in pairs
            ):
                return surrogate
    return fallback
