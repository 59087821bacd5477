"""The suite's tasks: a data set cut into source domains and one unseen domain.

Defaults are chosen on the `tuning` tasks only. The `reporting` tasks use other data sets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

import numpy as np
from sklearn.cluster import KMeans

from ogmm.bench.datasets import load_dataset
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.splits import SPLITS, split_domains
from ogmm.runtime.errors import require_extra

Role = Literal["tuning", "reporting"]

MAX_SOURCE_GRAPHS = 2400
MAX_UNSEEN_GRAPHS = 1500
HELD_BACK = 0.25

HERG_SOURCES = {
    "ChEMBL": "ChEMBL",
    "Didziapetris": "Didziapetris et al., 2016",
    "PubChem": "PubChem",
    "patents": "US Patent",
}


@dataclass(frozen=True)
class Task:
    """A data set, and a shift: a key of `SHIFTS`, or the hERG source that is left out."""

    dataset: str
    shift: str
    role: Role

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.shift}"


TASKS = (
    Task("NCI1", "density", "tuning"),
    Task("NCI1", "edges-per-node", "tuning"),
    Task("NCI1", "features", "tuning"),
    Task("NCI1", "label-skew", "tuning"),
    Task("PTC", "density", "tuning"),
    Task("IMDB-MULTI", "edges-per-node", "tuning"),
    Task("B3DB", "scaffold", "tuning"),
    Task("B3DB", "features", "tuning"),
    Task("BBBP", "label-skew", "tuning"),
    Task("BBBP", "density", "tuning"),
    *(Task("hERG", source, "reporting") for source in HERG_SOURCES),
    Task("Tox21-MMP", "scaffold", "reporting"),
    Task("Tox21-AhR", "features", "reporting"),
    Task("PROTEINS", "density", "reporting"),
    Task("PROTEINS", "label-skew", "reporting"),
    Task("ENZYMES", "edges-per-node", "reporting"),
)


@dataclass(frozen=True)
class Domains:
    """Each source's training graphs, graphs held back from all sources, and the unseen domain."""

    sources: list[GraphSet]
    seen: GraphSet
    unseen: GraphSet


def load_domains(task: Task, folder: Path | None) -> Domains:
    """Cut the task's data. The cut is the same for every seed."""
    if task.shift in SHIFTS:
        graphs = load_dataset(task.dataset, folder)
        *sources, unseen = (graphs[indices] for indices in SHIFTS[task.shift](graphs))
    else:
        parts = {
            key: load_dataset(task.dataset, folder, value) for key, value in HERG_SOURCES.items()
        }
        unseen, sources = parts.pop(task.shift), list(parts.values())
    return hold_back(sources, unseen)


def hold_back(sources: list[GraphSet], unseen: GraphSet) -> Domains:
    """Shuffle and cap the domains, and set a share of each source aside for scoring."""
    rng = np.random.default_rng(0)
    sources = [source[rng.permutation(len(source))[:MAX_SOURCE_GRAPHS]] for source in sources]
    cuts = [int(HELD_BACK * len(source)) for source in sources]
    return Domains(
        sources=[source[cut:] for source, cut in zip(sources, cuts, strict=True)],
        seen=GraphSet.join([source[:cut] for source, cut in zip(sources, cuts, strict=True)]),
        unseen=unseen[rng.permutation(len(unseen))[:MAX_UNSEEN_GRAPHS]],
    )


def _by_structure(split: str, graphs: GraphSet) -> list[list[int]]:
    return list(split_domains(graphs, split).values())


def _by_features(graphs: GraphSet) -> list[list[int]]:
    """Three clusters of the graphs' feature frequencies; the smallest is unseen."""
    frequencies = np.stack([graph.x.mean(0).sqrt().double().numpy() for graph in graphs])
    clusters = KMeans(3, n_init=10, random_state=0).fit_predict(frequencies)
    return sorted((np.flatnonzero(clusters == c).tolist() for c in range(3)), key=len, reverse=True)


def _by_label_skew(graphs: GraphSet) -> list[list[int]]:
    """Even classes go 55, 30 and 15% to the three domains, and odd classes the other way round."""
    labels = np.array([int(graph.y) for graph in graphs])
    domains = np.digitize(np.random.default_rng(0).random(len(labels)), [0.55, 0.85])
    domains = np.where(labels % 2, 2 - domains, domains)
    return [np.flatnonzero(domains == domain).tolist() for domain in range(3)]


def _by_scaffold(graphs: GraphSet) -> list[list[int]]:
    """Thirds that share no Bemis-Murcko scaffold, from the commonest scaffolds to the rarest."""
    murcko = require_extra("rdkit.Chem.Scaffolds.MurckoScaffold", "chem", "a scaffold split")
    groups: dict[str, list[int]] = {}
    with import_module("rdkit.rdBase").BlockLogs():
        for index, graph in enumerate(graphs):
            groups.setdefault(murcko.MurckoScaffoldSmiles(graph.smiles), []).append(index)
    domains: list[list[int]] = [[], [], []]
    for group in sorted(groups.values(), key=len, reverse=True):
        domains[3 * sum(map(len, domains)) // len(graphs)].extend(group)
    return domains


SHIFTS: dict[str, Callable[[GraphSet], list[list[int]]]] = {
    **{split: partial(_by_structure, split) for split in SPLITS},
    "features": _by_features,
    "label-skew": _by_label_skew,
    "scaffold": _by_scaffold,
}
