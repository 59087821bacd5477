import warnings

import pytest
import torch

import ogmm
from ogmm.synthesis import run
from tests import zoo

SETTINGS = {"synthesis": {"graphs": 32, "steps": 60}}
BALANCED = zoo.task(400, seed=9)


def auto(experts, **given):
    return ogmm.merge(experts, settings=SETTINGS, **given)


def errors(model, graphs):
    return 1 - zoo.accuracy(model, graphs)


def positives(model, graphs):
    return model.predict_proba(graphs).argmax(1).float().mean().item()


def test_the_experts_class_prior_is_taken_out_without_data(experts):
    ensemble, merged = ogmm.merge(experts, "ensemble"), auto(experts)
    assert positives(ensemble, BALANCED) + 0.02 < positives(merged, BALANCED)
    assert zoo.accuracy(merged, BALANCED) > zoo.accuracy(ensemble, BALANCED) + 0.01


@pytest.mark.parametrize("unlabeled", [None, zoo.task(100, seed=3, share=0.9)])
def test_a_known_class_mix_raises_accuracy(experts, unlabeled):
    graphs = zoo.task(300, seed=9, share=0.9)
    told = auto(experts, class_prior={"class_1": 0.9, "class_0": 0.1}, unlabeled=unlabeled)
    assert errors(told, graphs) < 0.7 * errors(auto(experts), graphs)


def test_a_few_labels_raise_accuracy_and_one_does_no_harm(experts):
    graphs, few = zoo.task(300, seed=9, share=0.9), zoo.task(32, seed=4, share=0.9)
    plain = errors(auto(experts), graphs)
    assert errors(auto(experts, labeled=few, unlabeled=graphs), graphs) < 0.9 * plain
    assert errors(auto(experts, labeled=few[:1]), graphs) < plain + 0.03


def test_unlabelled_graphs_favour_the_expert_of_their_domain_and_keep_it_lopsided(experts):
    graphs = zoo.task(200, seed=9, share=0.1, rest=(0.02, 0.3))
    adapted = auto(experts, unlabeled=graphs)
    assert adapted.route(graphs)[:, 1].mean() > auto(experts).route(graphs)[:, 1].mean() + 0.1
    assert positives(adapted, graphs) < 0.3


def test_labels_on_unlabelled_graphs_are_never_read(experts):
    graphs, flipped = zoo.task(30, seed=3), zoo.task(30, seed=3)
    for graph in flipped:
        graph.y = 1 - graph.y
    one, other = (auto(experts, unlabeled=g).predict_proba(BALANCED) for g in (graphs, flipped))
    assert torch.equal(one, other)


@pytest.mark.parametrize("profiled", [(0, 1), (0, 1, 2)])
def test_profiles_route_experts_that_have_no_batch_norm(profiled):
    domains = [zoo.task(seed=0, rest=(0.6, 0)), zoo.task(seed=1, rest=(0, 0.6)), zoo.task(seed=2)]
    plain = [zoo.expert(graphs=graphs, norm="none", seed=i) for i, graphs in enumerate(domains)]
    company = [e.with_profile(domains[i]) if i in profiled else e for i, e in enumerate(plain)]
    merged = auto(company)
    assert [int(merged.route(graphs).mean(0).argmax()) for graphs in domains[:2]] == [0, 1]
    assert merged.route(domains[2])[:, 2].mean() > 0.3


def test_with_no_batch_norm_at_all_auto_is_the_ensemble_and_says_so():
    plain = [zoo.expert(layer, norm="none") for layer in ("gcn", "sage")]
    with pytest.warns(
        ogmm.OGMMWarning, match="'gcn', 'sage': no BatchNorm statistics and no profile"
    ):
        merged = auto(plain)
    torch.testing.assert_close(
        merged.predict_proba(BALANCED), ogmm.merge(plain, "ensemble").predict_proba(BALANCED)
    )


