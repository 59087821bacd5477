import pytest

from ogmm.experts.backbones import Architecture
from ogmm.experts.training import Schedule, train_expert
from ogmm.graphs.readers import read_graphs
from tests import zoo


@pytest.fixture(scope="session")
def molecule_expert(tmp_path_factory):
    """Tells amines from alcohols."""
    pytest.importorskip("rdkit")
    path = tmp_path_factory.mktemp("molecules") / "train.csv"
    rows = [
        f"{'C' * n}{end},{name}"
        for n in range(1, 12)
        for end, name in (("N", "=amine"), ("O", "-1"))
    ]
    path.write_text("\n".join(["smiles,label", *rows]))
    return train_expert(read_graphs(path), Architecture(), Schedule(steps=60), name="@lab")


@pytest.fixture
def labs(cli, tmp_path):
    """Two experts' files, and three domains' data, in the current folder."""
    for seed, name in enumerate(("a", "b", "new")):
        zoo.write_gin(tmp_path / f"{name}.txt", zoo.task(90, seed))
    cli("train a.txt -o a.safetensors --arch gcn --steps 40")
    cli("train b.txt -o b.safetensors --pooling mean --steps 40 --no-profile")
