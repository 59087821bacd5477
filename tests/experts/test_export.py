import contextlib
import io
import json
import logging
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Batch

import ogmm
from ogmm.experts.backbones import Architecture, Backbone
from tests import zoo

QUICK = {"synthesis": {"graphs": 8, "steps": 5}}
TASK = zoo.task(24)
UNSEEN = [*zoo.task(5, seed=1), zoo.chain([2], 0), zoo.chain([0, 1], 0)]

WITHOUT_TORCH = """
import json, sys
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
(probabilities,) = session.run(["probabilities"], dict(np.load(sys.argv[2])))
assert "torch" not in sys.modules
print(json.dumps(probabilities.tolist()))
"""


class Small(nn.Module):
    """One layer, with BatchNorm after pooling; called on a `Data`."""

    def __init__(self, width=zoo.TYPES):
        super().__init__()
        self.conv, self.norm = gnn.GraphConv(width, 8), nn.BatchNorm1d(8)
        self.head = nn.Linear(8, 2)

    def embed(self, data):
        return self.conv(data.x, data.edge_index).relu()

    def forward(self, data):
        data.x = self.embed(data)
        return self.head(self.norm(gnn.global_mean_pool(data.x, data.batch)))


class HandWritten(Small):
    def embed(self, data):
        sources, targets = data.edge_index
        return self.conv.lin_root(data.x.index_add(0, targets, data.x[sources]))


class Branching(Small):
    """Which code runs depends on the features' values, so no trace can stand for it."""

    def embed(self, data):
        return super().embed(data) if data.x.isfinite().all() else data.x


class Shortcut(Small):
    """A tracer presumes that there are edges, and never sees the other branch."""

    def embed(self, data):
        return super().embed(data) if data.num_edges else torch.zeros(data.num_nodes, 8)


class Noisy(Small):
    def embed(self, data):
        return nn.functional.dropout(super().embed(data))


class Sociable(Small):
    def embed(self, data):
        return super().embed(data) - super().embed(data).mean(0)


def trained(build, name, features=zoo.FEATURES, **options):
    with warnings.catch_warnings(action="ignore", category=ogmm.OGMMWarning):
        return ogmm.Expert(fitted(build), features, name, **options)


def fitted(build):
    torch.manual_seed(0)
    model = build()
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    batch = Batch.from_data_list(TASK)
    for _ in range(20):
        optimizer.zero_grad()
        plain = isinstance(model, Backbone)
        logits = model(batch.x, batch.edge_index, batch.batch) if plain else model(batch.clone())
        nn.functional.cross_entropy(logits, batch.y).backward()
        optimizer.step()
    return model.eval()


def backbone(kind, pooling):
    spec = Architecture(kind=kind, pooling=pooling, layers=1, hidden=8, self_loops=False)
    return lambda: Backbone(spec, zoo.FEATURES, 2)


def arrays(graphs):
    batch = Batch.from_data_list(graphs)
    return {k: batch[k].numpy() for k in ("x", "edge_index", "batch", "edge_attr") if k in batch}


def assert_same_answers(path, model, graphs=UNSEEN):
    """On the graphs together, and on each alone; one of them is a single node."""
    session = onnxruntime.InferenceSession(path)
    for some in [graphs, *([graph] for graph in graphs)]:
        (found,) = session.run(["probabilities"], arrays(some))
        np.testing.assert_allclose(found, model.predict_proba(some), atol=1e-4, rtol=0, strict=True)


