"""The demo: train experts on two domains, forget their data, merge, and score on a third."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from ogmm.api import merge
from ogmm.evaluation.comparison import evaluate
from ogmm.experts.backbones import Architecture
from ogmm.experts.expert import Expert
from ogmm.experts.training import Schedule, train_expert
from ogmm.graphs import generated
from ogmm.graphs.features import Features
from ogmm.graphs.generated import generate
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.readers import from_networkx
from ogmm.merging.model import MergedModel
from ogmm.runtime.seeding import Device, derive_seed
from ogmm.storage.atomic import write_text

GRAPHS_PER_DOMAIN = 400
SCHEDULE = Schedule(steps=250)
SETTINGS: dict[str, dict[str, object]] = {"auto": {}, "ogmm": {}}


@dataclass(frozen=True)
class Outcome:
    """The default merge, and the scores of both merges and their rivals on domain T."""

    merged: MergedModel | Expert
    scores: pd.DataFrame


def generated_domains(seed: int, unseen_file: Path) -> dict[str, GraphSet]:
    """Domains A, B and T. T is also written as JSON Lines, to try the other commands on."""
    rng = np.random.default_rng(seed)
    made = {name: generate(own, GRAPHS_PER_DOMAIN, rng) for name, own in generated.SOURCES.items()}
    made["T"] = [g for own in generated.UNSEEN for g in generate(own, GRAPHS_PER_DOMAIN // 2, rng)]
    lines = (json.dumps(nx.node_link_data(graph, edges="edges")) + "\n" for graph in made["T"])
    write_text(unseen_file, "".join(lines))
    features = Features.one_hot(generated.TYPES)
    return {
        name: from_networkx(graphs, features, generated.CLASSES) for name, graphs in made.items()
    }


def train_experts(domains: Mapping[str, GraphSet], seed: int, device: Device) -> list[Expert]:
    """A GCN, a GAT and a GIN on each of A and B, without profiles."""
    return [
        train_expert(
            domains[domain],
            Architecture(kind=kind),
            SCHEDULE,
            name=f"{kind.upper()}-{domain}",
            seed=derive_seed(kind, domain, seed),
            device=device,
        )
        for domain in "AB"
        for kind in ("gcn", "gat", "gin")
    ]


def compare_merges(experts: list[Expert], unseen: GraphSet, seed: int) -> Outcome:
    """Merge by the default and by OGMM, from the experts alone, and only then look at `unseen`."""
    default, paper = (
        merge(experts, method, seed=seed, settings=own) for method, own in SETTINGS.items()
    )
    table = evaluate(default, unseen)
    return Outcome(default, pd.concat([table[:1], evaluate(paper, unseen)[:1], table[1:]]))
