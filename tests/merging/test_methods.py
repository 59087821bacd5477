import copy
import random
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

import ogmm
from ogmm.experts.backbones import Architecture
from ogmm.experts.training import Schedule, train_expert
from ogmm.merging.methods import METHODS
from ogmm.storage.cache import digest
from tests import zoo

GRAPHS = zoo.task(20, seed=7)


@pytest.fixture(scope="module")
def twins():
    return [zoo.expert(graphs=zoo.task(seed=seed), name=f"twin-{seed}") for seed in range(3)]


def identity(model):
    contents = model.contents()
    return digest(contents.record, contents.tensors)


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_decides_and_nothing_of_the_users_changes(method):
    models = [zoo.trained(zoo.Net, zoo.task(seed=seed), steps=5).train() for seed in range(2)]
    before = copy.deepcopy([model.state_dict() for model in models])
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    experts = [ogmm.Expert(model, zoo.FEATURES) for model in models]
    first, again, other = (
        ogmm.merge(experts, method, seed=seed, settings=zoo.quick(method), cache=False)
        for seed in (1, 1, 2)
    )
    assert identity(first) == identity(again)
    if method in ("auto", "ogmm", "inverse-x", "multi-gfkd"):
        assert not torch.equal(first.predict_proba(GRAPHS), other.predict_proba(GRAPHS))
    torch.testing.assert_close([model.state_dict() for model in models], before, rtol=0, atol=0)
    for model in models:
        assert model.training
        assert all(p.requires_grad for p in model.parameters())
        assert not any(layer._forward_hooks for layer in model.modules())
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all()
    assert states[2] == random.getstate()


@pytest.mark.parametrize("method", METHODS)
def test_odd_graphs_work_and_no_prediction_depends_on_batch_mates(twins, method):
    merged = ogmm.merge(twins, method, settings=zoo.quick(method))
    x = torch.eye(4)
    odd = [
        zoo.chain([2]),
        Data(x=x, edge_index=torch.zeros(2, 0, dtype=torch.long)),
        Data(x=x, edge_index=torch.tensor([[0, 0, 1, 1, 2], [1, 1, 0, 0, 2]])),
        zoo.chain([0, 1] * 9),
    ]
    together = merged.predict_proba(odd)
    torch.testing.assert_close(together, torch.cat([merged.predict_proba(graph) for graph in odd]))
    torch.testing.assert_close(together, merged(Batch.from_data_list(odd)).exp())
    torch.testing.assert_close(together.sum(1), torch.ones(4))


def test_the_ensemble_is_the_mean_and_max_confidence_the_surest(experts):
    probs = torch.stack([expert.predict_proba(GRAPHS) for expert in experts], 1)
    torch.testing.assert_close(ogmm.merge(experts, "ensemble").predict_proba(GRAPHS), probs.mean(1))
    surest = probs[torch.arange(20), probs.amin(2).argmin(1)]
    torch.testing.assert_close(ogmm.merge(experts, "max-confidence").predict_proba(GRAPHS), surest)


def test_a_uniform_soup_averages_weights(twins):
    mean = torch.stack([twin.model.head.weight for twin in twins]).mean(0)
    torch.testing.assert_close(ogmm.merge(twins, "uniform-soup").model.head.weight, mean)


def test_a_greedy_soup_leaves_out_what_hurts(twins):
    wrecker = (
        twins[0].with_weights({"head.weight": -9 * twins[0].model.head.weight}).clone("wrecker")
    )
    soup = ogmm.merge([wrecker, *twins], "greedy-soup", labeled=GRAPHS)
    assert zoo.accuracy(soup, GRAPHS) >= max(zoo.accuracy(twin, GRAPHS) for twin in twins)
    assert zoo.accuracy(ogmm.merge([wrecker, *twins], "uniform-soup"), GRAPHS) < 0.5