def test_an_expert_without_batch_norm_keeps_a_fair_share(experts):
    assert 0.1 < auto([*experts, zoo.expert(norm="none")]).route(BALANCED)[:, 3].mean() < 0.4


def test_bad_company_is_named_and_changes_nothing(experts):
    constant = experts[0].with_weights({"head.weight": torch.zeros(2, 16)}).clone("flat")
    company = [
        *experts,
        ogmm.Expert(zoo.Net(), zoo.FEATURES, "fresh"),
        constant,
        experts[1].clone("copy"),
    ]
    with pytest.warns(ogmm.OGMMWarning) as caught:
        merged = auto(company)
    told = " ".join(str(warning.message) for warning in caught)
    for cause in (
        "'fresh' looks untrained",
        "'flat' is constant",
        "'copy' is a duplicate of 'gin'",
    ):
        assert cause in told
    assert len(merged.provenance.notes) == 3
    assert not merged.route(BALANCED)[:, 3:].any()
    torch.testing.assert_close(
        merged.predict_proba(BALANCED), auto(experts).predict_proba(BALANCED)
    )


def test_an_expert_that_learned_something_unrelated_is_dropped(experts):
    class Hash(torch.nn.Module):
        def forward(self, data):
            sums = torch.zeros(data.num_graphs, 4).index_add(0, data.batch, data.x)
            return (sums @ torch.tensor([[17.3], [91.7], [53.1], [7.9]])).sin() * 4

    with pytest.warns(ogmm.OGMMWarning, match="'Hash' looks random"):
        merged = auto([*experts, ogmm.Expert(Hash(), zoo.FEATURES)])
    assert not merged.route(BALANCED)[:, 3].any()


def test_sound_experts_draw_no_warning_and_flawed_ones_alone_are_kept(experts):
    with warnings.catch_warnings():
        warnings.simplefilter("error", ogmm.OGMMWarning)
        auto(experts)
    with pytest.warns(ogmm.OGMMWarning, match="it is kept"):
        merged = auto([ogmm.Expert(zoo.Net(), zoo.FEATURES) for _ in range(2)])
    assert merged.route(BALANCED[:1]).tolist() == [[0.5, 0.5]]


def test_adding_an_expert_synthesises_only_for_it(experts, tmp_path, monkeypatch):
    auto(experts[:2], cache=tmp_path).save(tmp_path / "two.safetensors")
    two = ogmm.load(tmp_path / "two.safetensors", {"gcn": zoo.Net("gcn"), "gin": zoo.Net("gin")})
    searched, search = [], run.search
    monkeypatch.setattr(run, "search", lambda e, s: searched.append(e.name) or search(e, s))
    three = auto([*two.experts, experts[2]], cache=tmp_path)
    assert searched == ["sage"]
    assert torch.equal(three.predict_proba(BALANCED), auto(experts).predict_proba(BALANCED))


def test_the_cache_tells_code_apart_and_survives_damage(experts, tmp_path):
    summed = zoo.Net(pool="add")
    summed.load_state_dict(experts[0].model.state_dict())
    assert ogmm.Expert(summed, zoo.FEATURES).fingerprint() != experts[0].fingerprint()
    first = ogmm.synthesize(experts[0], settings={"steps": 3}, cache=tmp_path)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert torch.equal(
        ogmm.synthesize(experts[0], settings={"steps": 3}, cache=tmp_path)[5].x, first[5].x
    )


def test_a_student_follows_its_teacher_and_loads_alone(experts, tmp_path):
    teacher = auto(experts)
    student = ogmm.distill(
        teacher, zoo.task(300, seed=3), settings={**SETTINGS, "schedule.steps": 200}
    )
    student.save(tmp_path / "student.safetensors")
    answers = [
        m.predict_proba(BALANCED).argmax(1)
        for m in (teacher, ogmm.load(tmp_path / "student.safetensors"))
    ]
    assert (answers[0] == answers[1]).float().mean() > 0.93
