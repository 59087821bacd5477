"""The section on how the model was made."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from ogmm.evaluation.report.blocks import Block, Bullets, Cell, Grid, Row, Section
from ogmm.experts.backbones import Backbone
from ogmm.experts.expert import Expert
from ogmm.merging.model import MergedModel


def recipe(model: MergedModel | Expert) -> Section:
    """A merge's provenance and experts, or what a single model is."""
    facts = {"Classes": ", ".join(model.classes), "Node features": str(model.features)}
    if model.edge_features:
        facts["Edge features"] = str(model.edge_features)
    facts["Report by"] = f"ogmm {version('ogmm')}"
    if not isinstance(model, MergedModel):
        guide = (
            "What this model is and what it takes. A single model does not record how it was made."
        )
        return Section("recipe", "The model", guide, [_facts("", facts), _experts("", [model])])
    provenance = model.provenance
    origin = {
        "Method": provenance.method,
        "Seed": str(provenance.seed),
        "Merged with": ", ".join(f"{name} {v}" for name, v in provenance.versions.items()),
    }
    lists = {"What the merge did": provenance.steps, "What it warned of": provenance.notes}
    blocks: list[Block] = [
        *(Bullets(caption, lines) for caption, lines in lists.items() if lines),
        _facts("The merge", origin | facts),
        _experts("Its experts", model.experts),
    ]
    if provenance.settings:
        blocks.append(_facts("Settings, defaults included", dict(_flatten(provenance.settings))))
    guide = "The same experts, data, method, settings, seed and versions give the same merge again."
    return Section("recipe", "Recipe", guide, blocks)


def _facts(caption: str, facts: Mapping[str, str]) -> Grid:
    rows = [Row(name, [Cell(value)]) for name, value in facts.items()]
    return Grid(caption, "", [], rows, textual=True)


def _experts(caption: str, experts: Sequence[Expert]) -> Grid:
    rows = []
    for expert in experts:
        model, profile = expert.model, expert.profile
        facts = [
            model.architecture.kind.upper() if type(model) is Backbone else type(model).__name__,
            f"{sum(value.numel() for value in model.parameters()):,}",
            str(len(expert.findings.norms)),
            f"of {sum(profile.class_counts):,} graphs" if profile else "none",
        ]
        rows.append(Row(expert.name, [Cell(fact) for fact in facts]))
    return Grid(caption, "Name", ["Network", "Parameters", "BatchNorm layers", "Profile"], rows)


def _flatten(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings under the dotted keys that `merge` takes."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
