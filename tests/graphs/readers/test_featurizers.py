import sys

import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_smiles

from ogmm.graphs.features import OTHER, Features
from ogmm.graphs.readers import chem, read_graphs
from ogmm.runtime.errors import OGMMError, OGMMWarning

SMILES = ["C", "C/C=C\\[C@H](N)O", "c1ccncc1[N+](=O)[O-]", "[Na+].[Cl-]", "[2H]C#N", "C" * 250]


@pytest.fixture
def molecules(write):
    return lambda *smiles: write("m.smi", "\n".join(smiles))


def symbols(graphs, index=0):
    return [graphs.features.blocks[0].names[code] for code in graphs[index].x.argmax(1)]


def lengths(smiles):
    """A featuriser that is careless about graphs without edges, as users' are."""
    if "N" in smiles:
        raise ValueError("no nitrogen")
    pairs = [[index, index + 1] for index in range(len(smiles) - 1)]
    x = torch.tensor([[len(smiles), 0.5]] * len(smiles), dtype=torch.float64)
    return Data(
        x, torch.tensor(pairs).T if pairs else torch.tensor([]), torch.ones(len(pairs)), y=7
    )


def test_the_default_is_heavy_atoms_by_element(molecules):
    graphs = read_graphs(molecules("[2H]OC([H])Cl"))
    assert graphs.features.featurizer == "elements"
    assert symbols(graphs) == ["O", "C", "Cl"]
    assert graphs[0].edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert set(graphs[0].keys()) == {"x", "edge_index", "smiles"}


def test_the_default_links_atoms_as_pyg_does(molecules):
    for graph in read_graphs(molecules(*(text for text in SMILES if "2H" not in text))):
        assert torch.equal(graph.edge_index, from_smiles(graph.smiles).edge_index)


@pytest.mark.parametrize("featurizer", ["elements", "pyg"])
def test_impossible_molecules_are_skipped_quietly(molecules, featurizer, capfd):
    path = molecules("CN(=O)=O", "C(C)(C)(C)(C)C", "c1cccc1", "cc", "C1CC", "CCé", "[H+].[Cl-]")
    with pytest.warns(OGMMWarning, match="skipped 5 of 7"):
        read_graphs(path, featurizer=featurizer)
    assert capfd.readouterr() == ("", "")


def test_a_models_elements_are_followed(molecules):
    with pytest.warns(OGMMWarning, match="unknown node type S"):
        graphs = read_graphs(molecules("OS"), features=Features.one_hot(["H", "O", OTHER]))
    assert symbols(graphs) == ["O", OTHER, "H", "H"]


def test_bond_types_come_when_a_model_names_them(molecules):
    bonds = Features.one_hot(["AROMATIC", "SINGLE", "DOUBLE"])
    graphs = read_graphs(molecules("CC=O", "C1=CC=CC=C1", "C"), edge_features=bonds)
    assert [graph.edge_attr.argmax(1).tolist() for graph in graphs] == [[1, 1, 2, 2], [0] * 12, []]


def test_pyg_equals_from_smiles_and_is_remembered(molecules):
    features = read_graphs(molecules("C"), featurizer="pyg").features
    graphs = read_graphs(molecules(*SMILES), features=features)
    for graph, expected in zip(graphs, map(from_smiles, SMILES), strict=True):
        torch.testing.assert_close(
            [graph.x, graph.edge_index, graph.edge_attr],
            [expected.x, expected.edge_index, expected.edge_attr],
        )


def test_ogb_has_its_own_codes(molecules):
    graphs = read_graphs(molecules("C=O"), featurizer="ogb")
    assert [block.size for block in graphs.features.blocks] == [119, 5, 12, 12, 10, 6, 6, 2, 2]
    assert graphs[0].x.tolist() == [[5, 0, 3, 5, 2, 0, 1, 0, 0], [7, 0, 1, 5, 0, 0, 1, 0, 0]]
    assert graphs[0].edge_attr.tolist() == [[1, 0, 0], [1, 0, 0]]


def test_an_atom_beyond_a_models_embeddings_is_skipped(molecules):
    features = Features.categorical([10, *[12] * 8])
    with pytest.warns(OGMMWarning, match=r"row 2 \(feature column 0 is outside"):
        assert len(read_graphs(molecules("CO", "CCl"), features=features, featurizer="pyg")) == 1


def test_a_users_function_gives_graphs_that_batch(molecules):
    with pytest.warns(OGMMWarning, match=r"row 2 \(the featuriser raised ValueError: no nitrogen"):
        graphs = read_graphs(molecules("C", "N", "CCO"), featurizer=lengths)
    assert graphs.features.featurizer == f"{__name__}:lengths"
    assert str(graphs.features) == "continuous(2)"
    batch = Batch.from_data_list(list(graphs))
    assert (batch.x.dtype, batch.edge_attr.shape, batch.y) == (torch.float32, (2, 1), None)
    assert batch.smiles == ["C", "CCO"]


def recorded(name):
    return Features.continuous(2).model_copy(update={"featurizer": name})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": Features.one_hot(7)}, "name no elements and no featuriser"),
        ({"features": Features.one_hot([0, 1, 2])}, "name no elements and no featuriser"),
        ({"edge_features": Features.one_hot(4)}, "name no bond types"),
        ({"features": recorded("lab.chem:featurize")}, r"featurizer= \(--allow-import"),
        ({"features": recorded("pyg"), "featurizer": "ogb"}, "trained with the 'pyg' featuriser"),
        ({"features": Features.one_hot(9), "featurizer": "pyg"}, "gives 9 integer columns"),
        ({"features": Features.continuous(3), "featurizer": lengths}, "it gives 2 columns"),
        ({"featurizer": len}, "returned int, not Data"),
        ({"featurizer": "morgan"}, "choose from elements, pyg, ogb"),
    ],
)
def test_a_featuriser_that_does_not_fit_is_refused(molecules, options, message):
    with pytest.raises(OGMMError, match=message):
        read_graphs(molecules("CCO"), **options)


def test_only_built_in_featurisers_need_rdkit(molecules, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    chem.rdkit.cache_clear()
    with pytest.raises(OGMMError, match="chem extra"):
        read_graphs(molecules("CCO"))
    assert len(read_graphs(molecules("CCO"), featurizer=lengths)) == 1
