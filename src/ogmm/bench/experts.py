"""The experts that the benchmarks train, cached by a hash of what made them."""

from collections.abc import Sequence

import torch

from ogmm.experts.backbones import Architecture, Backbone
from ogmm.experts.expert import Expert
from ogmm.experts.loading import restore_expert
from ogmm.experts.record import ExpertRecord
from ogmm.experts.training import Schedule, train_expert
from ogmm.graphs.batching import collate
from ogmm.graphs.graphset import GraphSet
from ogmm.runtime.seeding import derive_seed, seeded
from ogmm.storage.cache import Cache, digest

MIXED = (
    Architecture(kind="gcn", pooling="mean"),
    Architecture(kind="gat", pooling="sum"),
    Architecture(kind="gin", pooling="sum"),
    Architecture(kind="gin", pooling="mean"),
    Architecture(kind="sage", pooling="sum"),
    Architecture(kind="gcn", pooling="sum"),
)
"""Dealt out in turn to two or three sources, these give no source the same layer twice."""


def trained(
    graphs: GraphSet,
    architecture: Architecture,
    schedule: Schedule,
    name: str,
    seed: int,
    cache: Cache,
) -> Expert:
    """`train_expert`, through the cache."""
    data = collate(graphs, graphs.features, None).to_dict(), torch.cat([g.y for g in graphs])
    recipe = graphs.features, graphs.classes, architecture, schedule, name, seed
    key = f"expert-{digest(*data, *recipe)}"
    if found := cache.get(key):
        return restore_expert(
            ExpertRecord.parse(found.record, key), found.tensors, None, None, False
        )
    expert = train_expert(graphs, architecture, schedule, name=name, seed=derive_seed(name, seed))
    cache.put(key, expert.contents())
    return expert


def mixed_experts(
    sources: Sequence[GraphSet], schedule: Schedule, seed: int, cache: Cache
) -> list[Expert]:
    """Six experts of mixed architecture. Expert `i` is trained on source `i % len(sources)`."""
    experts = []
    for index, architecture in enumerate(MIXED):
        source = index % len(sources)
        name = f"{architecture.kind.upper()}-{'ABC'[source]}"
        experts.append(trained(sources[source], architecture, schedule, name, seed, cache))
    return experts


def bad_company(like: Expert, seed: int) -> list[Expert]:
    """An expert with random weights, and a copy of `like` that always answers its first class."""
    with seeded(seed):
        untrained = Backbone(Architecture(), like.features, len(like.classes))
    weight, bias = (
        torch.zeros_like(like.model.get_parameter(f"head.{p}")) for p in ("weight", "bias")
    )
    bias[0] = 3
    constant = like.with_weights({"head.weight": weight, "head.bias": bias}).clone("constant")
    return [Expert(untrained, like.features, "random", classes=like.classes), constant]
