import copy

import networkx as nx
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader, ImbalancedSampler

import ogmm
from tests import zoo

GRAPHS = zoo.task(12, seed=5)


def assert_same_as_model(expert, model, graphs=GRAPHS):
    expected = zoo.run(model, Batch.from_data_list(graphs)).exp().detach()
    torch.testing.assert_close(expert.predict_proba(graphs), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("layer", zoo.LAYERS)
def test_every_layer_predicts_as_the_model_does(layer):
    model = zoo.trained(lambda: zoo.Net(layer, pool="max"), steps=3)
    expert = ogmm.Expert(model, zoo.FEATURES)
    assert_same_as_model(expert, model)
    assert (expert.findings.head, expert.findings.head_is_additive) == (("head",), True)


@pytest.mark.parametrize("output", zoo.OUTPUTS)
def test_the_kind_of_output_is_found(output):
    model = zoo.trained(lambda: zoo.Net(output=output), steps=3)
    expert = ogmm.Expert(model, zoo.FEATURES)
    assert expert.findings.output == output
    assert_same_as_model(expert, model)
    assert_same_as_model(expert, model, GRAPHS[:1])


@pytest.mark.parametrize(
    ("build", "head", "additive", "norms"),
    [
        (zoo.TakesData, ("head",), True, {"norms.0": "node", "norms.1": "node"}),
        (zoo.HeadPerLayer, ("heads.0", "heads.1"), True, {"norms.0": "node", "norms.1": "node"}),
        (zoo.MLPHead, ("head.3",), True, {"norms.0": "node", "norms.1": "node", "head.1": "graph"}),
        (lambda: zoo.Squashed(norm="layer"), ("head",), False, {}),
        (
            lambda: zoo.Net(norm="pyg"),
            ("head",),
            True,
            {"norms.0.module": "node", "norms.1.module": "node"},
        ),
    ],
)
def test_heads_and_norms_are_found(build, head, additive, norms):
    model = zoo.trained(build, steps=3)
    expert = ogmm.Expert(model, zoo.FEATURES)
    found = expert.findings
    assert (found.head, found.head_is_additive, found.norms) == (head, additive, norms)
    assert_same_as_model(expert, model)


def test_what_probing_finds_can_be_overridden():
    class Odd(zoo.MLPHead):
        def forward(self, membership, pairs, nodes):
            return super().forward(nodes, pairs, membership)

    model = Odd()
    expert = ogmm.Expert(
        model,
        zoo.FEATURES,
        call=lambda m, batch: m(batch.batch, batch.edge_index, batch.x),
        output_key="embedding",
        output="logits",
        head="head.0",
        norms=[],
    )
    assert (len(expert.classes), expert.findings.head, expert.findings.norms) == (
        16,
        ("head.0",),
        {},
    )
    with pytest.raises(ogmm.OGMMError, match=r"'Odd': it fails on graphs .* call="):
        ogmm.Expert(model, zoo.FEATURES)


def test_all_containers_give_the_same_rows_in_order(experts):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(GRAPHS)
    expected = experts[0].predict_proba(GRAPHS)
    state = torch.get_rng_state()
    for graphs in (
        dataset,
        iter(GRAPHS),
        Batch.from_data_list(GRAPHS),
        DataLoader(GRAPHS, batch_size=5),
        DataLoader(dataset, batch_size=5, shuffle=True),
    ):
        torch.testing.assert_close(experts[0].predict_proba(graphs), expected)
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(experts[0](Batch.from_data_list(GRAPHS)).exp(), expected)
    assert experts[0].predict_proba([]).shape == (0, 2)


def test_networkx_graphs_are_encoded_by_name(experts):
    named = ogmm.Expert(experts[0].model, ogmm.Features.one_hot("abcd"))
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, dict(enumerate("dab")), "type")
    torch.testing.assert_close(
        named.predict_proba([graph]), named.predict_proba([zoo.chain([3, 0, 1])])
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": torch.ones(3, 9)}, r"graph 1: x has the shape \[3, 9\], but the model takes 4"),
        ({"x": torch.full((3, 4), torch.nan)}, "graph 1 has NaN or infinite values in x"),
        (
            {"edge_index": torch.tensor([[0], [3]])},
            "graph 1 has an edge to a node that it does not",
        ),
        (
            {"edge_index": torch.tensor([[-1], [0]])},
            "graph 1 has an edge to a node that it does not",
        ),
        ({"x": torch.ones(0, 4)}, "graph 1 has no nodes"),
    ],
)
def test_a_bad_graph_is_named(experts, change, cause):
    bad = Data(**{**zoo.chain([0, 1, 2]).to_dict(), **change})
    with pytest.raises(ogmm.OGMMError, match=cause):
        experts[0].predict_proba([GRAPHS[0], bad, GRAPHS[1]])


