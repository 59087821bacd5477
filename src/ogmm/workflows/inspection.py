"""What a model is, in words."""

from ogmm.experts.backbones import Backbone
from ogmm.experts.expert import Expert
from ogmm.experts.profile import Profile
from ogmm.graphs.classes import Classes, are_named
from ogmm.graphs.features import Features
from ogmm.merging.model import MergedModel
from ogmm.merging.screening import flaw_of
from ogmm.runtime.errors import listing

Facts = dict[str, str]


def expert_facts(expert: Expert) -> Facts:
    """What probing found, and what the expert stores."""
    found, model = expert.findings, expert.model
    kind = type(model).__name__
    if isinstance(model, Backbone):
        spec = model.architecture
        kind = (
            f"built-in {spec.kind.upper()}, {spec.layers} x {spec.hidden}, {spec.pooling} pooling"
        )
    facts = {
        "model": f"{kind}, {sum(p.numel() for p in model.parameters()):,} parameters",
        "called as": getattr(found.call, "__name__", str(found.call)),
        "features": _layout(expert.features),
        "edge features": _layout(expert.edge_features),
        "classes": _classes(expert.classes),
        "output": found.output + ("" if found.output_key is None else f" at {found.output_key!r}"),
        "head": listing(found.head) or "none found, so OGMM cannot mask it",
        "BatchNorm": listing(found.norms)
        or "none, so only a profile can say what it was trained on",
        "profile": f"of {sum(expert.profile.class_counts):,} graphs" if expert.profile else "none",
    }
    if problem := flaw_of(expert) or (found.needs_own_batch and "depends on batch mates"):
        facts["problem"] = f"it {problem}"
    return facts


def merge_facts(merged: MergedModel) -> Facts:
    """How a merge was made."""
    made = merged.provenance
    facts = {
        "method": f"{made.method}, seed {made.seed}",
        "it": "; ".join(made.steps),
        "features": _layout(merged.features),
        "classes": _classes(merged.classes),
        "made with": ", ".join(f"{name} {version}" for name, version in made.versions.items()),
    }
    return facts | ({"notes": "; ".join(made.notes)} if made.notes else {})


def profile_facts(profile: Profile, classes: Classes) -> Facts:
    """Every number in a profile."""
    counts = zip(classes, profile.class_counts, strict=True)
    return {f"graphs of class {name}": str(count) for name, count in counts} | {
        name: f"mean {spread.mean:g}, std {spread.std:g}"
        for name, spread in profile.descriptors.items()
    }


def _layout(features: Features | None) -> str:
    if features is None:
        return "none"
    names = [name for block in features.blocks for name in block.names or ()]
    text = f"{features}: {listing(names)}" if names else f"{features}, without names"
    return f"{text}; featuriser {features.featurizer}" if features.featurizer else text


def _classes(classes: Classes) -> str:
    return listing(classes) if are_named(classes) else f"{len(classes)}, without names"
