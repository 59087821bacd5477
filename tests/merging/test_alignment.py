import pytest
import torch
from torch_geometric.loader import DataLoader

import ogmm
from ogmm import Features
from ogmm.graphs.graphset import GraphSet
from tests import zoo

GRAPHS = zoo.task(100, seed=7)


def reordered(expert, types, classes):
    """The same function as the GCN `expert` on types `abcd` and classes `xy`, in another order."""
    columns, rows, model = (
        ["abcd".index(t) for t in types],
        ["xy".index(c) for c in classes],
        expert.model,
    )
    other = zoo.Net(width=len(types))
    other.load_state_dict(
        model.state_dict()
        | {
            "convs.0.lin.weight": model.convs[0].lin.weight[:, columns],
            "head.weight": model.head.weight[rows],
            "head.bias": model.head.bias[rows],
        }
    )
    return ogmm.Expert(other, Features.one_hot(types), types, classes=classes)


def test_types_and_classes_are_matched_by_name(experts):
    merged = ogmm.merge(
        [reordered(experts[0], "abcd", "xy"), reordered(experts[0], "dbac", "yx")], "ensemble"
    )
    assert merged.classes == ("x", "y")
    torch.testing.assert_close(merged.predict_proba(GRAPHS), experts[0].predict_proba(GRAPHS))


@pytest.mark.parametrize("method", ["auto", "ogmm"])
def test_differing_vocabularies_merge_on_their_union(experts, method):
    other = zoo.expert(seed=3)
    pair = [
        reordered(experts[0], "abc", "xy"),
        reordered(other, "dba", "yx").with_profile(
            GraphSet(GRAPHS, Features.one_hot("abcd"), ("x", "y"))
        ),
    ]
    merged = ogmm.merge(pair, method, settings={"synthesis": {"graphs": 24, "steps": 50}})
    assert merged.features == Features.one_hot("abcd")
    assert zoo.accuracy(merged, GRAPHS) > 0.7


def test_graphs_that_know_their_encoding_are_recoded_and_unknown_types_reported(experts):
    graphs = GraphSet(GRAPHS, Features.one_hot("abcd"), ("x", "y"))
    expected = zoo.accuracy(experts[0], GRAPHS)
    assert ogmm.evaluate(reordered(experts[0], "cdab", "yx"), graphs)["accuracy"].iloc[
        0
    ] == pytest.approx(expected)
    with pytest.warns(ogmm.OGMMWarning, match="does not know the types d"):
        reordered(experts[0], "cab", "xy").predict_proba(graphs)


@pytest.mark.parametrize("method", ["ensemble", "auto", "ogmm"])
def test_overlapping_classes_are_united(method):
    def graphs(kinds):
        return [
            zoo.chain([kind] * size + [3] * 5, kinds.index(kind))
            for kind in kinds
            for size in range(5, 15)
        ]

    company = [zoo.expert("sage", graphs(pair), classes=pair) for pair in [(0, 1), (1, 2), (2, 0)]]
    given = {"labeled": graphs((0, 1, 2))} if method == "ogmm" else {}
    merged = ogmm.merge(
        company, method, settings=zoo.quick(method) | ({"k": 3} if given else {}), **given
    )
    assert merged.classes == ("0", "1", "2")
    assert [expert.name for expert in merged.experts] == ["sage", "sage-2", "sage-3"]
    assert zoo.accuracy(merged, graphs((0, 1, 2))) == 1


@pytest.mark.parametrize("method", ["ensemble", "auto"])
def test_an_assumed_order_is_stated_and_opposite_answers_are_caught(experts, method):
    named = [ogmm.Expert(e.model, zoo.FEATURES, e.name, classes="xy") for e in experts]
    with pytest.warns(ogmm.OGMMWarning) as caught:
        ogmm.merge(
            [*named, zoo.expert(graphs=zoo.task(flipped=True), name="odd")],
            method,
            settings=zoo.quick(method),
        )
    told = " ".join(str(warning.message) for warning in caught)
    assert "'odd': no class names, so the outputs are assumed to be in the order x, y" in told
    assert "the answers of 'odd' run opposite" in told


@pytest.mark.parametrize(
    ("features", "model", "classes", "cause"),
    [
        (
            Features.one_hot(6),
            {"width": 6},
            "xy",
            "'a' and 'b' take different features: 4 columns .* and 6",
        ),
        (Features.continuous(4), {}, "xy", "take different features"),
        (zoo.FEATURES, {}, "uv", "share no class"),
        (zoo.FEATURES, {"classes": 3}, None, "'b' has 3 unnamed classes"),
    ],
)
def test_experts_that_cannot_be_aligned_are_refused(features, model, classes, cause):
    first = ogmm.Expert(zoo.Net(), zoo.FEATURES, "a", classes="xy")
    with pytest.raises(ogmm.OGMMError, match=cause):
        ogmm.merge([first, ogmm.Expert(zoo.Net(**model), features, "b", classes=classes)])


def test_an_encoding_survives_loaders_and_addition(experts):
    graphs, expert = (
        GraphSet(GRAPHS, Features.one_hot("abcd"), ("x", "y")),
        reordered(experts[0], "cdab", "yx"),
    )
    for same in (DataLoader(graphs, batch_size=7), graphs[:30] + graphs[30:]):
        assert ogmm.evaluate(expert, same).equals(ogmm.evaluate(expert, graphs))
    with pytest.raises(ogmm.OGMMError, match="encoded differently"):
        graphs + GraphSet(GRAPHS, Features.one_hot("abcd"), ("y", "x"))


def test_plain_labels_do_not_depend_on_the_order_of_the_experts(experts):
    pair = [zoo.expert(graphs=zoo.task(flipped=True), classes=[1, 0]), zoo.expert(classes=[0, 1])]
    assert (
        ogmm.merge(pair, "ensemble").classes
        == ogmm.merge(pair[::-1], "ensemble").classes
        == ("0", "1")
    )
    with pytest.warns(ogmm.OGMMWarning, match=r"y is read as a position in .* \(1, 0\)"):
        ogmm.evaluate(pair[0], GRAPHS)
    with pytest.warns(ogmm.OGMMWarning, match="labels x, y are assumed to mean class_0, class_1"):
        ogmm.evaluate(experts[0], GraphSet(GRAPHS, zoo.FEATURES, ("x", "y")))