class Noisy(zoo.Net):
    def embed(self, x, edge_index, batch):
        return F.dropout(super().embed(x, edge_index, batch), 0.5)


class Leaky(zoo.Net):
    def embed(self, x, edge_index, batch):
        return super().embed(x - x.mean(0), edge_index, batch)


@pytest.mark.parametrize(
    ("build", "problem"), [(Noisy, "random in eval mode"), (Leaky, "batch mates")]
)
def test_a_broken_model_is_reported_and_still_ignores_batch_mates(build, problem):
    with pytest.warns(ogmm.OGMMWarning, match=problem):
        expert = ogmm.Expert(build(), zoo.FEATURES)
    torch.testing.assert_close(expert.predict_proba(GRAPHS)[3:5], expert.predict_proba(GRAPHS[3:5]))


def test_a_layer_that_cached_its_first_graph_sees_new_ones():
    model = zoo.trained(zoo.Net, steps=3)
    cached = copy.deepcopy(model)
    cached.convs[0].cached = True
    zoo.run(cached, Batch.from_data_list(zoo.task(2)))
    assert_same_as_model(ogmm.Expert(cached, zoo.FEATURES), model)


class PerNode(zoo.Net):
    def embed(self, x, edge_index, batch):
        return self.convs[0](x, edge_index)


class MultiLabel(zoo.Net):
    def forward(self, x, edge_index, batch):
        return super().forward(x, edge_index, batch).sigmoid()


@pytest.mark.parametrize(
    ("build", "cause"), [(PerNode, "for each node"), (MultiLabel, "multi-label")]
)
def test_other_tasks_are_refused(build, cause):
    with pytest.raises(ogmm.OGMMError, match=cause):
        ogmm.Expert(build(), zoo.FEATURES)


def test_nan_weights_and_a_wrong_class_count_are_refused():
    model = zoo.Net()
    with pytest.raises(ogmm.OGMMError, match="predicts 2 classes, but 3 are named"):
        ogmm.Expert(model, zoo.FEATURES, classes="abc")
    nn.init.constant_(model.head.bias, torch.nan)
    with pytest.raises(ogmm.OGMMError, match=r"head\.bias holds NaN"):
        ogmm.Expert(model, zoo.FEATURES)


def test_pygs_own_sequential_with_lazy_layers_works():
    model = gnn.Sequential(
        "x, edge_index, batch",
        [
            (gnn.SAGEConv(-1, 8), "x, edge_index -> x"),
            (gnn.global_add_pool, "x, batch -> x"),
            nn.Linear(8, 3),
        ],
    )
    assert ogmm.Expert(model, zoo.FEATURES).predict_proba(GRAPHS).shape == (12, 3)


def test_an_expert_stays_frozen_inside_a_training_loop(experts):
    expert = experts[0].clone().train()
    before = expert.fingerprint()
    expert(Batch.from_data_list(GRAPHS))
    assert expert.fingerprint() == before


def test_a_profile_holds_aggregates_and_leaves_the_expert_alone(experts):
    graphs = [zoo.chain([0, 0, 1, 2], 1)] * 15 + [zoo.chain([0, 3], 0)] * 5
    profile = experts[0].with_profile(graphs).profile
    assert profile.class_counts == (5, 15)
    assert profile.descriptors["share of type 0"].model_dump() == {"mean": 0.5, "std": 0}
    assert profile.descriptors["share of degree 2"].mean == 0.375
    assert experts[0].profile is None


def test_batches_inside_a_list_are_taken_apart(experts):
    loader = DataLoader(GRAPHS, batch_size=5)
    for graphs in (list(loader), iter(loader)):
        torch.testing.assert_close(
            experts[0].predict_proba(graphs), experts[0].predict_proba(GRAPHS)
        )


