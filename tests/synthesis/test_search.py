import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_networkx

import ogmm
from ogmm.graphs.batching import collate
from ogmm.synthesis.search import SearchSettings, search
from tests import zoo

SMALL = {"graphs": 24, "steps": 60}


def test_graphs_are_valid_sparse_connected_and_labelled_by_the_expert(experts):
    graphs = ogmm.synthesize(experts[1], settings=SMALL)
    for graph in graphs:
        assert set(graph.x.flatten().tolist()) == {0, 1}
        assert (graph.x.sum(1) == 1).all()
        assert 10 <= graph.num_nodes <= 45
        assert graph.is_undirected()
        assert not graph.has_self_loops()
        assert graph.num_edges == len(graph.edge_index.unique(dim=1).T)
        assert nx.is_connected(to_networkx(graph, to_undirected=True))
    assert sum(g.num_edges for g in graphs) < 3 * sum(g.num_nodes for g in graphs)
    assert zoo.accuracy(experts[1], graphs) == 1
    assert 0.3 < torch.cat([graph.y for graph in graphs]).float().mean() < 0.7


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_the_search_recovers_the_type_mix_and_the_commoner_class(share):
    graphs = zoo.task(share=share, rest=(0.02, 0.3))
    expert = ogmm.Expert(zoo.trained(lambda: zoo.Net("sage"), graphs, steps=150), zoo.FEATURES)
    made = search(expert, SearchSettings(graphs=48, steps=100))
    real = Batch.from_data_list(graphs)
    assert (made.losses.diff() <= 1e-5).all()
    assert (made.batch.x.mean(0) - real.x.mean(0)).abs().max() < 0.06
    estimate = expert.log_probs(made.batch).exp()[:, 1].mean()
    assert estimate < 0.3 if share < 0.5 else estimate > 0.7


def test_continuous_columns_find_their_scale():
    torch.manual_seed(0)
    graphs = [
        Data(
            x=torch.cat([g.x, 40 + 5 * torch.randn(g.num_nodes, 1)], 1),
            edge_index=g.edge_index,
            y=g.y,
        )
        for g in zoo.task()
    ]
    expert = ogmm.Expert(
        zoo.trained(lambda: zoo.Net("sage", width=5), graphs), ogmm.Features.infer(graphs)
    )
    x = torch.cat([graph.x for graph in ogmm.synthesize(expert, settings=SMALL)])
    assert (x[:, :4].sum(1) == 1).all()
    assert x[:, 4].mean().item() == pytest.approx(40, abs=10)


def test_integer_and_edge_features_stay_in_range_and_symmetric():
    model = zoo.trained(zoo.Molecular, zoo.as_molecules(zoo.task()))
    expert = ogmm.Expert(model, model.features, edge_features=model.edge_features)
    graphs = ogmm.synthesize(expert, settings=SMALL)
    assert collate(graphs, model.features, model.edge_features).edge_attr.unique().tolist() == [
        0,
        1,
        2,
    ]
    assert all(graph.is_undirected() for graph in graphs)


def test_graphs_can_have_thousands_of_nodes(experts):
    settings = {"graphs": 2, "steps": 10, "min_nodes": 3000, "max_nodes": 3000}
    for graph in ogmm.synthesize(experts[0], settings=settings):
        assert graph.num_nodes == 3000
        assert graph.num_edges < 20 * 3000
