import pytest

import ogmm
from ogmm.experts.backbones import Architecture
from ogmm.experts.training import Schedule, train_expert
from tests import zoo


@pytest.mark.parametrize("kind", ["gcn", "gat", "gin", "sage"])
def test_backbones_learn_three_classes(kind):
    graphs = [
        zoo.chain([label] * size + [3] * 4, label) for label in range(3) for size in range(2, 12)
    ]
    expert = train_expert(graphs, Architecture(kind=kind), Schedule(steps=60), name=kind)
    assert len(expert.classes) == 3
    assert zoo.accuracy(expert, graphs) == 1


def test_a_backbone_embeds_integer_features():
    graphs = zoo.as_molecules(zoo.task())
    assert (
        zoo.accuracy(train_expert(graphs, Architecture(), Schedule(steps=60), name="a"), graphs)
        > 0.85
    )


def test_one_class_is_refused():
    with pytest.raises(ogmm.OGMMError, match="all 9 graphs have the same class"):
        train_expert(zoo.task(9, share=1), Architecture(), name="a")
