import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from ogmm.graphs.splits import SPLITS, split_domains
from ogmm.runtime.errors import OGMMError


def sized(nodes, edges):
    return Data(x=torch.ones(nodes, 1), edge_index=torch.zeros(2, edges, dtype=torch.long))


def test_the_two_measures_rank_graphs_differently():
    graphs = [sized(2, 2), sized(10, 30), sized(4, 6)]
    assert split_domains(graphs, "density") == {"A": [1], "B": [2], "T": [0]}
    assert split_domains(graphs, "edges-per-node") == {"A": [0], "B": [2], "T": [1]}


def test_ties_keep_their_order_and_the_target_takes_the_remainder():
    assert split_domains([sized(3, 4)] * 8, "density") == {
        "A": [0, 1],
        "B": [2, 3],
        "T": [4, 5, 6, 7],
    }


def test_a_single_node_is_the_least_dense():
    assert split_domains([sized(3, 2), sized(2, 2), sized(1, 0)], "density")["A"] == [2]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 20))), st.sampled_from(list(SPLITS)))
def test_every_graph_is_in_one_domain(sizes, by):
    domains = split_domains([sized(*size) for size in sizes], by)
    assert sorted(domains["A"] + domains["B"] + domains["T"]) == list(range(len(sizes)))


def test_an_unknown_split_lists_the_choices():
    with pytest.raises(OGMMError, match="density, edges-per-node"):
        split_domains([], "size")
