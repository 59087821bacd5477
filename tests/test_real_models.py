"""Published checkpoints on real data, against the scores that they are known to have."""

import json

import pytest
import torch
import yaml

import ogmm
from ogmm.merging.screening import flaw_of
from tests import third_party

NAMES = [f"{kind}-{domain}" for kind in ("GCN", "GAT", "GIN") for domain in "AB"]
ON_DOMAIN_T = {  # the experts' accuracies, then the ensemble's; the experts' AUROCs
    "MUTAG": (
        [32.81, 39.06, 26.56, 34.38, 32.81, 53.12, 32.81],
        [50.6, 63.8, 63.2, 53.8, 72.5, 66.0],
    ),
    "PTC": (
        [52.59, 54.31, 46.55, 50.00, 52.59, 53.45, 49.14],
        [48.6, 45.7, 56.9, 53.8, 46.9, 59.6],
    ),
    "NCI1": (
        [61.68, 65.04, 48.47, 62.63, 53.80, 64.45, 61.61],
        [53.3, 59.7, 54.2, 61.9, 57.5, 69.0],
    ),
    "REDDIT-BINARY": (
        [49.25, 88.77, 20.66, 79.34, 20.66, 91.02, 22.16],
        [28.5, 88.4, 64.2, 64.3, 69.4, 89.7],
    ),
}
THIRD_PARTY = {
    "gstarx_gcn.pth": ("ThreeGCNs", {"hidden": 128}, 88.3),
    "gstarx_gin.pth": ("ThreeGINs", {}, 96.8),
    "gnninterpreter_gcn.pt": ("TwoPools", {}, 92.0),
    "uvadlc_graphconv.ckpt": ("OneLogit", {}, 92.6),
}
ELEMENTS = ["C", "N", "O", "F", "I", "Cl", "Br"]


@pytest.mark.parametrize("name", ON_DOMAIN_T)
def test_the_papers_checkpoints_score_as_published(data_dir, name):
    experts = [ogmm.load_expert(data_dir / "checkpoints/paper" / name / f"{n}.pth") for n in NAMES]
    (path,) = data_dir.glob(f"gin/{name}.txt*")
    graphs = ogmm.read_graphs(
        path, features=experts[0].features, classes=experts[0].classes, split="density", domain="T"
    )
    table, (accuracies, areas) = (
        ogmm.evaluate(ogmm.merge(experts, "ensemble"), graphs),
        ON_DOMAIN_T[name],
    )
    assert list(100 * table.loc[[*NAMES, "ensemble"], "accuracy"]) == pytest.approx(
        accuracies, abs=100 / len(graphs) + 0.01
    )
    # On MUTAG the GATs tie 1.5% of the pairs exactly, and rounding decides those either way.
    slack = 1.0 if name == "MUTAG" else 0.5
    assert list(100 * table.loc[NAMES, "auroc"]) == pytest.approx(areas, abs=slack)
    assert not any(map(flaw_of, experts))


@pytest.mark.parametrize("method", ["auto", "ogmm"])
def test_published_mutag_models_merge_with_the_papers_from_python_and_from_a_recipe(
    data_dir, cli, tmp_path, method
):
    features, mutag = ogmm.Features.one_hot(ELEMENTS), data_dir / "tu/MUTAG"
    graphs, experts, specs = ogmm.read_graphs(mutag, features=features, classes=[-1, 1]), [], []
    for file, (name, args, accuracy) in THIRD_PARTY.items():
        path = data_dir / "checkpoints/third-party" / file
        experts.append(
            ogmm.load_expert(path, getattr(third_party, name)(**args), features, classes=[-1, 1])
        )
        specs.append(
            {
                "weights": str(path),
                "class": f"tests.third_party:{name}",
                "args": args,
                "classes": [-1, 1],
            }
        )
        assert 100 * ogmm.evaluate(experts[-1], graphs)["accuracy"].iloc[0] == pytest.approx(
            accuracy, abs=0.05
        )
    for path in sorted(data_dir.glob("checkpoints/paper/MUTAG/*.pth")):
        experts.append(ogmm.load_expert(path, features=features, classes=[1, -1]))
        specs.append({"weights": str(path), "classes": [1, -1]})
    assert not any(map(flaw_of, experts))

    settings = {"synthesis": {"graphs": 16, "steps": 20}}
    merged = ogmm.merge(experts, method, settings=settings)
    specs = [spec | {"features": {"one_hot": ELEMENTS}} for spec in specs]
    (tmp_path / "r.yaml").write_text(
        yaml.safe_dump({"experts": specs, "method": method, "settings": settings})
    )
    cli("merge r.yaml -o m.safetensors --allow-import")
    assert torch.equal(
        ogmm.load("m.safetensors", allow_import=True).predict_proba(graphs),
        merged.predict_proba(graphs),
    )
    rows = json.loads(cli(f"evaluate m.safetensors {mutag} --allow-import --json").stdout)
    scores = {row["model"]: row for row in rows}
    assert scores["ensemble"]["auroc"] > 0.9
    assert scores["GIN-B"]["auroc"] > 0.6  # it would be below 0.5 with its classes swapped
    assert rows[0]["accuracy"] == pytest.approx(ogmm.evaluate(merged, graphs)["accuracy"].iloc[0])


@pytest.mark.parametrize("method", ["auto", "ensemble"])
def test_the_papers_swapped_class_order_is_caught_when_it_is_not_declared(data_dir, method):
    features, folder = ogmm.Features.one_hot(7), data_dir / "checkpoints"
    named = [
        ogmm.load_expert(
            folder / "third-party" / file,
            getattr(third_party, name)(**args),
            features,
            classes=[-1, 1],
        )
        for file, (name, args, _) in THIRD_PARTY.items()
    ]
    unnamed = [ogmm.load_expert(folder / f"paper/MUTAG/{name}.pth") for name in NAMES]
    with pytest.warns(ogmm.OGMMWarning) as caught:
        ogmm.merge(named + unnamed, method)
    assert any("'GIN-A', 'GIN-B' run opposite" in str(warning.message) for warning in caught)
