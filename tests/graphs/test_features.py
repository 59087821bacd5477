import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_smiles

import ogmm
from ogmm import Features
from ogmm.graphs.batching import collate, select, take, unbatch
from ogmm.graphs.vocabulary import column_map
from tests import zoo


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[1.0, 0, 0], [0, 0, 1]], Features.one_hot(3)),
        ([[0.5, 2.0], [1, 0]], Features.continuous(2)),
        (
            [[1.0, 0, 0, 1, 0.3], [0, 1, 1, 0, 7]],
            Features.one_hot(2) + Features.one_hot(2) + Features.continuous(1),
        ),
        ([[0.2, 1, 0], [0.1, 0, 1]], Features.continuous(1) + Features.one_hot(2)),
        ([[4, 0], [1, 2]], Features.categorical([5, 3])),
    ],
)
def test_infer(rows, expected):
    assert Features.infer([Data(x=torch.tensor(rows))]) == expected


@pytest.mark.parametrize(
    "make",
    [lambda: Features.one_hot(0), lambda: Features.one_hot("aa"), lambda: Features.categorical([])],
)
def test_impossible_layouts_are_refused(make):
    with pytest.raises(ogmm.OGMMError, match="features: "):
        make()


def test_columns_are_matched_by_name_and_unknown_types_go_to_other():
    matrix = column_map(Features.one_hot(["N", "Zn", "C"]), Features.one_hot(["C", "N", "other"]))
    assert matrix.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_batching_equals_pygs():
    graphs = zoo.as_molecules([*zoo.task(5), zoo.chain([1], 0), *zoo.task(3, seed=1)])
    layout = zoo.Molecular.features, zoo.Molecular.edge_features
    ours, keep = collate(graphs, *layout), torch.tensor([0, 5, 6, 8])
    subset = Batch.from_data_list([graphs[i] for i in keep])
    pairs = [
        (ours, Batch.from_data_list(graphs)),
        (take(ours, keep), subset),
        (select(ours, torch.isin(torch.arange(9), keep)), subset),
        (Batch.from_data_list(unbatch(ours)), ours),
    ]
    for found, expected in pairs:
        for key in ("x", "edge_index", "edge_attr", "batch", "ptr"):
            assert torch.equal(found[key], expected[key])


def test_infer_knows_the_sizes_of_pygs_molecule_features():
    pytest.importorskip("rdkit")
    assert Features.infer([from_smiles("CCO")]) == Features.infer([from_smiles("c1ccccc1I")])
