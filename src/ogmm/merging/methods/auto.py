"""The default merge: route by familiarity, take out class priors, then use whatever data there is.

Its constants were chosen on the benchmark suite's tuning tasks.
"""

from itertools import compress

import torch
from torch import Tensor

from ogmm.graphs.descriptors import descriptor_names
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.adaptation import adapt_to_labels, adapt_to_prior, adapt_to_unlabelled, log_prior
from ogmm.merging.context import Context, Labelled
from ogmm.merging.evidence import EvidenceGate, log_misfit
from ogmm.merging.mixer import Mixer
from ogmm.merging.model import MergedModel
from ogmm.merging.panel import Panel
from ogmm.merging.screening import flaw_of, flaws_on, opposites
from ogmm.merging.table import Table
from ogmm.runtime.errors import listing, warn
from ogmm.runtime.records import Record
from ogmm.synthesis.edits import random_graphs
from ogmm.synthesis.search import SearchSettings

POOL_GRAPHS = 512
SHARPNESS = 1.2
FADE = (0.5, 1.5)
PRIOR_REMOVAL = 0.85
SHARED_REMOVAL = 0.25
"""With profiles, this part is taken out after mixing: a domain's prior is then worth keeping."""

PROFILE_WEIGHT, DESCRIPTOR_FLOOR = 0.2, 0.05


class AutoSettings(Record):
    """`auto` needs no tuning; these only size its synthesis."""

    synthesis: SearchSettings = SearchSettings()


def auto(context: Context, settings: AutoSettings) -> MergedModel:
    """The best merge that is known for what the user has."""
    panel = context.panel
    gate = EvidenceGate(panel, profiles=any(expert.profile for expert in panel.experts))
    mixer = Mixer(panel, gate)
    flaws = {index: flaw for index, e in enumerate(panel.experts) if (flaw := flaw_of(e))}
    sources = [i for i, e in enumerate(panel.experts) if e.findings.norms and i not in flaws]
    made = context.synthesize(settings.synthesis, [panel.seats[index] for index in sources])
    unlabelled = context.tabulate(context.unlabeled, gate) if context.unlabeled else None
    pool = context.tabulate(_shared_pool(panel, made), gate)
    notes = _screen(panel, gate, Table.join([pool, unlabelled]) if unlabelled else pool, flaws)
    own = {
        index: context.tabulate(part.graphs, gate, only=index)
        for index, part in zip(sources, made, strict=True)
        if gate.active[index]
    }
    steps = [*_use_statistics(mixer, gate, own, pool), *_use_profiles(mixer, gate, panel)]
    notes += _blind_spots(panel, gate)

    if unlabelled:
        adapt_to_unlabelled(mixer, gate, unlabelled)
        steps.append(f"weighted and centred the experts on {len(unlabelled)} unlabelled graphs")
    if context.class_prior is not None:
        adapt_to_prior(mixer, context.class_prior.to(context.device), unlabelled)
        steps.append("applied the given class mix")
    if real := context.labeled:
        adapt_to_labels(mixer, context.tabulate(real.graphs, gate), real.labels.to(context.device))
        steps.append(f"fitted weights and calibration to {len(real.labels)} labelled graphs")
    for note in notes:
        warn(note)
    steps = steps or ["averaged the experts' probabilities"]
    provenance = context.describe(
        *steps, synthesis=settings.synthesis if own else None, notes=notes
    )
    return MergedModel(panel, mixer, provenance)


