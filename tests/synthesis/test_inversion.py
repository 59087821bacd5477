import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.utils import contains_self_loops, is_undirected

import ogmm
from ogmm.experts.moments import Statistics
from ogmm.graphs.random import probe_batch
from ogmm.synthesis.generator import EdgeMLP
from ogmm.synthesis.inversion import Inversion, InversionSettings
from ogmm.synthesis.losses import r_bn, r_conf
from tests import zoo

SMALL = {"graphs": 16, "steps": 60, "max_nodes": 14}


def stored_gap(expert, batch):
    stored = Statistics(expert, settled=False)
    return r_bn(stored.moments(expert.read(batch, expert.findings.norms), batch).sum(0), stored)


@pytest.mark.parametrize("layer", ["gcn", "gat", "gin", "custom"])
def test_graphs_are_discrete_get_their_labels_and_lower_r_bn(layer):
    expert = zoo.expert(layer)
    graphs = ogmm.synthesize(expert, method="ogmm", settings=SMALL)
    batch = Batch.from_data_list(list(graphs))
    assert batch.edge_index.dtype == torch.long
    assert set(graphs[0].keys()) == {"x", "edge_index", "y"}
    assert is_undirected(batch.edge_index)
    assert not contains_self_loops(batch.edge_index)
    assert batch.y.bincount().tolist() == [8, 8]
    assert torch.equal(zoo.run(expert.model, batch).argmax(1), batch.y)
    noise = ogmm.synthesize(expert, method="ogmm", settings={**SMALL, "steps": 0})
    assert stored_gap(expert, batch) < 0.5 * stored_gap(expert, Batch.from_data_list(list(noise)))


def test_r_bn_is_the_distance_to_the_stored_statistics():
    expert, batch = zoo.expert(), probe_batch(zoo.FEATURES, None)
    expected = 0
    for name, rows in expert.read(batch, expert.findings.norms).inputs.items():
        layer = expert.model.get_submodule(name)
        expected += (rows.mean(0) - layer.running_mean).norm()
        expected += (rows.var(0, correction=0) - layer.running_var).norm()
    torch.testing.assert_close(stored_gap(expert, batch), expected, rtol=1e-4, atol=0)


def test_r_conf_is_lowest_for_confident_predictions():
    assert r_conf(torch.tensor([[0.5, 0.5]]).log()) == pytest.approx(0.6931, abs=1e-4)
    assert r_conf(torch.tensor([[20.0, 0.0]]).log_softmax(1)) < 1e-6


def test_edge_mlp_equals_the_symmetrised_mlp_on_concatenated_features():
    mlp, x, pairs = EdgeMLP(5), torch.randn(4, 5), torch.tensor([[0, 1], [3, 2]])
    first = torch.cat([mlp.left.weight, mlp.right.weight], 1)

    def one_way(j, k):
        return mlp.rest(torch.cat([x[j], x[k]], 1) @ first.T + mlp.left.bias)[:, 0]

    torch.testing.assert_close(mlp(x, pairs), (one_way(*pairs) + one_way(*pairs.flip(0))) / 2)


@pytest.mark.parametrize(
    ("edges", "learns"), [("mlp", True), ("bernoulli", True), ("fixed", False)]
)
def test_edges_learn_unless_they_are_fixed(edges, learns):
    torch.manual_seed(0)
    inversion = Inversion(
        zoo.expert("gin"),
        InversionSettings(**SMALL, edges=edges, feature_rate=0.05 * (edges != "mlp")),
    )
    before = inversion.generator().logits.detach().clone()
    for _ in range(5):
        inversion.step()
    assert ((inversion.generator().logits - before).abs().max() > 0.02) == learns


def test_integer_and_edge_features_are_made_and_learn_through_embeddings():
    model = zoo.trained(zoo.Molecular, zoo.as_molecules(zoo.task()))
    expert = ogmm.Expert(model, model.features, edge_features=model.edge_features)
    batch = Batch.from_data_list(
        list(ogmm.synthesize(expert, method="ogmm", settings={**SMALL, "steps": 100}))
    )
    assert batch.x.dtype == batch.edge_attr.dtype == torch.long
    assert is_undirected(batch.edge_index, batch.edge_attr)
    assert (zoo.run(model, batch).argmax(1) == batch.y).float().mean() > 0.85


def test_an_expert_without_batch_norm_works_and_says_what_it_loses():
    expert = zoo.expert(norm="none")
    with pytest.warns(ogmm.OGMMWarning, match="no BatchNorm statistics, so nothing ties"):
        graphs = ogmm.synthesize(expert, method="ogmm", settings=SMALL)
    assert zoo.accuracy(expert, graphs) == 1
