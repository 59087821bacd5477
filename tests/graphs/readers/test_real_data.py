from collections import Counter

import pytest
import torch
from torch_geometric.io import read_tu_data

from ogmm.graphs.readers import Source, read_graphs, stream
from ogmm.runtime.errors import OGMMWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown node type")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("MUTAG.txt", (188, 7, 2)),
        ("PTC.txt", (344, 19, 2)),
        ("NCI1.txt", (4110, 37, 2)),
        ("REDDIT-BINARY.txt.gz", (2000, 1, 2)),
        ("IMDBMULTI.txt", (1500, 1, 3)),
        ("PROTEINS.txt", (1113, 3, 2)),
        ("ENZYMES.txt", (600, 3, 6)),
    ],
)
def test_gin_benchmarks(data_dir, name, counts):
    graphs = read_graphs(data_dir / "gin" / name)
    assert (len(graphs), graphs.features.width, len(graphs.classes)) == counts


@pytest.mark.parametrize("name", ["MUTAG", "PTC_MR", "PROTEINS"])
def test_tu_benchmarks_equal_pygs(data_dir, name):
    folder = data_dir / "tu" / name
    expected, _, sizes = read_tu_data(str(folder), name)
    expected.x = expected.x[:, sizes["num_node_attributes"] :]
    graphs = read_graphs(folder)
    assert set(graphs[0].keys()) == set(expected.keys())
    for key, value in expected:
        dim = 1 if key == "edge_index" else 0
        assert torch.equal(torch.cat([graph[key] for graph in graphs], dim), value)


@pytest.mark.parametrize(
    ("name", "label", "rows", "unparsed", "classes"),
    [
        ("BBBP.csv", "p_np", 2050, 11, ("0", "1")),
        ("tox21.csv", "NR-AR", 7831, 8, ("0", "1")),
        ("B3DB.tsv.gz", "BBB+/BBB-", 7807, 2, ("BBB+", "BBB-")),
    ],
)
def test_molecule_tables(data_dir, name, label, rows, unparsed, classes):
    with pytest.warns(OGMMWarning, match=f"skipped {unparsed} of {rows:,}"):
        graphs = read_graphs(data_dir / "molecules" / name, label)
    assert (len(graphs), graphs.classes) == (rows - unparsed, classes)


def test_herg_by_source(data_dir):
    path = data_dir / "molecules/herg.csv.gz"
    sources = Counter(entry.id for entry in stream(Source(path, id_column="Source"), None)[1])
    assert sources.total() == 22_246
    graphs = read_graphs(path, "pIC50", threshold=5, where={"Source": "PubChem"})
    assert len(graphs) == sources["PubChem"]
    assert {graph.y.item() for graph in graphs} == {0, 1}


def test_solubility_sdf(data_dir):
    graphs = read_graphs(data_dir / "molecules/solubility.test.sdf", "SOL_classification")
    assert (len(graphs), len(graphs.classes)) == (257, 3)