@pytest.mark.parametrize("method", ["uniform-soup", "greedy-soup"])
def test_soups_name_the_groups_that_would_work(twins, experts, method):
    with pytest.raises(ogmm.OGMMError, match=r"same architecture.*: twin-0 \+ twin-1; gin$"):
        ogmm.merge([twins[0], experts[1], twins[1]], method)


def test_multi_gfkd_teaches_a_student_the_task(twins):
    settings = {
        "synthesis": {"graphs": 32, "steps": 60},
        "schedule.steps": 100,
        "student.kind": "gcn",
    }
    assert zoo.accuracy(ogmm.merge(twins, "multi-gfkd", settings=settings), zoo.task(seed=9)) > 0.7


@pytest.mark.parametrize("method", ["auto", "ogmm"])
def test_experts_with_and_without_edge_features_merge(method):
    graphs = zoo.as_molecules(zoo.task())
    model = zoo.trained(zoo.Molecular, graphs)
    with_edges = ogmm.Expert(model, model.features, edge_features=model.edge_features)
    without = train_expert(graphs, Architecture(), Schedule(steps=60), name="plain")
    merged = ogmm.merge(
        [with_edges, without], method, settings={"synthesis": {"graphs": 16, "steps": 40}}
    )
    assert merged.edge_features == model.edge_features
    assert zoo.accuracy(merged, graphs) > 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "best"}, "unknown method 'best'; choose from auto, ogmm"),
        (
            {"method": "ogmm", "settings": {"kk": 1}},
            r"unknown key 'kk' \(known: synthesis, gate, k,",
        ),
        ({"settings": {"synthesis.steps": -1}}, "synthesis.steps: Input should be greater"),
        ({"class_prior": [1, 2, 3]}, "class_prior needs a positive share for each"),
        ({"unlabeled": []}, "unlabeled: there are no graphs"),
        ({"class_prior": "balanced"}, "class_prior needs a positive share for each"),
        ({"seed": None}, "the seed must be a whole number"),
        ({"labeled": [zoo.chain([0])]}, "none of the 1 graphs has a label"),
        ({"labeled": [zoo.chain([0], 0.5)]}, "regression is not supported"),
        ({"device": "cuda:99"}, "cannot use the device 'cuda:99'"),
    ],
)
def test_mistakes_are_named_before_any_synthesis(experts, tmp_path, arguments, cause):
    with pytest.raises(ogmm.OGMMError, match=cause):
        ogmm.merge(experts, cache=tmp_path / "cache", **arguments)
    assert not (tmp_path / "cache").exists()


def test_data_that_a_method_ignores_is_reported(experts):
    with pytest.warns(ogmm.OGMMWarning, match="'ensemble' does not use unlabeled"):
        ogmm.merge(experts, "ensemble", unlabeled=GRAPHS)


def test_the_standard_process_pool_gives_the_same_model(experts):
    options = {"settings": zoo.quick("auto"), "cache": False}
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        assert identity(ogmm.merge(experts, executor=pool, **options)) == identity(
            ogmm.merge(experts, **options)
        )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", METHODS)
def test_a_merge_on_a_gpu_predicts_the_same_on_the_cpu(twins, method):
    merged = ogmm.merge(twins, method, device="cuda", settings=zoo.quick(method), cache=False)
    on_gpu = merged.predict_proba(GRAPHS)
    torch.testing.assert_close(on_gpu, merged.cpu().predict_proba(GRAPHS), atol=1e-4, rtol=0)


@contextmanager
def doubles():
    torch.set_default_dtype(torch.double)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float)


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, doubles, lambda: torch.autocast("cpu")]
)
@pytest.mark.parametrize(("method", "labeled"), [("auto", GRAPHS), ("ogmm", None)])
def test_torchs_global_modes_do_not_change_a_merge(experts, mode, method, labeled):
    options = {"labeled": labeled, "settings": zoo.quick(method), "cache": False}
    with mode():
        inside = ogmm.merge(experts, method, seed=np.int64(3), **options)
    assert identity(inside) == identity(ogmm.merge(experts, method, seed=3, **options))
