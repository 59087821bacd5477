"""Writing an expert or a merge as an ONNX file that is known to give the same answers."""

import json
from importlib.metadata import version

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.experts.classifier import Classifier
from ogmm.experts.expert import Expert
from ogmm.experts.tracing import Traceable
from ogmm.graphs.batching import assemble
from ogmm.graphs.random import probe_batch
from ogmm.runtime.errors import OGMMError, brief
from ogmm.runtime.seeding import seeded
from ogmm.storage import onnx
from ogmm.storage.atomic import PathLike, atomic_write, require_writable

TOLERANCE = 1e-4
"""The most by which a probability from the file may differ from the model's."""

_OUTPUT = "probabilities"
_AXES = {
    "x": {0: "nodes"},
    "edge_index": {1: "edges"},
    "batch": {0: "nodes"},
    "edge_attr": {0: "edges"},
    _OUTPUT: {0: "graphs"},
}


def export_onnx(model: Classifier, path: PathLike) -> None:
    """See `Classifier.export_onnx`."""
    onnx.require_onnx()
    require_writable(path)
    experts = model.needed_experts()
    for expert in experts:
        _require_batchable(expert)
    try:
        file = _checked_file(model)
    except OGMMError:
        for expert in experts:
            if expert is not model:
                _checked_file(expert)  # if this one is at fault, its own error names it
        raise
    with atomic_write(path) as scratch:
        scratch.write_bytes(file)


def _require_batchable(expert: Expert) -> None:
    """Refuse an expert that is run on one graph at a time, which the file could not do."""
    if expert.findings.is_random:
        raise _refusal(expert, "it is random in eval mode", "give dropout training=self.training")
    if expert.findings.needs_own_batch:
        raise _refusal(expert, "it depends on batch mates", "pass batch to each of its norms")


@torch.no_grad()
def _checked_file(model: Classifier) -> bytes:
    with seeded(0):
        example = _inputs(probe_batch(model.features, model.edge_features))
        try:
            file = onnx.convert(Traceable(model), example, _OUTPUT, _AXES, _metadata(model))
            run = onnx.start(file)
        except Exception as error:  # the user's code may do anything that the exporter cannot
            cause = f"its code cannot be converted (torch: {brief(error.__cause__ or error)})"
            raise _refusal(model, cause) from error
        for case, batch in _trials(model).items():
            inputs = _inputs(batch)
            try:
                expected = model.log_probs(batch.to(model.device)).exp().cpu()
                found = run(inputs)
            except Exception as error:
                raise _refusal(model, f"it fails on {case} ({brief(error)})") from error
            gap = (found - expected).abs().max() if found.shape == expected.shape else torch.inf
            if not gap <= TOLERANCE:
                raise _refusal(model, f"on {case}, the file's probabilities are off by {gap:.2g}")
    return file


def _trials(model: Classifier) -> dict[str, Batch]:
    """Batches that are unlike the traced one, in the ways that exporters get wrong."""

    def graphs(*sizes: int) -> Batch:
        return probe_batch(model.features, model.edge_features, sizes)

    mixed, first = graphs(5, 12, 7), graphs(3)
    one_node = assemble(first.x[:1], first.edge_index, torch.tensor([1]), first.edge_attr)
    return {
        "one graph": graphs(14),
        "a large batch": graphs(*range(2, 42)),
        "isolated nodes and one-way edges": _with_edges(mixed, slice(None, None, 3)),
        "one edge": _with_edges(mixed, slice(1)),
        "graphs without edges": _with_edges(mixed, slice(0)),
        "one node": _with_edges(one_node, slice(0)),
    }


def _with_edges(batch: Batch, kept: slice) -> Batch:
    edge_attr = None if batch.edge_attr is None else batch.edge_attr[kept]
    return assemble(batch.x, batch.edge_index[:, kept], batch.ptr.diff(), edge_attr)


def _inputs(batch: Batch) -> dict[str, Tensor]:
    return {name: batch[name].contiguous() for name in _AXES if name in batch}


def _metadata(model: Classifier) -> dict[str, str]:
    """What a caller needs to encode graphs and read the output; each value is JSON."""
    edges = model.edge_features
    entries = {
        "classes": model.classes,
        "features": model.features.model_dump(mode="json"),
        "edge_features": edges and edges.model_dump(mode="json"),
        "ogmm_version": version("ogmm"),
    }
    return {key: json.dumps(value) for key, value in entries.items()}


def _refusal(
    model: Classifier, cause: str, fix: str = "distill a merge of it, and export the student"
) -> OGMMError:
    who = f"expert {model.name!r}" if isinstance(model, Expert) else f"the {model.name}"
    return OGMMError(f"cannot export {who} to ONNX: {cause}; {fix}")
