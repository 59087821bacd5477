import json
import shutil

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.io import read_tu_data

from ogmm.graphs.features import Features
from ogmm.graphs.readers import from_networkx, read_graphs
from ogmm.runtime.errors import OGMMError, OGMMWarning

TU = {
    "A": "2, 1\n1, 2\n3, 3\n5, 6\n6, 5\n",
    "graph_indicator": "1\n1\n1\n2\n3\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "node_labels": "1\n4\n1\n2\n2\n1\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n5.5, 6\n",
    "edge_labels": "0\n1\n0\n2\n2\n",
}


@pytest.fixture
def tu(write):
    def tu(folder="TOY", **changes):
        parts = {part: text for part, text in (TU | changes).items() if text is not None}
        return [write(f"{folder}/TOY_{part}.txt", text) for part, text in parts.items()][-1].parent

    return tu


def test_gin_text_is_numbered_by_first_appearance_and_made_undirected(write):
    graphs = read_graphs(write("g.txt", "2\n3 7\n5 3 1 1 0\n2 0\n5 0\n1 3\n9 0\n"))
    assert graphs.features == Features.one_hot([5, 2, 9])
    assert graphs.classes == ("7", "3")
    assert graphs[0].x.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert graphs[0].edge_index.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert graphs[1].edge_index.shape == (2, 0)
    assert graphs[1].y.tolist() == [1]


def test_gin_attributes_come_when_a_model_takes_them(write):
    path = write("g.txt", "1\n2 0\na 1 1 0.5\nb 1 0 2\n")
    assert read_graphs(path)[0].x.tolist() == [[1, 0], [0, 1]]
    features = Features.one_hot("ba") + Features.continuous(1)
    assert read_graphs(path, features=features)[0].x.tolist() == [[0, 1, 0.5], [1, 0, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n1 0\n0 0\n", "ends at graph 2 of the 2"),
        ("1\n2 0\n0 1 1\n", "ends at graph 1"),
        ("1\n1 0\n0 0\n1 0\n0 0\n", "line 4: there is more"),
        ("1\n2 0\n0 0\n0 1 2\n", "line 4: an edge is out of range"),
        ("1\n2 0\n0 1 -1\n0 0\n", "line 3: an edge is out of range"),
        ("1\n2 0\n0 1 1\n0 2 0\n", "line 4: expected 2 neighbours"),
        ("1\n1 0\n0 x\n", "line 3: expected a node's type"),
        ("1\n1 0\n0 0 nan\n", "graph 1: its node features hold NaN"),
        ("1\n99999999999 0\n", "99,999,999,999 nodes are over the limit"),
    ],
)
def test_damaged_gin_text_is_refused(write, text, message):
    with pytest.raises(OGMMError, match=rf"g\.txt.*{message}"):
        read_graphs(write("g.txt", text))


def test_a_tu_folder_equals_what_pyg_reads(tu):
    expected, _, _ = read_tu_data(str(tu()), "TOY")
    graphs = read_graphs(tu(), features=Features.continuous(2) + Features.one_hot([1, 2, 3, 4]))
    for key, dim in (("x", 0), ("edge_index", 1), ("edge_attr", 0), ("y", 0)):
        assert torch.equal(torch.cat([graph[key] for graph in graphs], dim), expected[key])
    assert torch.equal(Batch.from_data_list(list(read_graphs(tu()))).x, expected.x[:, 2:])


def test_a_repeated_tu_edge_keeps_its_first_type(tu):
    graph = read_graphs(tu(A="1, 2\n2, 1\n1, 2\n", edge_labels="1\n0\n0\n"))[0]
    assert graph.edge_index.tolist() == [[0, 1], [1, 0]]
    assert graph.edge_attr.tolist() == [[0, 1], [1, 0]]


def test_tu_nodes_without_labels_have_their_attributes_or_a_constant(tu):
    assert read_graphs(tu("a", node_labels=None))[1].x.tolist() == [[3.5, 4]]
    assert read_graphs(tu("b", node_labels=None, node_attributes=None))[1].x.tolist() == [[1]]


def test_a_tu_set_is_found_in_a_zip_and_in_pygs_download_folder(tu, tmp_path):
    tu("root/TOY/raw", graph_indicator="1.0e+00\r\n1\r\n1\r\n2\r\n3\r\n3\r\n\r\n")
    archive = shutil.make_archive(tmp_path / "TOY", "zip", tmp_path / "root")
    for path in (archive, tmp_path / "root", tmp_path / "root/TOY"):
        assert [graph.num_nodes for graph in read_graphs(path)] == [3, 1, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 7\n"}, "A.txt: edge 1 is out of range"),
        ({"A": "1, 2\n0, 1\n"}, "A.txt: edge 2 is out of range"),
        ({"A": "1, 4\n"}, "A.txt: edge 1 joins two graphs"),
        ({"A": "1, 2\n2,"}, "A.txt: .* cut short"),
        ({"A": "1, 2.5\n"}, "A.txt: expected whole numbers"),
        ({"A": None}, "holds no TU data set"),
        ({"graph_indicator": None}, "graph_indicator.txt: the file is missing"),
        ({"graph_indicator": "1\n1\n1\n2\n2\n9999999999\n"}, "rising from 1 without gaps"),
        ({"node_labels": "1\n2\n"}, "node_labels.txt: it has 2 lines where .* call for 6"),
        ({"node_labels": "0\n0\n0\n0\n0\n9999999999\n"}, "types are over the limit"),
        ({"graph_labels": "0, 1\n1, 1\n0, 0\n"}, "each graph has 2 labels"),
    ],
)
def test_a_damaged_tu_set_is_refused(tu, changes, message):
    with pytest.raises(OGMMError, match=message):
        read_graphs(tu(**changes))


