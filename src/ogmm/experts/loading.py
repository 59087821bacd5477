"""Experts from files: ogmm's own, the paper's, and weights for a user's class."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Batch

from ogmm.experts import paper
from ogmm.experts.backbones import Architecture, Backbone
from ogmm.experts.calling import Call, OutputKind
from ogmm.experts.checkpoints import find_weights, fit_weights, read_checkpoint
from ogmm.experts.expert import Expert, frozen_copy
from ogmm.experts.record import ExpertRecord, import_object
from ogmm.graphs.descriptors import descriptor_names
from ogmm.graphs.features import Features
from ogmm.runtime.errors import OGMMError, brief, naming
from ogmm.runtime.seeding import seeded
from ogmm.storage import container
from ogmm.storage.atomic import PathLike
from ogmm.storage.container import Tensors, unnest


def load_expert(
    path: PathLike,
    model: nn.Module | None = None,
    features: Features | None = None,
    *,
    name: str | None = None,
    classes: Iterable[object] | None = None,
    edge_features: Features | None = None,
    call: Call | None = None,
    output: OutputKind | None = None,
    output_key: str | int | None = None,
    head: str | Sequence[str] | None = None,
    norms: Sequence[str] | None = None,
    key: str | None = None,
    allow_import: bool = False,
) -> Expert:
    """Load an expert. No file is ever unpickled.

    Args:
        path: A file that ogmm saved, one of the paper's checkpoints, or weights for `model`: a
            state dict (bare, nested or from Lightning) or a safetensors file.
        model: An instance of the class that the weights belong to. It is not changed.
        features: The layout of `x`; needed with plain weights.
        name: By default the stored name, or else the file's stem.
        classes: See `Expert`. Like the next six, it overrides what a file stores.
        edge_features: See `Expert`.
        call: See `Expert`.
        output: See `Expert`.
        output_key: See `Expert`.
        head: See `Expert`.
        norms: See `Expert`.
        key: The checkpoint's entry that holds the weights, where several do.
        allow_import: Import the class that the file names, in place of `model`. That runs its code.
    """
    path = Path(path)
    given = {
        "features": features,
        "name": name,
        "classes": classes,
        "edge_features": edge_features,
        "call": call,
        "output": output,
        "output_key": output_key,
        "head": head,
        "norms": norms,
    }
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    contents = container.read(path) if container.is_safetensors(path) else None
    checkpoint = read_checkpoint(path) if contents is None else contents.tensors
    with naming(path):
        if contents and contents.kind == "expert":
            record = ExpertRecord.parse(contents.record, "its metadata is damaged")
            stored = restore_expert(record, contents.tensors, model, call, allow_import)
            return (
                _expert(stored.model, record, {"call": stored.findings.call} | options)
                if options
                else stored
            )
        if contents and contents.kind != "weights":
            raise OGMMError(f"it holds a {contents.kind}, not an expert; open it with ogmm.load")
        if model is None and paper.is_paper_checkpoint(checkpoint):
            architecture, weights, types, num_classes = paper.convert(checkpoint)
            layout = options.setdefault("features", Features.one_hot(types))
            model = _backbone(architecture, layout, num_classes, weights)
        else:
            weights = find_weights(checkpoint, key)
            if model is None or features is None:
                raise OGMMError(
                    "it holds only weights; give their class and features with model= and "
                    "features=, or in a recipe"
                )
            model = _with_weights(model, weights)
        options.setdefault("name", path.stem)
        return Expert(model, **options)


def restore_expert(
    record: ExpertRecord,
    tensors: Tensors,
    model: nn.Module | None,
    call: Call | None,
    allow_import: bool,
) -> Expert:
    """The inverse of `Expert.contents`. A user's class comes as `model`, or by its import path."""
    weights = unnest("weights", tensors)
    if isinstance(model, Expert):
        call = call or model.findings.call
        model = model.model
    with naming(f"expert {record.name!r}"):
        if record.architecture is not None:
            model = _backbone(record.architecture, record.features, len(record.classes), weights)
        elif model is not None:
            model = _with_weights(model, weights)
        elif record.origin is not None:
            model = _with_weights(record.origin.build(allow_import), weights)
        else:
            raise OGMMError(
                f"its class {record.class_name} is not built in; pass an instance, as in "
                f"ogmm.load(path, models={{{record.name!r}: {record.class_name}(...)}})"
            )
        if record.custom_call and call is None:
            if record.origin is None or record.origin.call is None:
                raise OGMMError("it was made with call=; pass that function again, in calls=")
            call = import_object(record.origin.call, allow_import)
    expert = _expert(model, record, {"call": call})
    if record.architecture is None:
        _check_behaviour(expert, unnest("probe", tensors))
    return expert


def _expert(model: nn.Module, record: ExpertRecord, options: dict[str, Any]) -> Expert:
    """The expert that `record` describes, but for `options`."""
    keys = ("features", "name", "classes", "edge_features", "output", "output_key", "head", "norms")
    expert = Expert(model, **{key: getattr(record, key) for key in keys} | options)
    expert.origin, expert.profile = record.origin, record.profile
    if (profile := record.profile) and (
        len(profile.class_counts) != len(expert.classes)
        or len(profile.descriptors) != len(descriptor_names(expert.features))
    ):
        raise OGMMError(f"the profile of {expert.name!r} does not fit its features and classes")
    return expert


def _backbone(spec: Architecture, features: Features, classes: int, weights: Tensors) -> nn.Module:
    with torch.device("meta"):  # check the declared sizes against the weights before taking memory
        fit_weights(Backbone(spec, features, classes), weights)
    with seeded(0):
        return _with_weights(Backbone(spec, features, classes), weights)


def _with_weights(model: nn.Module, weights: Tensors) -> nn.Module:
    model = frozen_copy(model)
    model.load_state_dict(fit_weights(model, weights))
    return model


@torch.no_grad()
def _check_behaviour(expert: Expert, probe: Tensors) -> None:
    """Weights fit many classes; only the outputs show that this is the right one."""
    try:
        saved = probe.pop("log_probs").exp()
        found = expert.log_probs(Batch(**probe).to(expert.device)).exp().cpu()
        same = expert.findings.is_random or torch.allclose(found, saved, atol=1e-2)
    except (KeyError, AttributeError, RuntimeError, IndexError) as error:
        raise OGMMError(f"expert {expert.name!r}: its probe is damaged ({brief(error)})") from error
    if not same:
        raise OGMMError(
            f"expert {expert.name!r}: this {type(expert.model).__name__} takes the weights but "
            "computes other outputs than the saved model did; pass the class and arguments that "
            "it was saved with"
        )
