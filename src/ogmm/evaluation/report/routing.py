"""The sections on how the experts share the work: routing and agreement."""

from itertools import pairwise

import torch
from torch import Tensor

from ogmm.evaluation.report.blocks import (
    BLANK,
    Block,
    Cell,
    Grid,
    Row,
    Section,
    barred,
    percent,
    shaded,
)
from ogmm.evaluation.report.observations import Observed
from ogmm.merging.model import MergedModel

SIZE_GROUPS = 4

_RULES = {
    "confidence": "Here the expert that is surest of a graph gets all of it.",
    "top-k": "Here a trained gate picks a few experts from the graph's node features.",
    "evidence": "Here an expert gets more of a graph that resembles its training data.",
}

Groups = list[tuple[str, Tensor]]
"""Named sets of graphs, each as a mask `[G]`."""


def routing(model: MergedModel, seen: Observed) -> Section:
    """Each expert's weight: overall, by size, by class and, for synthetic graphs, by origin."""
    weights, gate = seen.weights, model.mixer.gate
    tops = (weights == weights.amax(1, keepdim=True)).float()
    leads = (tops / tops.sum(1, keepdim=True)).mean(0).tolist()
    columns = zip(seen.experts, weights.mean(0).tolist(), leads, gate.active, strict=True)
    rows = [
        Row(expert.name, [barred(weight), Cell(percent(lead))], "" if active else "dropped")
        for expert, weight, lead, active in columns
    ]
    blocks: list[Block] = [Grid("", "Expert", ["Mean weight", "Graphs that it leads"], rows)]
    if torch.allclose(weights, weights[0], atol=1e-6):
        rule = "Here the weights are the same for every graph."
    else:
        rule = _RULES.get(gate.kind, "")
        blocks += [_by_group(seen, *grouping) for grouping in _groupings(seen).items()]
    return Section(
        "routing",
        "Which expert gets which graphs",
        "For each graph, the merge shares out a weight of 100% among the experts, and the one with "
        f"the most leads. {rule} {seen.source}",
        blocks,
    )


def agreement(seen: Observed) -> Section | None:
    """How often each pair of experts gives the same answer; a lone expert has no pair."""
    if len(seen.experts) < 2:
        return None
    votes = torch.stack([expert.log_probs.argmax(1) for expert in seen.experts], 1)
    merged = seen.rows[0].log_probs.argmax(1)
    rows = []
    for index, (expert, own) in enumerate(zip(seen.experts, votes.T, strict=True)):
        cells = [shaded(share) for share in (votes == own[:, None]).float().mean(0).tolist()]
        cells[index] = BLANK
        with_merge = shaded(float((own == merged).float().mean()))
        rows.append(Row(f"{index + 1}. {expert.name}", [*cells, with_merge]))
    unanimous = float((votes == votes[:, :1]).all(1).float().mean())
    return Section(
        "agreement",
        "Agreement between experts",
        "Each cell is the share of graphs on which two experts, as they were given, answer the "
        "same class; the columns are numbered as the rows are. Experts that always agree add "
        f"little to each other, and one that agrees with none deserves a look. {seen.source}",
        [
            Grid("", "Expert", [*(str(n + 1) for n in range(len(rows))), "Merge"], rows),
            f"The experts are unanimous on {percent(unanimous)} of the graphs.",
        ],
    )


def _groupings(seen: Observed) -> dict[str, Groups]:
    predicted = seen.rows[0].log_probs.argmax(1)
    what, classes = ("true", seen.labels) if seen.labelled() else ("predicted", predicted)
    groupings = {
        "Mean weight by graph size": _by_size(seen.sizes),
        f"Mean weight by {what} class": [(c, classes == i) for i, c in enumerate(seen.classes)],
    }
    if seen.origins is not None:
        groupings["Mean weight by the expert that the graphs were made from"] = [
            (expert.name, seen.origins == index) for index, expert in enumerate(seen.experts)
        ]
    return groupings


def _by_size(sizes: Tensor) -> Groups:
    """Ranges of node counts that hold about as many graphs each."""
    ordered = sizes.sort().values
    starts = ordered[torch.arange(SIZE_GROUPS) * len(sizes) // SIZE_GROUPS].unique().tolist()
    groups = []
    for start, end in pairwise([*starts, int(ordered[-1]) + 1]):
        span = f"{start}" if end == start + 1 else f"{start}\N{EN DASH}\N{WORD JOINER}{end - 1}"
        groups.append((f"{span} nodes", (sizes >= start) & (sizes < end)))
    return groups


def _by_group(seen: Observed, caption: str, groups: Groups) -> Grid:
    filled = [(name, members) for name, members in groups if members.any()]
    means = torch.stack([seen.weights[members].mean(0) for _, members in filled], 1)
    darkest = max(float(means.max()), min(1, 3 / len(means)))  # so that an even share is pale
    rows = [
        Row(expert.name, [Cell(f"{mean:.0%}", mean / darkest) for mean in own])
        for expert, own in zip(seen.experts, means.tolist(), strict=True)
    ]
    return Grid(caption, "Expert", [name for name, _ in filled], rows)
