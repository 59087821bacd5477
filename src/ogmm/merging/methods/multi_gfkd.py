"""Graph-free knowledge distillation (Deng and Zhang, IJCAI 2021), from several teachers."""

import torch

from ogmm.experts.backbones import Architecture
from ogmm.experts.expert import Expert
from ogmm.experts.training import Schedule, fit_backbone
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.context import Context
from ogmm.runtime.records import Record
from ogmm.synthesis.inversion import InversionSettings


class GFKDSettings(Record):
    """Bernoulli edges with a forward-only gradient, BatchNorm matching, and a built-in student."""

    synthesis: InversionSettings = InversionSettings(edges="bernoulli", confidence_weight=0)
    student: Architecture = Architecture()
    schedule: Schedule = Schedule()


def multi_gfkd(context: Context, settings: GFKDSettings) -> Expert:
    """Each expert teaches one student its probabilities on its own synthetic graphs."""
    parts = context.synthesize(settings.synthesis)
    targets = [
        seat.spread(seat.expert.log_probs(seat.adapt(context.join([part])))).exp()
        for seat, part in zip(context.panel.seats, parts, strict=True)
    ]
    graphs = GraphSet.join([part.graphs for part in parts])
    seed = context.provenance.seed
    return fit_backbone(
        graphs,
        torch.cat(targets),
        settings.student,
        settings.schedule,
        "multi-gfkd",
        seed,
        context.device,
    )
