"""A merge taught to one small backbone."""

import torch

from ogmm.experts.backbones import Architecture
from ogmm.experts.expert import Expert
from ogmm.experts.training import Schedule, fit_backbone
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.context import Context
from ogmm.merging.model import MergedModel
from ogmm.runtime.records import Record
from ogmm.synthesis.search import SearchSettings

MAX_REPEATS = 8
"""Real graphs are repeated until they outnumber synthetic ones four to one, but no more often."""


class DistillSettings(Record):
    """The synthetic graphs are by default those that `auto` has left in the cache."""

    synthesis: SearchSettings = SearchSettings()
    student: Architecture = Architecture(kind="gin")
    schedule: Schedule = Schedule(steps=1200)


def distill_merge(teacher: MergedModel, context: Context, settings: DistillSettings) -> Expert:
    """Fit a student to the teacher's probabilities."""
    active = teacher.mixer.gate.active.tolist()
    seats = [seat for seat, used in zip(context.panel.seats, active, strict=True) if used]
    parts = [part.graphs for part in context.synthesize(settings.synthesis, seats)]
    graphs = GraphSet.join(parts)
    targets = teacher.predict_proba(graphs)
    if real := context.unlabeled:
        repeats = min(MAX_REPEATS, max(1, 4 * len(graphs) // len(real)))
        graphs = GraphSet.join([graphs, *[real] * repeats])
        targets = torch.cat([targets, teacher.predict_proba(real).repeat(repeats, 1)])
    seed = context.provenance.seed
    return fit_backbone(
        graphs, targets, settings.student, settings.schedule, "student", seed, context.device
    )
