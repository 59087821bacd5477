"""Runs each page's `python` and `sh` examples as they are written, in order, in a new folder."""

import importlib
import re
import sys
from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch

import ogmm
from ogmm.experts.backbones import Architecture
from ogmm.experts.calling import to_log_probs
from ogmm.experts.training import Schedule, train_expert
from ogmm.merging.methods import METHODS

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(python|sh|yaml)\n(.*?)```", re.DOTALL)


def blocks(page):
    return BLOCK.findall(PAGES[page].read_text(encoding="utf-8"))


@pytest.fixture
def readers_files(cli, tmp_path, monkeypatch):
    """The models and tables that the examples take the reader to have."""
    pytest.importorskip("rdkit")
    for name, _, text in blocks("models.md"):
        if name:
            (tmp_path / name).write_text(text)
    rows = [("C" * n + end, active) for n in range(1, 16) for active, end in enumerate(["O", "N"])]
    tables = {
        "new.csv": ["smiles,label", *(f"{s},{'active' if y else 'inactive'}" for s, y in rows)],
        "assay.csv": ["smiles,pIC50,Source", *(f"{s},{4.5 + y},PubChem" for s, y in rows)],
    }
    for name, lines in tables.items():
        (tmp_path / name).write_text("\n".join(lines))
    features = ogmm.Features.one_hot(["C", "N", "O", "other"])
    graphs = ogmm.read_graphs("new.csv", features=features, classes=["inactive", "active"])
    monkeypatch.delitem(sys.modules, "my_models", raising=False)
    importlib.invalidate_caches()
    classes, batch = importlib.import_module("my_models"), Batch.from_data_list(list(graphs))
    gcn, gin = classes.GCN(), classes.GIN(hidden=64)
    optimizer = torch.optim.Adam([*gcn.parameters(), *gin.parameters()], 0.01)
    for _ in range(30):
        optimizer.zero_grad()
        outputs = gcn(batch.x, batch.edge_index, batch.batch), to_log_probs(gin(batch), "logit")
        sum(cross_entropy(output, batch.y) for output in outputs).backward()
        optimizer.step()
    torch.save(gcn.state_dict(), "lab_a.pt")
    torch.save({"state_dict": {f"model.{k}": v for k, v in gin.state_dict().items()}}, "lab_b.ckpt")
    expert = train_expert(graphs, Architecture(), Schedule(steps=10), name="lab")
    ogmm.merge([expert], "ensemble").save("merged.safetensors")


@pytest.mark.usefixtures("readers_files")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_examples_run(page, cli, tmp_path, request, monkeypatch):
    monkeypatch.setattr("ogmm.merging.methods.METHODS", dict(METHODS))
    if page == "molecules.md":
        (tmp_path / "herg.csv.gz").symlink_to(
            request.getfixturevalue("data_dir") / "molecules/herg.csv.gz"
        )
    namespace = {}
    for name, language, text in blocks(page):
        if language == "python" and not name:
            exec(compile(text, page, "exec"), namespace)
        for line in text.splitlines() if language == "sh" else ():
            cli(line.removeprefix("ogmm "))
            assert all(
                (tmp_path / output).stat().st_size for output in re.findall(r" -o (\S+)", line)
            )


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")
    ):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
