import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import ogmm
from ogmm.bench import paper, suite
from ogmm.bench.datasets import DATASETS, locate
from ogmm.bench.pages import filled, result_files, tables_of
from ogmm.bench.results import Results, Scorer
from ogmm.bench.setup import Setup
from ogmm.bench.speed import looped_step
from ogmm.bench.tasks import HERG_SOURCES, TASKS, load_domains
from ogmm.graphs.splits import split_domains
from ogmm.storage.cache import Cache, digest
from ogmm.synthesis.inversion import Inversion, InversionSettings
from tests import zoo

ROOT = Path(__file__).parents[2]


@pytest.fixture
def made_up(tmp_path):
    """A data folder with generated graphs under the benchmarks' names."""
    for name in ("MUTAG", "NCI1"):
        zoo.write_gin(tmp_path / f"{name}.txt", zoo.task(150))
    return tmp_path


def test_reporting_tasks_use_other_data_than_tuning_and_the_paper():
    files = {
        role: {DATASETS[t.dataset].files for t in TASKS if t.role == role}
        for role in ("tuning", "reporting")
    }
    assert len(TASKS) >= 14
    assert not files["reporting"] & (
        files["tuning"] | {DATASETS[name].files for name in paper.DATASETS}
    )


@pytest.mark.parametrize(
    "name", ["BBBP/label-skew", "PROTEINS/density", "Tox21-MMP/scaffold", "NCI1/features"]
)
def test_domains_share_no_graph(data_dir, name):
    domains = load_domains(next(task for task in TASKS if task.name == name), data_dir)
    parts = [*domains.sources, domains.seen, domains.unseen]
    assert min(map(len, parts)) > 150
    assert len({id(graph) for part in parts for graph in part}) == sum(map(len, parts))


def test_herg_leaves_one_source_out(data_dir):
    domains = load_domains(next(task for task in TASKS if task.shift == "patents"), data_dir)
    assert (len(domains.sources), len(domains.unseen)) == (len(HERG_SOURCES) - 1, 1238)


def test_without_a_folder_data_comes_from_pygs_download_folder(data_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("OGMM_CACHE", str(tmp_path))
    shutil.copytree(
        data_dir / "tu/MUTAG", tmp_path / "data/MUTAG/raw", copy_function=shutil.copyfile
    )
    assert len(ogmm.read_graphs(locate("MUTAG", None))) == 188
    with pytest.raises(ogmm.OGMMError, match="PyG has no download for hERG"):
        locate("hERG", None)


def models_built(monkeypatch, measure):
    """A hash of every model that a run scores, by row."""
    built, score = {}, Scorer.__call__

    def spy(self, row, model, **values):
        built[row] = digest(model.contents().tensors)
        return score(self, row, model, **values)

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "__call__", spy)
        list(measure())
    return built


def scrambled(graph):
    """Other features and the other label, at the same density."""
    return graph.clone().update({"x": graph.x.flip(1), "y": 1 - graph.y})


def test_no_data_free_method_sees_the_unseen_domain(made_up, monkeypatch):
    setup = Setup(made_up, Cache(None), tiny=True)
    run = paper.Run(setup, paper.PARTS["edges-per-node"], "MUTAG", 0, None)
    before = models_built(monkeypatch, lambda: paper.run_paper(run))
    graphs = paper.load_dataset("MUTAG", made_up)
    unseen = set(split_domains(graphs, "edges-per-node")["T"])
    changed = replace(
        graphs, graphs=[scrambled(g) if i in unseen else g for i, g in enumerate(graphs)]
    )
    monkeypatch.setattr(paper, "load_dataset", lambda *_: changed)
    assert {"ogmm", "auto", "inverse-x", "multi-gfkd", "greedy-soup of GINs"} < set(before)
    assert models_built(monkeypatch, lambda: paper.run_paper(run)) == before


def test_only_the_rows_that_say_so_depend_on_the_unseen_domain(made_up, monkeypatch):
    run = suite.Run(Setup(made_up, Cache(made_up / "cache"), tiny=True), TASKS[0], 0)
    before = models_built(monkeypatch, lambda: suite.run_suite(run))
    domains = load_domains(run.task, made_up)

    def rows_changed_by(change):
        unseen = replace(domains.unseen, graphs=[change(graph) for graph in domains.unseen])
        monkeypatch.setattr(suite, "load_domains", lambda *_: replace(domains, unseen=unseen))
        after = models_built(monkeypatch, lambda: suite.run_suite(run))
        return {row for row in before if after[row] != before[row]}

    assert rows_changed_by(lambda graph: graph.clone().update({"y": 1 - graph.y})) == {"labelled"}
    assert rows_changed_by(scrambled) == {"labelled", "unlabelled", "student"}


def test_the_tiny_paper_benchmark(cli, made_up):
    options = f"--tiny --data {made_up} --dataset MUTAG --seeds 1"
    printed = cli(
        f"bench paper {options} --part main --part ablations --sweep gamma_v=0.1,0.3"
    ).stdout
    for text in (
        "[45.6]",
        "majority class (needs labels)",
        "MaskNN",
        "gamma_v = 0.3",
        "% of parameters",
    ):
        assert text in printed
    assert set(Results.read(Path("results/paper-main.json")).frame["domain"]) == {"A", "B", "T"}
    assert "unknown key 'kk'" in cli(f"bench paper {options} --sweep kk=1", code=1).stderr
    assert "holds no PTC.txt" in cli(f"bench paper --data {made_up}", code=1).stderr


def test_the_tiny_suite_resumes_from_its_cache(cli, made_up, monkeypatch):
    line, path = (
        f"bench suite --tiny --data {made_up} --task NCI1/density --seeds 2",
        Path("results/suite-tuning.json"),
    )
    assert "32 labelled graphs" in cli(line).stdout
    first = Results.read(path).frame.drop(columns="seconds")
    monkeypatch.setattr("ogmm.bench.experts.train_expert", None)
    monkeypatch.setattr("ogmm.synthesis.run._synthesize", None)
    cli(line)
    assert Results.read(path).frame.drop(columns="seconds").equals(first)
    Path("page.md").write_text("<!-- table: suite-tuning -->\nstale\n<!-- end -->\n")
    cli("bench tables results --update page.md")
    assert "| unseen | auto " in Path("page.md").read_text()
    assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_the_tiny_speed_benchmark(cli, data_dir):
    cli(f"bench speed --tiny --data {data_dir}")
    frame = Results.read(Path("results/speed.json")).frame
    assert len(frame) == 13
    assert (frame[["ours", "theirs"]] > 0).all(axis=None)


def test_the_looped_baseline_trains_the_same_edge_encoder(experts):
    inversion = Inversion(experts[0], InversionSettings(graphs=4))
    before = inversion.generator.encoder.left.weight.clone()
    looped_step(inversion)()
    assert not torch.equal(inversion.generator.encoder.left.weight, before)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/benchmarks.md", "docs/paper.md", "docs/deployment.md"]
)
def test_the_docs_tables_are_those_of_the_stored_results(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert "<!-- table: " in text
    assert filled(text, tables_of(result_files(ROOT / "docs/results"))) == text
