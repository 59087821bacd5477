import re
import shutil
import warnings
from html import unescape

import pytest
import torch

import ogmm
from ogmm.evaluation.comparison import Contender
from ogmm.evaluation.report.observations import Observed
from ogmm.evaluation.report.scores import reliability
from ogmm.evaluation.report.verdict import judge
from tests import zoo

pytestmark = pytest.mark.filterwarnings("ignore::ogmm.OGMMWarning")

QUICK = {"synthesis": {"graphs": 8, "steps": 5}}
ODD_NAMES = ('<img src="x.png"><script>document.title=1</script>', r"$\frac{$ 研究室 " + "w" * 150)
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def experts():
    return [
        zoo.expert("gcn", zoo.task(share=0.85, rest=(0.3, 0.0))),
        zoo.expert("sage", zoo.task(seed=1, share=0.2, rest=(0.0, 0.3))),
    ]


@pytest.fixture(scope="module")
def merged(experts):
    return ogmm.merge(experts, settings=QUICK)


@pytest.fixture(scope="module")
def ensemble(experts):
    return ogmm.merge(experts, "ensemble")


@pytest.fixture(scope="module")
def graphs():
    return zoo.task(80, seed=5)


@pytest.fixture(scope="module")
def page(merged, graphs, tmp_path_factory):
    return written(tmp_path_factory.mktemp("report"), merged, graphs)