def _shared_pool(panel: Panel, made: list[Labelled]) -> GraphSet:
    """The graphs that every expert is run on. The cap keeps the cost linear in the experts."""
    if not made:
        return random_graphs(panel.features, panel.edge_features)
    return GraphSet.join([part.graphs[: max(2, POOL_GRAPHS // len(made))] for part in made])


def _blind_spots(panel: Panel, gate: EvidenceGate) -> list[str]:
    blind = (gate.active & ~gate.measured & ~gate.profiled).tolist()
    names = [repr(expert.name) for expert in compress(panel.experts, blind)]
    note = (
        f"{listing(names)}: no BatchNorm statistics and no profile, so no graph can be routed by "
        "its likeness to the training data; a profile would restore that"
    )
    return [note] if names else []


def _screen(panel: Panel, gate: EvidenceGate, table: Table, known: dict[int, str]) -> list[str]:
    """Drop flawed experts, unless that would lose a class; returns what the user should be told."""
    flaws = flaws_on(panel, table.log_probs, known)
    sound = [index for index in range(len(panel)) if index not in flaws]
    notes = []
    for index, flaw in sorted(flaws.items()):
        needed = bool((panel.knows[index] & ~panel.knows[sound].any(0)).any())
        gate.active[index] = needed
        fate = "it is kept, since no sound expert can replace it" if needed else "it gets no weight"
        notes.append(f"expert {panel.experts[index].name!r} {flaw}; {fate}")
    return [*notes, *filter(None, [opposites(panel, table.log_probs, sound)])]


def _use_statistics(
    mixer: Mixer, gate: EvidenceGate, own: dict[int, Table], pool: Table
) -> list[str]:
    """Read each expert's typical misfit and its class prior off its own synthetic graphs.

    Those were made with no label in view, so the mean prediction on them is the training data's.
    An expert without BatchNorm has no such graphs, and is read on the `pool` of the others'.
    """
    if not own:
        return []
    shares = pool.log_probs.exp().mean(0)
    for index, table in own.items():
        gate.measured[index], gate.typical[index] = True, log_misfit(table)[:, index].mean()
        shares[index] = table.log_probs[:, index].exp().mean(0)
    gate.sharpness.fill_(SHARPNESS)
    mixer.fade.copy_(torch.tensor(FADE))
    mixer.expert_prior.copy_(PRIOR_REMOVAL * log_prior(shares, mixer.knows))
    count = sum(map(len, own.values()))
    return [
        "routed by BatchNorm statistics",
        f"took out class priors, estimated on {count} synthetic graphs",
    ]


def _use_profiles(mixer: Mixer, gate: EvidenceGate, panel: Panel) -> list[str]:
    """Route by the owners' descriptors, and put their true priors in place of estimates."""
    shares, variances = torch.ones_like(mixer.expert_prior), torch.zeros_like(gate.centres)
    for index, seat in enumerate(panel.seats):
        profile = seat.expert.profile
        if profile is None or not gate.active[index]:
            continue
        counts = shares.new_tensor(profile.class_counts) + 1
        shares[index] = counts / counts.sum() @ seat.class_map
        layout = panel.features if seat.node_map is None else seat.expert.features
        spreads = dict(zip(descriptor_names(layout), profile.descriptors.values(), strict=True))
        for column, name in enumerate(descriptor_names(panel.features)):
            if name in spreads:
                gate.centres[index, column], variances[index, column] = (
                    spreads[name].mean,
                    spreads[name].std ** 2,
                )
        gate.profiled[index] = True
    known = gate.profiled
    if not known.any():
        gate.centres, gate.precision = gate.centres[:, :0], gate.precision[:0]
        return []
    gate.precision.copy_(PROFILE_WEIGHT / (variances[known].mean(0) + DESCRIPTOR_FLOOR**2))
    mixer.expert_prior[known] = (PRIOR_REMOVAL - SHARED_REMOVAL) * log_prior(shares, mixer.knows)[
        known
    ]
    mixer.bias.data -= (
        SHARED_REMOVAL
        * known.sum()
        / gate.active.sum()
        * _pooled_prior(shares[known], mixer.knows[known])
    )
    return [f"used the profiles of {int(known.sum())} experts"]


def _pooled_prior(shares: Tensor, knows: Tensor) -> Tensor:
    return log_prior(shares.mean(0, keepdim=True), knows.any(0, keepdim=True))[0]
