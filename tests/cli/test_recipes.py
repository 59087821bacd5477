import sys

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ogmm
from ogmm.workflows.yamlfile import parse_yaml
from tests import zoo

RECIPE = """
method: ensemble
experts:
  - &first
    weights: gcn.pt
    class: tests.zoo:Net
    features: {one_hot: [0, 1, 2, 3]}
    classes: [no, yes]
  - <<: *first
    weights: gin.pt
    args: {layer: gin}
"""


@pytest.fixture
def recipe(tmp_path, experts):
    (tmp_path / "sub").mkdir()
    for expert in experts:
        torch.save(expert.model.state_dict(), tmp_path / "sub" / f"{expert.name}.pt")
    (tmp_path / "sub/r.yaml").write_text(RECIPE)
    return tmp_path / "sub/r.yaml"


def test_own_classes_work_from_the_recipe_through_predict(cli, recipe, experts, tmp_path):
    zoo.write_gin(tmp_path / "new.txt", zoo.task(9))
    assert "--allow-import" in cli(f"merge {recipe} -o m", code=1).stderr
    assert "head" in cli(f"inspect {recipe} --allow-import").stdout
    cli(f"merge {recipe} -o m --allow-import")
    assert "tests.zoo:Net must be imported" in cli("predict m new.txt -o out.csv", code=1).stderr
    cli("predict m new.txt -o out.csv --allow-import")
    expected = ogmm.merge(experts[:2], "ensemble").predict_proba(zoo.task(9))
    torch.testing.assert_close(
        torch.tensor(pd.read_csv("out.csv")[["p_no", "p_yes"]].to_numpy()).float(), expected
    )
    assert (
        "by max-confidence"
        in cli(f"merge {recipe} -o m --allow-import --method max-confidence").stdout
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("method", "methd", "r.yaml: unknown key 'methd' (known: experts, method,"),
        ("classes:", "clases:", "unknown key 'experts.0.clases'"),
        ("method: ensemble", "seed: 1\nseed: 2", "the key 'seed' is repeated"),
        ("[no, yes]", "[no, yes", "not valid YAML at line"),
        ("tests.zoo:Net", "tests.zoo:Nett", "cannot import tests.zoo:Nett"),
        ("tests.zoo:Net", "builtins:print", "is not a subclass of torch.nn.Module"),
        ("layer: gin", "depth: 3", "cannot build tests.zoo:Net from its args"),
        ("layer: gin", "layer: sage", "gin.pt: its weights do not fit Net (missing:"),
        ("ensemble", "!!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_mistakes_in_a_recipe_are_named(cli, recipe, old, new, cause):
    recipe.write_text(RECIPE.replace(old, new))
    assert cause in cli(f"merge {recipe} -o m --allow-import", code=1).stderr


def test_an_owners_featuriser_is_stored_and_imported_only_on_request(
    cli, tmp_path, experts, monkeypatch
):
    (tmp_path / "owner.py").write_text(
        "from tests import zoo\ndef letters(smiles):\n"
        "    return zoo.chain(['CNOS'.index(c) for c in smiles])\n"
    )
    monkeypatch.delitem(sys.modules, "owner", raising=False)
    torch.save(experts[0].model.state_dict(), "w.pt")
    spec = (
        "{weights: w.pt, class: tests.zoo:Net, features: {one_hot: 4}, featurizer: owner:letters}"
    )
    (tmp_path / "r.yml").write_text(f"method: ensemble\nexperts: [{spec}]")
    (tmp_path / "in.smi").write_text("CCNO\nSC\n")
    cli("merge r.yml -o m --allow-import")
    assert "owner" not in sys.modules
    cli("predict m in.smi -o out.csv --allow-import")
    expected = experts[0].predict_proba([zoo.chain([0, 0, 1, 2]), zoo.chain([3, 0])])[:, 1]
    assert list(pd.read_csv("out.csv")["p_class_1"]) == pytest.approx(expected.tolist(), abs=1e-6)


def test_a_model_on_pygs_integers_needs_only_the_featurisers_name(cli, tmp_path):
    pytest.importorskip("rdkit")
    (tmp_path / "t.csv").write_text("smiles,label\nCCO,a\nCCN,b\nCO,a\nCN,b\nc1ccccc1O,a\n")
    cli("train t.csv -o e --featurizer pyg --steps 30")
    cli("merge e -o m --set synthesis.steps=3")
    cli("predict m t.csv -o out.csv")
    assert "".join(pd.read_csv("out.csv")["class"]) == "ababa"


def test_yaml_scalars_mean_what_people_mean():
    assert parse_yaml("[no, On, 1e-3, 010, 2024-01-02, true, -2, ~]", "") == [
        "no",
        "On",
        0.001,
        "010",
        "2024-01-02",
        True,
        -2,
        None,
    ]


def test_aliases_cannot_multiply_without_bound():
    with pytest.raises(ogmm.OGMMError, match="aliases expand"):
        parse_yaml("&a [*a, *a]", "r.yaml")


@given(st.text("ab1 :-[]{},&*!#'\"\n<?|%", max_size=24))
def test_any_text_parses_or_is_refused_by_name(text):
    try:
        outcome = type(parse_yaml(text, "r.yaml"))
    except ogmm.OGMMError as error:
        outcome = str(error)[:7]
    assert outcome in (dict, list, str, int, type(None), "r.yaml:")
