"""The sections on the merge's two stages: synthetic graphs and loss curves."""

from collections import Counter
from collections.abc import Sequence

from torch_geometric.data import Data

from ogmm.evaluation.report import figures
from ogmm.evaluation.report.blocks import Block, Gallery, Legend, Section, counted
from ogmm.evaluation.report.observations import Synthesis
from ogmm.graphs.features import Features
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.model import MergedModel
from ogmm.runtime.progress import track

DRAWN = 4


def drawings(model: MergedModel, made: Sequence[Synthesis]) -> Section:
    """A few of each expert's synthetic graphs, with nodes coloured by their type."""
    samples = [_sample(part.graphs) for part in made]
    types = Counter(t for sample in samples for g in sample for t in _types(g, model.features))
    colours = dict(zip((name for name, _ in types.most_common()), figures.PALETTE, strict=False))
    rest = [("all others", figures.GREY)] if len(types) > len(colours) else []
    blocks: list[Block] = []
    if colours:
        caption = "Node types (where a node mixes several, the strongest)"
        blocks.append(Legend(caption, [*colours.items(), *rest]))
    for part, sample in track(list(zip(made, samples, strict=True)), "drawing"):
        pictures = [
            figures.drawing(
                graph,
                [colours.get(name, figures.GREY) for name in _types(graph, model.features)],
                model.classes[int(graph.y)],
            )
            for graph in sample
        ]
        blocks.append(Gallery(model.experts[part.index].name, pictures, _describe(part)))
    return Section(
        "synthetic",
        "Synthetic graphs",
        "The training data is not available, so the merge makes stand-ins from each expert alone. "
        "These are a few of them, each under its class. They show what the expert responds to and "
        "need not look real, but they do reflect averages of its training data.",
        blocks,
    )


def loss_curves(model: MergedModel, made: Sequence[Synthesis]) -> Section | None:
    """Stage 1's loss for each expert and stage 2's, for whichever took a step."""
    first = [
        figures.loss_curve(part.losses, "step", model.experts[part.index].name)
        for part in made
        if part.losses
    ]
    blocks = [Gallery("Making the synthetic graphs", first)] if first else []
    if losses := model.provenance.losses:
        blocks.append(Gallery("Training the merge", [figures.loss_curve(losses, "epoch")]))
    guide = (
        "A loss says how far a search or a training run is from its goal. It should fall and "
        "level off; if it is still falling fast at the end, more steps may help. Heights cannot "
        "be compared between experts."
    )
    return Section("losses", "Loss curves", guide, blocks) if blocks else None


def _sample(graphs: GraphSet) -> list[Data]:
    """The first graph of each class, then the second of each, and so on."""
    turns, taken = [], Counter[int]()
    for number, graph in enumerate(graphs):
        label = int(graph.y)
        turns.append((taken[label], label, number))
        taken[label] += 1
    return [graphs[number] for *_, number in sorted(turns)[:DRAWN]]


def _types(graph: Data, features: Features) -> list[str]:
    """Each node's type in the first block that has types; none if all features are continuous."""
    for block, span in features.spans():
        if block.kind != "continuous":
            columns = graph.x[:, span]
            indices = columns.argmax(1) if block.kind == "one_hot" else columns[:, 0].long()
            return [block.names[i] if block.names else f"type {i}" for i in indices.tolist()]
    return []


def _describe(part: Synthesis) -> str:
    nodes = sum(graph.num_nodes for graph in part.graphs)
    ends = sum(graph.num_edges for graph in part.graphs)
    summary = (
        f"{counted(len(part.graphs), 'graph')}, with on average {nodes / len(part.graphs):.0f} "
        f"nodes and {ends / nodes:.1f} neighbours a node."
    )
    return " ".join([summary, *(f"This expert {note}." for note in part.notes)])
