import pytest
import torch
from torch_geometric.data import Batch

import ogmm
from ogmm.graphs.batching import collate
from ogmm.merging.gates import r_gate
from ogmm.merging.masks import MaskedExpert, mask_penalty
from ogmm.merging.methods.ogmm import OGMMSettings, StageTwo
from ogmm.merging.panel import Panel
from tests import zoo

GRAPHS = zoo.task(60, seed=7)


def labelled_batch(graphs=GRAPHS):
    batch = collate(graphs, zoo.FEATURES, None)
    batch.y = torch.cat([graph.y for graph in graphs])
    return batch


@pytest.mark.parametrize("target", ["head", "encoder"])
@pytest.mark.parametrize(
    "build", [zoo.Net, zoo.HeadPerLayer, zoo.MLPHead, zoo.Squashed, lambda: zoo.Net(output="prob")]
)
def test_masks_of_ones_change_nothing_and_others_equal_masked_weights(build, target):
    expert, batch = ogmm.Expert(zoo.trained(build, steps=3), zoo.FEATURES), labelled_batch()
    masked, everything = MaskedExpert(expert, target, batch), torch.arange(60)
    torch.testing.assert_close(masked.log_probs(everything), expert(batch))
    with torch.no_grad():
        weights = {
            name: expert.model.get_parameter(name) * m.uniform_()
            for name, m in masked.masks.items()
        }
    assert weights
    assert all(
        name.startswith("head") == (target == "head") for name in weights if "head.0" not in name
    )
    torch.testing.assert_close(masked.log_probs(everything), expert.with_weights(weights)(batch))


def test_only_masks_and_gate_learn(experts):
    stage = StageTwo(Panel.of(experts), labelled_batch(), OGMMSettings())
    before = {name: value.clone() for name, value in stage.mixer.state_dict().items()}

    def loss_without_noise():
        stage.mixer.eval()
        loss = stage.loss(torch.arange(60)).item()
        stage.mixer.train()
        return loss

    start = loss_without_noise()
    for _ in range(30):
        stage.epoch()
    changed = {
        name
        for name, value in stage.mixer.state_dict().items()
        if not torch.equal(value, before[name])
    }
    assert changed == {"gate.clean", "gate.noisy"}
    assert [e.fingerprint() for e in stage.panel.experts] == [e.fingerprint() for e in experts]
    assert all(
        list(member.masks) == ["head.weight"] and (member.flat_mask() != 1).any()
        for member in stage.members
    )
    assert loss_without_noise() < start


@pytest.mark.parametrize("k", [1, 2, 3, 9])
def test_at_most_k_experts_have_weight(experts, k):
    weights = ogmm.merge(experts, "ogmm", labeled=GRAPHS, settings={"k": k}).route(GRAPHS)
    assert (weights > 0).sum(1).max() == min(k, 3)
    torch.testing.assert_close(weights.sum(1), torch.ones(60))


def test_the_output_is_the_gated_sum_of_masked_logits_and_idle_experts_do_not_run(experts):
    merged, batch = ogmm.merge(experts, "ogmm", labeled=GRAPHS), Batch.from_data_list(GRAPHS)
    logits = [zoo.run(expert.model, batch) for expert in merged.masked.experts]
    expected = (merged.route(GRAPHS)[:, :, None] * torch.stack(logits, 1)).sum(1).softmax(1)
    seen = []
    for expert in merged.masked.experts:
        expert.model.register_forward_hook(lambda _, __, out: seen.append(len(out)))
    torch.testing.assert_close(merged.predict_proba(GRAPHS), expected)
    assert sum(seen) == 2 * 60


def test_r_gate_spreads_the_load(experts):
    assert r_gate(torch.eye(3)) == 0
    assert r_gate(torch.tensor([[1.0, 0], [1, 0]])) == 1
    company = [
        experts[2],
        zoo.expert(graphs=zoo.task(flipped=True)),
        zoo.expert("gin", zoo.task(flipped=True)),
    ]

    def imbalance(weight):
        settings = {"lambda_gate": weight, "masks": "none", "k": 3, "epochs": 60}
        return r_gate(ogmm.merge(company, "ogmm", labeled=GRAPHS, settings=settings).route(GRAPHS))

    assert imbalance(100) < 0.2 * imbalance(0)


def test_both_mask_thresholds_act():
    def settled(gamma_p, gamma_v):
        mask = torch.linspace(0.7, 1.2, 200).requires_grad_()
        optimizer = torch.optim.Adam([mask], 0.02)
        for _ in range(200):
            optimizer.zero_grad()
            mask_penalty(mask, gamma_p, gamma_v).backward()
            optimizer.step()
        return mask.detach()

    for gamma_p, gamma_v in [(0.5, 0.2), (0.3, 0.2), (0.5, 0.4)]:
        mask = settled(gamma_p, gamma_v)
        assert mask.mean().item() == pytest.approx(gamma_p, abs=0.05)
        assert ((mask - 1).abs() < gamma_v).float().mean().item() == pytest.approx(
            gamma_p, abs=0.15
        )
    assert (settled(0.5, 0.2) - settled(0.5, 0.4)).abs().max() > 0.1


@pytest.mark.parametrize("method", ["ogmm", "auto"])
def test_the_gate_routes_where_each_expert_is_right_in_one_domain_only(method):
    domains = [{"rest": (0.6, 0)}, {"rest": (0, 0.6), "flipped": True}]
    pair = [
        zoo.expert("sage", zoo.task(200, seed, **domain), seed=seed, classes="ab")
        for seed, domain in enumerate(domains)
    ]
    tests = [zoo.task(100, 9, **domain) for domain in domains]
    merged = ogmm.merge(pair, method, settings={"synthesis.steps": 100})
    for index, graphs in enumerate(tests):
        assert merged.route(graphs)[:, index].mean() > 0.65
    both = tests[0] + tests[1]
    assert zoo.accuracy(merged, both) > zoo.accuracy(ogmm.merge(pair, "ensemble"), both) + 0.15