def test_a_resampling_loader_does_not_distort_a_profile(experts):
    graphs = zoo.task(60, share=0.1)
    loader = DataLoader(graphs, sampler=ImbalancedSampler(graphs))
    assert experts[0].with_profile(loader).profile == experts[0].with_profile(graphs).profile


def test_edges_in_another_form_are_refused_and_not_taken_as_none(experts):
    with pytest.raises(ogmm.OGMMError, match="adjacency matrix; give it an edge_index"):
        experts[0].predict_proba(Data(x=torch.eye(4), adj_t=torch.ones(4, 4).to_sparse()))


def test_calling_an_expert_checks_the_batch(experts):
    with pytest.raises(ogmm.OGMMError, match="the model takes 4 columns"):
        experts[0](Batch.from_data_list([zoo.chain([0, 1], width=5)]))


class Weighted(zoo.Net):
    def forward(self, x, edge_index, batch, edge_weight=None):
        return self.head(gnn.global_mean_pool(self.convs[0](x, edge_index, edge_weight), batch))


class WeightedData(Weighted):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.batch, data.edge_weight)


@pytest.mark.parametrize("build", [Weighted, WeightedData])
def test_an_input_that_the_model_would_have_used_is_not_dropped_silently(build):
    graph = GRAPHS[0].clone().update({"edge_weight": torch.rand(GRAPHS[0].num_edges)})
    with pytest.warns(ogmm.OGMMWarning, match="can take the graphs' edge_weight"):
        ogmm.Expert(build(), zoo.FEATURES).predict_proba([graph])


def test_declared_edge_features_must_reach_the_model():
    model, options = Weighted(), {"edge_features": ogmm.Features.continuous(1)}
    with pytest.raises(ogmm.OGMMError, match="its forward has no edge_attr"):
        ogmm.Expert(model, zoo.FEATURES, **options)

    def call(model, batch):
        return model(batch.x, batch.edge_index, batch.batch, batch.edge_attr[:, 0].abs())

    graph = GRAPHS[0].clone().update({"edge_attr": torch.rand(GRAPHS[0].num_edges)})
    expected = model(graph.x, graph.edge_index, None, graph.edge_attr).softmax(1)
    torch.testing.assert_close(
        ogmm.Expert(model, zoo.FEATURES, call=call, **options).predict_proba(graph), expected
    )


def test_flat_integers_and_models_that_take_batches_apart_work():
    class Flat(zoo.Net):
        def forward(self, x, edge_index, batch):
            return super().forward(F.one_hot(x, 4).float(), edge_index, batch)

    class OneByOne(zoo.Net):
        def forward(self, data):
            return torch.cat(
                [zoo.Net.forward(self, g.x, g.edge_index, None) for g in data.to_data_list()]
            )

    flat, looped = Flat().eval(), OneByOne()
    looped.load_state_dict(flat.state_dict())
    integers = [Data(x=graph.x.argmax(1), edge_index=graph.edge_index) for graph in GRAPHS]
    torch.testing.assert_close(
        ogmm.Expert(flat, ogmm.Features.categorical([4])).predict_proba(integers),
        ogmm.Expert(looped, zoo.FEATURES).predict_proba(GRAPHS),
    )


def test_a_guess_between_outputs_is_reported():
    class Auxiliary(zoo.Net):
        def forward(self, x, edge_index, batch):
            logits = super().forward(x, edge_index, batch)
            return logits, logits[:, :1] * 2

    with pytest.warns(ogmm.OGMMWarning, match="the one at 1 is used; choose with output_key="):
        ogmm.Expert(Auxiliary(classes=3), zoo.FEATURES)
    assert ogmm.Expert(Auxiliary(classes=3), zoo.FEATURES, classes=torch.arange(3)).classes == (
        "0",
        "1",
        "2",
    )


def test_a_model_that_cannot_take_one_graph_is_refused():
    model = zoo.MLPHead()
    model.head[1] = nn.BatchNorm1d(8, track_running_stats=False)
    with pytest.raises(ogmm.OGMMError, match="cannot predict for one graph alone"):
        ogmm.Expert(model, zoo.FEATURES)


def test_new_weights_reach_a_layer_that_is_registered_twice():
    model = zoo.Net()
    model.alias = model.head
    changed = ogmm.Expert(model, zoo.FEATURES).with_weights({"head.weight": torch.zeros(2, 16)})
    assert not changed.model.alias.weight.any()
