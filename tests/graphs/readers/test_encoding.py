"""Encoding a file for a model: by name, by an order that is announced, or not at all."""

import pytest

from ogmm.graphs.classes import unnamed_classes
from ogmm.graphs.features import OTHER, Features
from ogmm.graphs.readers import read_graphs
from ogmm.graphs.splits import split_domains
from ogmm.runtime.errors import OGMMError, OGMMWarning

TWO = unnamed_classes(2)


@pytest.fixture
def train(write):
    return write("train.txt", "2\n2 1\n5 1 1\n3 1 0\n1 0\n8 0\n")


@pytest.fixture
def subset(write):
    return write("subset.txt", "1\n2 0\n8 1 1\n3 1 0\n")


def codes(graph):
    return graph.x.argmax(1).tolist(), graph.y.item()


def test_a_subset_is_encoded_by_the_models_names(train, subset):
    model = read_graphs(train)
    graphs = read_graphs(subset, features=model.features, classes=model.classes)
    assert codes(graphs[0]) == ([2, 1], 1)
    assert (graphs.features, graphs.classes) == (model.features, model.classes)


@pytest.mark.parametrize(("names", "row"), [(["3", OTHER], [0, 1]), (["3", "5"], [0, 0])])
def test_an_unknown_type_is_reported(subset, names, row):
    with pytest.warns(OGMMWarning, match=r"row 1 \(unknown node type 8\)"):
        graphs = read_graphs(subset, features=Features.one_hot(names))
    assert graphs[0].x.tolist() == [row, [1, 0]]


def test_an_unknown_class_is_an_error(subset):
    with pytest.raises(OGMMError, match=r"row 1: the class '0' is not one of the model's \(1, 2\)"):
        read_graphs(subset, classes=[1, 2])


def test_class_names_match_whatever_their_spelling(write):
    path = write("t.csv", "smiles,y\nC,1\nN,0.0\n")
    assert [graph.y.item() for graph in read_graphs(path, classes=["1.0", "0"])] == [0, 1]


@pytest.mark.parametrize("types", [3, "CNO"])
def test_the_assumed_order_is_announced_once(train, types):
    with pytest.warns(
        OGMMWarning, match=r"\(5, 3, 8\) and classes .*\(1, 0\).*--vocabulary"
    ) as log:
        graphs = read_graphs(train, features=Features.one_hot(types), classes=TWO)
    assert len(log) == 1
    assert [codes(graph) for graph in graphs] == [([0, 1], 0), ([2], 1)]
    assert graphs.classes == TWO


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"features": Features.one_hot(3)}, "2 node types .* the model 3.*--vocabulary"),
        ({"classes": TWO}, "1 classes .* the model 2.*--vocabulary"),
        ({"features": Features.one_hot(1)}, "2 node types .* the model 1"),
        ({"features": Features.continuous(2)}, r"do not make the model's continuous\(2\)"),
        ({"edge_features": Features.one_hot(2)}, r"each edge has 0 type\(s\)"),
        ({"edge_features": Features.continuous(1)}, r"each edge has 0 type\(s\)"),
    ],
)
def test_a_guess_is_refused(subset, model, message):
    with pytest.raises(OGMMError, match=message):
        read_graphs(subset, **model)


@pytest.mark.parametrize("model", [{}, {"features": Features.one_hot(4), "classes": TWO}])
def test_the_training_file_gives_the_order(train, subset, model):
    assert codes(read_graphs(subset, vocabulary=train, **model)[0]) == ([2, 1], 1)


def test_a_table_with_one_class_needs_the_training_file(write):
    path = write("new.csv", "smiles,active\nC,yes\n")
    with pytest.raises(OGMMError, match="--vocabulary"):
        read_graphs(path, "active", classes=TWO)
    train = write("train.csv", "smiles,active\nC,yes\nN,no\n")
    assert read_graphs(path, "active", classes=TWO, vocabulary=train)[0].y.item() == 1


def test_tu_codes_are_padded_only_if_they_start_at_zero(write):
    write("S/S_A.txt", "1, 2\n")
    write("S/S_graph_indicator.txt", "1\n1\n")
    folder = write("S/S_node_labels.txt", "2\n0\n").parent
    with pytest.warns(OGMMWarning, match="order assumed"):
        graphs = read_graphs(folder, features=Features.one_hot(4))
    assert graphs[0].x.tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]
    write("S/S_node_labels.txt", "2\n1\n")
    with pytest.raises(OGMMError, match="--vocabulary"):
        read_graphs(folder, features=Features.one_hot(4))


def test_a_model_of_molecules_is_not_given_codes(write, train):
    features = read_graphs(write("m.smi", "CCO\n")).features
    with pytest.raises(OGMMError, match="trained on molecules"):
        read_graphs(train, features=features)


def test_a_domain_is_numbered_on_the_whole_file(write):
    path = write("g.txt", "3\n2 1\n5 1 1\n3 1 0\n3 1\n5 1 1\n5 1 0\n5 0\n2 0\n8 0\n3 0\n")
    graphs = read_graphs(path, split="density", domain="A")
    assert [codes(graph) for graph in graphs] == [([2, 1], 1)]


@pytest.mark.filterwarnings("ignore:.*skipped")
@pytest.mark.parametrize("domain", "ABT")
def test_molecules_are_split_as_their_graphs_are(write, domain):
    path = write("m.smi", "CC\nxx\nCCCCCC\nC1CC1\nC\nCCCC\nc1ccccc1\n[2H]OC\n")
    whole = read_graphs(path)
    expected = [whole[index].smiles for index in sorted(split_domains(whole, "density")[domain])]
    graphs = read_graphs(path, featurizer="pyg", split="density", domain=domain)
    assert [graph.smiles for graph in graphs] == expected