def state_of(model):
    return {
        "weights": {name: value.tolist() for name, value in model.state_dict().items()},
        "layers": [(type(layer), len(layer._forward_hooks)) for layer in model.modules()],
        "random": torch.get_rng_state().tolist(),
        "gradients": torch.is_grad_enabled(),
        "logging": logging.root.manager.disable,
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture(scope="module")
def auto():
    """Routed by statistics and profiles, aligned by name, and without its unexportable expert."""
    types, classes = ogmm.Features.one_hot("CNOS"), ["inactive", "active"]
    experts = [
        trained(backbone("gat", "max"), "gat", types, classes=classes).with_profile(TASK),
        trained(Small, "small", ogmm.Features.one_hot("CNSO"), classes=classes),
        trained(Branching, "dropped", types, classes=classes),
    ]
    experts[1] = experts[1].with_profile(zoo.task(24, rest=(0.2, 0.1)))
    with warnings.catch_warnings(action="ignore", category=ogmm.OGMMWarning):
        merged = ogmm.merge(experts, settings=QUICK)
    gate = merged.mixer.gate
    gate.active[2] = gate.measured[2] = False
    assert gate.measured[:2].all()
    assert gate.profiled[:2].all()
    return merged


@pytest.fixture(scope="module")
def export(auto, tmp_path_factory):
    """The file of `auto`, with the state before it was written and all that was said meanwhile."""
    path, before, said = tmp_path_factory.mktemp("out") / "auto.onnx", state_of(auto), io.StringIO()
    with (
        contextlib.redirect_stdout(said),
        contextlib.redirect_stderr(said),
        warnings.catch_warnings(record=True, action="always") as warned,
    ):
        auto.export_onnx(path)
    return path, before, state_of(auto), [*said.getvalue().splitlines(), *warned]


def test_auto_merge_is_exported_with_its_gate(auto, export):
    assert auto.route(UNSEEN)[:, 0].std() > 0.01
    assert_same_answers(export[0], auto)


def test_file_runs_without_torch(auto, export, tmp_path):
    np.savez(tmp_path / "graphs.npz", **arrays(UNSEEN))
    command = [sys.executable, "-c", WITHOUT_TORCH, export[0], tmp_path / "graphs.npz"]
    result = subprocess.run(command, capture_output=True, check=True)
    np.testing.assert_allclose(json.loads(result.stdout), auto.predict_proba(UNSEEN), atol=1e-4)


def test_export_is_one_valid_file_without_local_paths(export):
    path = export[0]
    assert list(path.parent.iterdir()) == [path]
    onnx.checker.check_model(path, full_check=True)
    for folder in (path.parent, *(Path(m.__file__).parent for m in (ogmm, torch, zoo))):
        assert str(folder).encode() not in path.read_bytes()
    assert b".py" not in path.read_bytes()


def test_file_describes_its_inputs_and_classes(auto, export):
    session = onnxruntime.InferenceSession(export[0])
    assert [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()] == [
        ("x", "tensor(float)", ["nodes", 4]),
        ("edge_index", "tensor(int64)", [2, "edges"]),
        ("batch", "tensor(int64)", ["nodes"]),
        ("probabilities", "tensor(float)", ["graphs", 2]),
    ]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["inactive", "active"]
    assert ogmm.Features.model_validate_json(metadata["features"]) == auto.features
    assert json.loads(metadata["edge_features"]) is None


def test_export_says_nothing_and_changes_nothing(export):
    _, before, after, said = export
    assert after == before
    assert not said


def test_ogmm_merge_is_exported_with_its_masks_and_sparse_gate(path):
    experts = [trained(backbone("gcn", "sum"), "gcn"), trained(Small, "small")]
    merged = ogmm.merge(experts, "ogmm", settings={**QUICK, "k": 1})
    assert all(merged.masks)
    merged.export_onnx(path)
    assert_same_answers(path, merged)


def test_integer_node_and_edge_features_through_the_confidence_gate(path):
    torch.manual_seed(0)
    layouts = {"features": zoo.Molecular.features, "edge_features": zoo.Molecular.edge_features}
    experts = [ogmm.Expert(zoo.Molecular(), **layouts) for _ in range(2)]
    with warnings.catch_warnings(action="ignore", category=ogmm.OGMMWarning):
        merged = ogmm.merge(experts, "max-confidence")
    merged.export_onnx(path)
    assert_same_answers(path, merged, zoo.as_molecules(UNSEEN))


def test_index_add_avoids_the_operator_that_loses_terms_on_several_threads(path):
    expert = trained(HandWritten, "by hand")
    expert.export_onnx(path)
    assert_same_answers(path, expert)
    assert "ScatterND" not in {node.op_type for node in onnx.load(path).graph.node}


def test_expert_is_exported_alone(path):
    expert = trained(backbone("gin", "sum"), "gin")
    expert.export_onnx(path)
    assert_same_answers(path, expert)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (Branching, "cannot be converted"),
        (Noisy, "random in eval mode"),
        (Sociable, "depends on batch mates"),
    ],
)
def test_refusal_names_the_expert_of_a_merge_and_keeps_the_old_file(build, cause, path, capfd):
    with warnings.catch_warnings(action="ignore", category=ogmm.OGMMWarning):
        merged = ogmm.merge([trained(build, "odd"), trained(Small, "small")], "ensemble")
    path.write_bytes(b"old")
    with pytest.raises(ogmm.OGMMError, match=f"expert 'odd'.*{cause}"):
        merged.export_onnx(path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"old"}
    assert capfd.readouterr() == ("", "")


def test_file_that_answers_wrongly_is_not_written(path):
    with pytest.raises(ogmm.OGMMError, match=r"expert 'odd'.*without edges.*off by"):
        trained(Shortcut, "odd").export_onnx(path)
    assert not path.exists()


def test_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(ogmm.OGMMError, match=r"needs onnxscript.*onnx extra"):
        trained(Small, "small").export_onnx(path)
