import pickle
import tracemalloc

import pytest
import torch

from ogmm.graphs.features import Features
from ogmm.graphs.readers import Source, read_graphs, stream
from ogmm.runtime.errors import OGMMError

CNO = Features.one_hot("CNO")


def test_every_entry_gets_a_row_and_labels_are_not_checked(write):
    path = write("t.csv", "code,smiles,y\na,CCO,>5\nb,C(,1\n\nc,,1\nd,CS,x\n")
    encoder, entries = stream(Source(path, id_column="code", threshold=5), CNO)
    rows = [(r.number, r.id, r.graph is not None, r.note) for r in encoder.encode(entries)]
    assert rows == [
        (2, "a", True, ""),
        (3, "b", False, "the SMILES does not parse"),
        (5, "c", False, "there is no SMILES"),
        (6, "d", True, "unknown node type S"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "featurizer"),
    [
        ("m.smi", "CCO\nN\n", "elements"),
        ("m.smi", "CCO\nN\n", "ogb"),
        ("g.txt", "2\n2 1\n5 1 1\n3 1 0\n1 0\n8 0\n", None),
    ],
)
def test_a_worker_makes_the_graphs_that_read_graphs_does(write, name, text, featurizer):
    path = write(name, text)
    graphs = read_graphs(path, featurizer=featurizer)
    encoder, entries = stream(Source(path), graphs.features, graphs.edge_features)
    encoder, entries = pickle.loads(pickle.dumps((encoder, list(entries))))
    for row, graph in zip(encoder.encode(entries), graphs, strict=True):
        assert torch.equal(row.graph.x, graph.x)
        assert torch.equal(row.graph.edge_index, graph.edge_index)


@pytest.mark.parametrize(
    "options",
    [{"id_column": "code"}, {"smiles": "structure"}, {"label": "z"}, {"where": {"y": "7"}}],
)
def test_a_wrong_option_is_raised_before_iteration(write, options):
    with pytest.raises(OGMMError, match=r"t\.csv"):
        stream(Source(write("t.csv", "smiles,y\nCCO,1\n"), **options), CNO)


def test_memory_does_not_grow_with_the_file(write):
    rows = "".join(f"{'m' * 400}{number},CCO\n" for number in range(20_000))
    _, entries = stream(Source(write("t.csv", "id,smiles\n" + rows)), CNO)
    tracemalloc.start()
    count = sum(1 for _ in entries)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 20_000
    assert peak < len(rows) / 20
