import json
import subprocess
import sys

import pandas as pd
import pytest
import torch

import ogmm
from ogmm.experts.backbones import Architecture, Backbone
from ogmm.experts.training import Schedule
from ogmm.workflows import demo
from tests import zoo

QUICK = "--set synthesis.graphs=8 --set synthesis.steps=5"


@pytest.mark.usefixtures("labs")
def test_from_training_to_predictions(cli, tmp_path):
    assert "These 2 experts can be merged" in cli("inspect a.safetensors b.safetensors").stdout
    assert ogmm.load("b.safetensors").profile is None
    assert "share of degree 2" in cli("profile b.safetensors b.txt -o b.safetensors").stdout
    told = cli(
        "merge a.safetensors b.safetensors -o m.safetensors "
        f"--unlabeled new.txt --report m.html {QUICK}"
    ).stdout
    assert "profiles of 2 experts" in told
    assert "90 unlabelled graphs" in told
    assert (tmp_path / "m.html").read_text().lower().startswith("<!doctype html")

    merged = ogmm.load("m.safetensors")
    graphs = ogmm.read_graphs("new.txt", features=merged.features, classes=merged.classes)
    cli("predict m.safetensors new.txt -o out.csv --trust")
    out = pd.read_csv("out.csv")
    assert list(out.columns[-5:]) == [
        "weight_a",
        "weight_b",
        "disagreement",
        "unfamiliarity",
        "note",
    ]
    expected = torch.cat([merged.predict_proba(graphs), merged.route(graphs)], 1)
    torch.testing.assert_close(
        torch.tensor(out.filter(regex="^(p|weight)_").to_numpy()).float(), expected
    )

    rows = json.loads(cli("evaluate m.safetensors new.txt --json").stdout)
    assert [row["model"] for row in rows] == [
        "merge (auto)",
        "a",
        "b",
        "ensemble",
        "majority class",
    ]
    assert rows[0]["accuracy"] == pytest.approx(
        (out["class"] == [int(g.y) for g in zoo.task(90, 2)]).mean()
    )
    assert rows[0]["accuracy"] > 0.75
    assert (
        "Scores on 30 graphs"
        in cli("evaluate m.safetensors new.txt --split density --domain T").stdout
    )

    cli(
        "distill m.safetensors -o s.safetensors "
        f"--unlabeled new.txt --set schedule.steps=60 {QUICK}"
    )
    assert zoo.accuracy(ogmm.load("s.safetensors"), graphs) > 0.75
    prior = "--class-prior 0=0.2 --class-prior 1=0.8"
    assert (
        "3 experts"
        in cli(
            f"merge m.safetensors s.safetensors -o n.safetensors --labeled new.txt {prior} {QUICK}"
        ).stdout
    )


@pytest.mark.usefixtures("labs")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("merge a.safetensors gone.pt -o old", "cannot read gone.pt: no such file"),
        ("merge a.safetensors empty -o old", "cannot read empty: the file is empty"),
        ("merge a.safetensors cut -o old", "cannot read cut: it is truncated"),
        ("merge a.safetensors a.txt -o old", "cannot read a.txt: it is truncated, or neither"),
        ("merge a.safetensors wide -o old", "experts 'a' and 'wide' take different features"),
        (
            "merge a.safetensors b.safetensors -o no/folder",
            "cannot write no/folder: its folder does not",
        ),
        ("merge a.safetensors b.safetensors -o b.safetensors", "this command also uses it"),
        ("merge a.safetensors b.safetensors -o old --set k", "--set takes KEY=VALUE"),
        ("predict a.safetensors b.safetensors -o old", "b.safetensors"),
        ("predict a.safetensors new.txt -o old --trust", "is a single model"),
        ("train a.txt -o old --arch cnn", "'gcn', 'gat', 'gin' or 'sage'"),
        ("distill a.safetensors -o old", "cannot distill a single Expert"),
    ],
)
def test_a_mistake_is_one_line_and_loses_nothing(cli, tmp_path, monkeypatch, line, cause):
    monkeypatch.setenv("OGMM_CACHE", str(tmp_path / "cache"))
    (tmp_path / "old").write_text("precious")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes((tmp_path / "a.safetensors").read_bytes()[:3000])
    wide = ogmm.Features.one_hot(9)
    ogmm.Expert(Backbone(Architecture(), wide, 2), wide, "wide").save("wide")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (message,) = cli(line, code=1).stderr.splitlines()
    assert message.startswith("error: ")
    assert cause in message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("labs")
@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("onnxruntime", "export a.safetensors -o out", "onnx"),
        (
            "distributed",
            "predict a.safetensors a.txt -o out --cluster tcp://127.0.0.1:1",
            "cluster",
        ),
    ],
)
def test_a_missing_extra_is_named(cli, monkeypatch, module, line, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"install ogmm's {extra} extra" in cli(line, code=1).stderr


def test_every_row_gets_a_row_and_no_text_becomes_a_formula(cli, tmp_path, molecule_expert):
    molecule_expert.save("e.safetensors")
    (tmp_path / "in.csv").write_text('id,smiles\n=1+1,CCN\n"a;@b",not a molecule\n-5,CCO\n+x,\n')
    result = cli("predict e.safetensors in.csv -o out.csv")
    out = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(out["id"]) == ["'=1+1", "a;@b", "-5", "'+x"]
    assert list(out["class"]) == ["'=amine", "", "-1", ""]
    assert [bool(note) for note in out["note"]] == [False, True, False, True]
    assert '"a;@b"' in (tmp_path / "out.csv").read_text()
    assert "2 rows have no prediction" in result.stderr


@pytest.mark.parametrize("data", ["", "--data real.txt"])
def test_the_demo_compares_both_merges(cli, tmp_path, monkeypatch, data):
    monkeypatch.setattr(demo, "SCHEDULE", Schedule(steps=10))
    monkeypatch.setattr(demo, "SETTINGS", {method: zoo.quick(method) for method in demo.SETTINGS})
    zoo.write_gin(tmp_path / "real.txt", zoo.task(90))
    printed = cli(f"demo --out here {data}").stdout
    assert ("are generated" in printed) == (not data)
    for row in ("merge (auto)", "merge (ogmm)", "GAT-B", "ensemble", "majority class"):
        assert f"\n{row} " in printed
    assert not any(expert.profile for expert in ogmm.load("here/merged.safetensors").experts)
    cli(f"evaluate here/merged.safetensors {'real.txt' if data else 'here/unseen.jsonl'}")


def test_help_does_not_import_torch():
    script = """
import sys
from ogmm.cli import app
app(["merge", "--help"], standalone_mode=False)
sys.exit("torch" in sys.modules)
"""
    assert b"--unlabeled" in subprocess.check_output([sys.executable, "-c", script])


def test_every_public_name_resolves():
    assert [getattr(ogmm, name).__name__ for name in ogmm.__all__] == ogmm.__all__