def molecules():
    first = nx.Graph(label="b", site="north")
    first.add_nodes_from([("p", {"type": "O"}), ("q", {"type": "C"}), ("r", {"type": "C"})])
    first.add_edges_from([("q", "p", {"type": "double"}), ("q", "q", {"type": "single"})])
    second = nx.Graph(label="a", site="south")
    second.add_node((0, 0), type="N")
    return [first, second]


def node_link(key="edges"):
    return [nx.node_link_data(graph, edges=key) for graph in molecules()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.json", json.dumps(node_link(), indent=2)),
        ("links.json", json.dumps(node_link("links"))),
        ("wrapped.json", json.dumps({"graphs": node_link()})),
        ("lines.jsonl", "\r\n\r\n".join(map(json.dumps, node_link()))),
        ("lines.json", "\n".join(map(json.dumps, node_link()))),
        ("list.jsonl", json.dumps(node_link(), indent=2)),
        ("no-suffix", json.dumps(node_link())),
    ],
)
def test_node_link_files_and_networkx_graphs_read_alike(write, name, text):
    for graphs in (read_graphs(write(name, text)), from_networkx(molecules())):
        assert (graphs.features, graphs.classes) == (Features.one_hot("CNO"), ("a", "b"))
        assert [graph.x.argmax(1).tolist() for graph in graphs] == [[2, 0, 0], [1]]
        assert [graph.edge_index.tolist() for graph in graphs] == [[[0, 1, 1], [1, 0, 1]], [[], []]]
        assert [graph.y.item() for graph in graphs] == [1, 0]
        assert "edge_attr" not in graphs[0]


def test_graph_attributes_are_columns(write):
    path = write("g.json", json.dumps(node_link()))
    graphs = read_graphs(path, label="site", where={"label": "a"})
    assert [graphs.classes[graph.y] for graph in graphs] == ["south"]


def test_edge_types_come_when_a_model_takes_them():
    graphs = from_networkx(molecules(), edge_features=Features.one_hot(["single", "double"]))
    assert graphs[0].edge_attr.tolist() == [[0, 1], [0, 1], [1, 0]]
    assert graphs[1].edge_attr.shape == (0, 2)


def test_directed_and_parallel_edges_are_kept():
    graphs = from_networkx([nx.MultiDiGraph([(0, 1), (0, 1), (1, 2)])])
    assert graphs[0].edge_index.tolist() == [[0, 0, 1], [1, 1, 2]]
    assert graphs[0].x.tolist() == [[1], [1], [1]]


def test_feature_vectors_are_taken_as_they_are():
    graph = nx.path_graph(2)
    graph.graph["y"] = torch.tensor([1])
    nx.set_node_attributes(graph, {0: np.array([1, 0, 2.5]), 1: [0, 1, 3]}, "x")
    graphs = from_networkx([graph])
    assert graphs.features == Features.one_hot(2) + Features.continuous(1)
    assert graphs.classes == ("1",)
    assert from_networkx([graph], graphs.features)[0].x.tolist() == [[1, 0, 2.5], [0, 1, 3]]
    with pytest.raises(OGMMError, match="column 2 is outside the model's categories"):
        from_networkx([graph], Features.categorical([2, 2, 9]))


def test_node_attributes_that_are_not_read_are_reported():
    with pytest.warns(OGMMWarning, match="attributes club are not used"):
        from_networkx([nx.karate_club_graph()])


def test_no_networkx_graph_is_skipped():
    with pytest.raises(OGMMError, match=r"row 2 \(the graph has no nodes\)"):
        from_networkx([nx.path_graph(2), nx.Graph()])


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"model": "gcn"}, 'expected a list of "nodes"'),
        ({"nodes": [{"id": 0}], "edges": [{"source": 0, "target": 5}]}, "edge is out of range"),
        ({"nodes": [{"id": 0}, {"id": 0}], "edges": []}, "the same id"),
        ({"nodes": [0, 1], "edges": [[0, 1]]}, "not node-link data"),
        ({"nodes": [{"id": 0, "type": "C"}, {"id": 1}], "edges": []}, "some nodes have no 'type'"),
        ({"nodes": [{"x": [1]}, {"x": [1, 2]}], "edges": []}, "numbers of one length"),
        ({"nodes": [{"x": [float("nan")]}], "edges": []}, "hold NaN"),
        ({"nodes": [{}], "edges": [], "graph": {"y": [0, 1]}}, "only one label a graph"),
        ([{"nodes": [{"x": 1}], "edges": []}, {"nodes": [{}], "edges": []}], "other attributes"),
    ],
)
def test_faulty_node_link_data_is_refused(write, document, message):
    with pytest.raises(OGMMError, match=rf"g\.json.*{message}"):
        read_graphs(write("g.json", json.dumps(document)))
