"""OGMM's stage 1 (Wang et al., ICLR 2026): invert an expert by gradient descent."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn.functional import nll_loss
from torch_geometric.data import Batch

from ogmm.experts.expert import Expert
from ogmm.runtime.progress import track
from ogmm.runtime.records import Record
from ogmm.synthesis.edge_gradients import (
    EdgeGradient,
    FixedEdges,
    ForwardOnly,
    best_edge_gradient,
)
from ogmm.synthesis.generator import EdgeModel, Generator
from ogmm.synthesis.losses import r_bn, r_conf

Weight = Annotated[float, Field(ge=0)]

REDRAWS = 5


@dataclass(frozen=True)
class Synthetic:
    """An expert's synthetic graphs as one labelled batch, with the loss at each step."""

    batch: Batch
    losses: Tensor
    notes: tuple[str, ...] = ()


class SynthesisSettings(Record):
    """What both ways of synthesis have: how many graphs, of what size, in how many steps."""

    graphs: Annotated[int, Field(ge=2)]
    min_nodes: Annotated[int, Field(ge=2)] = 10
    max_nodes: int = 29
    steps: Annotated[int, Field(ge=0)]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.max_nodes < self.min_nodes:
            raise ValueError("max_nodes is below min_nodes")
        return self


class InversionSettings(SynthesisSettings):
    """The settings of OGMM's stage 1."""

    graphs: Annotated[int, Field(ge=2)] = 64
    steps: Annotated[int, Field(ge=0)] = 200
    edges: EdgeModel = "mlp"
    temperature: Annotated[float, Field(gt=0)] = 0.1
    label_weight: Weight = 10.0
    bn_weight: Weight = 1.0
    confidence_weight: Weight = 1.0
    feature_rate: Weight = 0.05
    encoder_rate: Weight = 0.005


class Inversion:
    """One expert's generator and its optimiser. It draws from torch's global generator."""

    def __init__(self, expert: Expert, settings: InversionSettings) -> None:
        self.expert, self.settings = expert, settings
        sizes = torch.randint(settings.min_nodes, settings.max_nodes + 1, (settings.graphs,))
        self.labels = (torch.arange(settings.graphs) % len(expert.classes)).to(expert.device)
        self.generator = Generator(
            expert.features, expert.edge_features, sizes, settings.edges, settings.temperature
        ).to(expert.device)
        choices = {"mlp": best_edge_gradient, "bernoulli": ForwardOnly, "fixed": FixedEdges}
        self.gradient: EdgeGradient = choices[settings.edges](expert)
        groups = [
            {
                "params": [value],
                "lr": settings.encoder_rate
                if name.startswith("encoder")
                else settings.feature_rate,
            }
            for name, value in self.generator.named_parameters()
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def objective(self, log_probs: Tensor, moments: Tensor) -> Tensor:
        r""":math:`L_{gen} = C(\hat y, f(X, A)) + R_{bn} + R_{conf}`, each with its weight."""
        return (
            self.settings.label_weight * nll_loss(log_probs, self.labels)
            + self.settings.bn_weight * r_bn(moments.sum(0), self.gradient.stored)
            + self.settings.confidence_weight * r_conf(log_probs)
        )

    def step(self) -> float:
        """Draw all graphs once and update the generator; returns the loss."""
        loss = self.gradient.loss(self.generator(), self.objective)
        if loss.requires_grad:  # integers that reach no embedding have no gradient
            self.optimizer.zero_grad()
            loss.backward()
            for value in self.generator.parameters():
                if value.grad is not None:
                    value.grad.nan_to_num_(0, 0, 0)
            self.optimizer.step()
        return loss.item()

    @torch.no_grad()
    def draw(self) -> Batch:
        """The discrete graphs, with the labels that they were made for.

        Edges are random, so a graph that misses its label draws them again, a few times.
        """
        sample = self.generator()
        for _ in range(REDRAWS if self.settings.steps else 0):
            missed = (
                self.expert.log_probs(sample.graphs(sample.present)[0]).argmax(1) != self.labels
            )
            if not missed.any():
                break
            noise = torch.where(missed[sample.owner], self.generator().noise, sample.noise)
            sample = replace(sample, noise=noise)
        batch, _ = sample.graphs(sample.present)
        batch.y = self.labels
        return batch


def invert(expert: Expert, settings: InversionSettings) -> Synthetic:
    """Make graphs that the expert classifies confidently and whose statistics match its own."""
    inversion = Inversion(expert, settings)
    losses = [inversion.step() for _ in track(range(settings.steps), f"inverting {expert.name}")]
    notes: tuple[str, ...] = ()
    if settings.edges == "mlp" and isinstance(inversion.gradient, ForwardOnly):
        notes = (
            "has layers that take no edge weights, so its edges learn from a noisier estimate",
        )
    return Synthetic(inversion.draw(), torch.tensor(losses), notes)