def written(folder, model, graphs=None, **options):
    ogmm.report(model, folder / "report.html", graphs, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


def sections(html):
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', html, re.DOTALL))


def text(html):
    return unescape(re.sub(r"<small>.*?</small>|<[^>]*>", "", html)).strip()


def verdict(html):
    return text(re.search(r'<p id="verdict">(.*?)</p>', html)[1])


def table(html, section, number=0):
    body = re.findall(r"<tbody>(.*?)</tbody>", sections(html)[section], re.DOTALL)[number]
    rows = [re.findall(r"<t[hd].*?</t[hd]>", row) for row in body.split("</tr>")[:-1]]
    return {text(name): [text(cell) for cell in cells] for name, *cells in rows}


def unlabelled(graphs):
    return [zoo.chain(graph.x.argmax(1)) for graph in graphs]


def test_with_labels_every_section_is_there_in_order(page):
    assert list(sections(page)) == [
        *("scores", "routing", "agreement", "calibration"),
        *("changes", "synthetic", "losses", "recipe"),
    ]
    assert table(page, "recipe")["Seed"] == ["0"]
    assert table(page, "recipe", 2)["synthesis.steps"] == ["5"]


def test_the_scores_are_those_of_evaluate(page, merged, graphs):
    scores = ogmm.evaluate(merged, graphs)[["balanced_accuracy", "accuracy", "precision", "auroc"]]
    assert table(page, "scores") == {n: [f"{v:.1%}" for v in row] for n, row in scores.iterrows()}
    assert f"{scores.balanced_accuracy.iloc[0]:.1%} on 80 labelled graphs" in verdict(page)


def test_routing_agreement_and_confusion_are_the_models_own(page, merged, experts, graphs):
    weights = [f"{weight:.1%}" for weight in merged.route(graphs).mean(0)]
    assert [row[0] for row in table(page, "routing").values()] == weights
    first, second = (expert.predict_proba(graphs).argmax(1) for expert in experts)
    assert table(page, "agreement")["1. gcn"][1] == f"{(first == second).float().mean():.0%}"
    labels, answers = torch.cat([g.y for g in graphs]), merged.predict_proba(graphs).argmax(1)
    counts = answers[labels == 0].bincount(minlength=2).tolist()
    assert table(page, "calibration")["class_0"] == [str(count) for count in counts]


def test_the_changes_show_each_experts_lean_being_undone(page):
    shifts = table(page, "changes", 1)
    assert [shifts[name][0][0] for name in ("gcn", "sage")] == ["+", "\N{MINUS SIGN}"]


def test_the_changes_count_the_answers_that_masks_turned(experts, graphs, tmp_path):
    alone = ogmm.merge(experts[:1], "ogmm", labeled=graphs, settings={"learning_rate": 0.2})
    before, after = (model.predict_proba(graphs).argmax(1) for model in (experts[0], alone))
    assert (before != after).any()
    scores = ogmm.evaluate(alone, graphs).balanced_accuracy
    expected = [(before != after).float().mean(), scores["gcn"], scores[alone.name]]
    found = table(written(tmp_path, alone, graphs), "changes")["gcn"][:3]
    assert found == [f"{share:.1%}" for share in expected]


def test_a_dropped_expert_is_marked_and_explained(experts, graphs, tmp_path):
    stuck = experts[0].with_weights({"head.weight": torch.zeros(2, 16)}).clone("stuck")
    html = written(tmp_path, ogmm.merge([experts[1], stuck], settings=QUICK), graphs)
    assert table(html, "routing")["stuck"] == ["0.0%", "0.0%"]
    assert "stuck <small>dropped</small>" in sections(html)["routing"]
    assert "it gets no weight" in sections(html)["recipe"]


@pytest.mark.parametrize(
    ("right", "tone", "phrases"),
    [
        ((90, 70, 60), "better", ["beat the ensemble (+30.0", "beat the best expert, b (+20.0"]),
        (
            (70, 90, 60),
            "worse",
            ["beat the ensemble", "lost to the best expert, b (", "20.0 points"],
        ),
        ((71, 70, 71), "unclear", ["tied with the ensemble", "+1.0 points", "includes zero"]),
    ],
)
def test_the_verdict_says_what_the_intervals_allow(ensemble, right, tone, phrases):
    labels = torch.arange(100) % 2

    def row(name, role, count):
        answers = torch.where(torch.arange(100) < count, labels, 1 - labels)
        return Contender(name, role, torch.eye(2)[answers].log_softmax(1))

    ours, best, average = right
    rows = [row("merge", "model", ours), row("a", "expert", 50), row("b", "expert", best)]
    rows.append(row("ensemble", "ensemble", average))
    said = judge(ensemble, Observed(ensemble.classes, rows, labels, *[torch.zeros(100)] * 3))
    assert said.tone == tone
    assert [phrase for phrase in phrases if phrase not in said.sentence] == []


def test_reliability_bins_graphs_by_confidence():
    probs = torch.tensor([[0.95, 0.05], [0.0, 1.0], [0.45, 0.55], [0.95, 0.05]])
    found = torch.stack(reliability(probs.log(), torch.tensor([0, 1, 0, 1])))
    expected = torch.tensor([[0.55, 2.9 / 3], [0, 2 / 3], [0.25, 0.75]])
    torch.testing.assert_close(found.float(), expected)


def test_without_labels_nothing_is_scored(ensemble, graphs, tmp_path):
    html = written(tmp_path, ensemble, unlabelled(graphs))
    assert verdict(html).startswith("Without labels, it is unknown whether the merge beat")
    assert list(sections(html)) == ["answers", "routing", "agreement", "changes", "recipe"]
    assert "uses each expert as it was given" in sections(html)["changes"]


def test_only_labelled_graphs_are_scored_but_all_are_routed(ensemble, graphs, tmp_path):
    html = written(tmp_path, ensemble, unlabelled(graphs[:50]) + graphs[50:])
    assert "on 30 labelled graphs" in verdict(html)
    assert "80 graphs given" in sections(html)["routing"]
    expected = ogmm.evaluate(ensemble, graphs[50:]).accuracy["gcn"]
    assert table(html, "scores")["gcn"][1] == f"{expected:.1%}"


def test_a_few_labels_of_one_class_give_no_verdict(ensemble, graphs, tmp_path):
    html = written(tmp_path, ensemble, [graph for graph in graphs if graph.y == 0][:3])
    assert verdict(html).startswith("With only 3 labelled graphs, it is unknown")
    assert table(html, "scores")["gcn"][3] == "\N{EN DASH}"


def test_without_graphs_synthetic_ones_stand_in_and_are_made_again(experts, tmp_path):
    blind = zoo.expert(name="blind", norm="none")
    merged = ogmm.merge([blind, experts[1]], settings=QUICK)
    state = torch.get_rng_state()
    html = written(tmp_path, merged, cache=False)
    assert torch.equal(torch.get_rng_state(), state)
    found = sections(html)
    assert not found.keys() & {"scores", "answers", "calibration"}
    assert all("8 synthetic graphs" in found[name] for name in ("routing", "agreement"))
    assert re.findall("<h3>(blind|sage)</h3>", found["synthetic"]) == ["sage"]
    assert "no BatchNorm statistics" in found["recipe"]
    assert written(tmp_path, merged) == html


def test_a_single_model_gets_the_sections_that_apply(experts, graphs, tmp_path):
    html = written(tmp_path, experts[1], graphs)
    assert list(sections(html)) == ["scores", "calibration", "recipe"]
    assert "This model beat the majority class" in verdict(html)
    assert list(sections(written(tmp_path, experts[1]))) == ["recipe"]


def test_a_lone_expert_with_integer_and_edge_features(tmp_path):
    graphs = zoo.as_molecules(zoo.task(30))
    model = zoo.trained(zoo.Molecular, graphs, steps=10)
    expert = ogmm.Expert(model, model.features, edge_features=model.edge_features)
    found = sections(written(tmp_path, ogmm.merge([expert], settings=QUICK)))
    assert list(found) == ["routing", "changes", "synthetic", "losses", "recipe"]
    assert "type 0" in found["synthetic"]


def test_mistakes_are_named_and_leave_the_old_file(ensemble, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(ogmm.OGMMError, match="no graphs"):
        ogmm.report(ensemble, path, [])
    with pytest.raises(ogmm.OGMMError, match="cannot report on a Net"):
        ogmm.report(zoo.Net(), path)
    with pytest.raises(ogmm.OGMMError, match="folder does not exist"):
        ogmm.report(ensemble, tmp_path / "missing" / "report.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture
def tab():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)
        yield browser.new_page(viewport={"width": 375, "height": 700})
        browser.close()


def test_a_browser_draws_it_from_the_file_alone_with_names_as_text(tab, experts, graphs, tmp_path):
    features = ogmm.Features.one_hot([*ODD_NAMES, "c", "d"])
    renamed = [
        ogmm.Expert(expert.model, features, name, classes=ODD_NAMES)
        for expert, name in zip(experts, ODD_NAMES, strict=True)
    ]
    merged, path = ogmm.merge(renamed, "ogmm", settings=QUICK), tmp_path / "report.html"
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # as Matplotlib's, of a missing glyph
        ogmm.report(merged, path, graphs)
    messages, requests = [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", lambda error: messages.append(error.message))
    tab.on("request", lambda request: requests.append(request.url))

    tab.goto(path.as_uri())

    assert messages == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    colours = tab.evaluate(
        """() => [...document.images].map(image => {
            const pen = new OffscreenCanvas(100, 100).getContext("2d");
            pen.drawImage(image, 0, 0, 100, 100);
            return new Set(new Uint32Array(pen.getImageData(0, 0, 100, 100).data.buffer)).size;
        })"""
    )
    assert min(colours) > 10
    figures = {"calibration": 2, "changes": 2, "synthetic": 8, "losses": 3}
    assert {name: tab.locator(f"#{name} img").count() for name in figures} == figures
    assert tab.locator("script").count() == 0
    for place in ("#scores", "#calibration", "#synthetic .legend", "#losses"):
        assert all(name in tab.inner_text(place) for name in ODD_NAMES)
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
