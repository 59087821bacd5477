import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import ogmm
from ogmm.experts.backbones import Architecture, Backbone
from ogmm.graphs.batching import unbatch
from ogmm.graphs.random import probe_batch
from ogmm.merging.methods import METHODS
from ogmm.storage import container
from ogmm.storage.atomic import atomic_write
from tests import zoo

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
GRAPHS = zoo.task(10)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "merged.safetensors"
    experts = [
        ogmm.Expert(Backbone(Architecture(hidden=4), zoo.FEATURES, 2), zoo.FEATURES, n)
        for n in "ab"
    ]
    ogmm.merge(experts, "ogmm", labeled=GRAPHS).save(path)
    return path


def test_every_method_reloads_to_the_same_predictions_in_a_new_process(tmp_path):
    pair = [
        zoo.expert(seed=seed, name=name).with_profile(zoo.task()) for seed, name in enumerate("ab")
    ]
    expected = {}
    for method in METHODS:
        merged = ogmm.merge(pair, method, settings=zoo.quick(method))
        merged.save(tmp_path / method)
        expected[method] = merged.predict_proba(GRAPHS).tolist()
    script = f"""
import json, pathlib, ogmm, torch
from tests import zoo
torch.set_num_threads(1)
models = dict.fromkeys(["a", "b", "uniform-soup", "greedy-soup"], zoo.Net())
files = pathlib.Path({str(tmp_path)!r}).iterdir()
found = {{f.name: ogmm.load(f, models).predict_proba(zoo.task(10)).tolist() for f in files}}
print(json.dumps(found))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)) == expected


NAMES = st.lists(
    st.text(st.characters(codec="utf-8"), min_size=1, max_size=6),
    min_size=2,
    max_size=4,
    unique=True,
)


@given(
    types=NAMES,
    classes=NAMES,
    extra=st.sampled_from([None, ogmm.Features.continuous(2), ogmm.Features.categorical([3, 2])]),
    architecture=st.builds(
        Architecture,
        kind=st.sampled_from(["gcn", "gat", "gin", "sage"]),
        hidden=st.sampled_from([4, 8]),
        pooling=st.sampled_from(["sum", "mean", "max"]),
        batch_norm=st.booleans(),
    ),
)
def test_save_and_load_round_trip(tmp_path_factory, types, classes, extra, architecture):
    features = ogmm.Features.one_hot(types) + extra if extra else ogmm.Features.one_hot(types)
    expert = ogmm.Expert(
        Backbone(architecture, features, len(classes)), features, types[0], classes=classes
    )
    path, graphs = tmp_path_factory.mktemp("trip") / "model", unbatch(probe_batch(features, None))
    for model in (expert, ogmm.merge([expert], "ensemble")):
        model.save(path)
        loaded, first = ogmm.load(path), path.read_bytes()
        assert (loaded.name, loaded.features, loaded.classes) == (
            model.name,
            features,
            tuple(classes),
        )
        assert torch.equal(loaded.predict_proba(graphs), model.predict_proba(graphs))
        loaded.save(path)
        assert path.read_bytes() == first


@pytest.mark.parametrize("name", ["expert", "auto", "ogmm", "ensemble", "max-confidence"])
def test_files_of_format_1_open_whole(name):
    loaded = ogmm.load(FIXTURES / f"v1-{name}.safetensors", {"own": zoo.Net(output="logit")})
    expected = json.loads((FIXTURES / "v1-predictions.json").read_text())[name]
    graphs = [zoo.chain([0, 1, 2, 3, 0, 0]), zoo.chain([1, 1, 3])]
    torch.testing.assert_close(
        loaded.predict_proba(graphs), torch.tensor(expected), atol=1e-4, rtol=0
    )
    assert (loaded.classes, loaded.features) == (("no", "yes"), ogmm.Features.one_hot("abcd"))
    assert sum((loaded if name == "expert" else loaded.experts[0]).profile.class_counts) == 120


def test_a_users_class_must_be_supplied_and_be_the_right_one(experts, tmp_path):
    experts[0].save(tmp_path / "e")
    with pytest.raises(
        ogmm.OGMMError, match=r"Net is not built in; .*models=\{'gcn': Net\(\.\.\.\)\}"
    ):
        ogmm.load(tmp_path / "e")
    with pytest.raises(ogmm.OGMMError, match="takes the weights but computes other outputs"):
        ogmm.load(tmp_path / "e", {"gcn": zoo.Net(pool="add")})
    assert ogmm.load_expert(tmp_path / "e", zoo.Net()).fingerprint() == experts[0].fingerprint()


def test_a_saved_expert_can_be_renamed_and_keeps_its_profile():
    expert = ogmm.load_expert(FIXTURES / "v1-expert.safetensors", name="new", classes="uv")
    assert (expert.name, expert.classes, sum(expert.profile.class_counts)) == (
        "new",
        ("u", "v"),
        120,
    )


def test_a_custom_call_is_asked_for_again(experts, tmp_path):
    def call(model, batch):
        return model(batch.x.flip(1), batch.edge_index, batch.batch)

    odd = ogmm.Expert(experts[0].model, zoo.FEATURES, "odd", call=call)
    odd.save(tmp_path / "e")
    with pytest.raises(ogmm.OGMMError, match="made with call="):
        ogmm.load(tmp_path / "e", {"odd": zoo.Net()})
    assert (
        ogmm.load(tmp_path / "e", {"odd": zoo.Net()}, calls={"odd": call}).fingerprint()
        == odd.fingerprint()
    )


def test_a_file_holds_no_local_path_and_does_not_grow_with_the_data(experts, tmp_path):
    sizes = []
    for count in (20, 900):
        data = zoo.task(count)
        ogmm.merge(
            experts, unlabeled=data, labeled=data, cache=tmp_path, settings=zoo.quick("auto")
        ).save(tmp_path / "m")
        saved = (tmp_path / "m").read_bytes()
        assert str(tmp_path).encode() not in saved
        assert str(ROOT).encode() not in saved
        sizes.append(len(saved))
    assert sizes[1] - sizes[0] <= 8


def rewritten(saved, path, change):
    contents = container.read(saved)
    header = {"format_version": 1, "kind": contents.kind, "record": contents.record}
    change(header, contents.tensors)
    safetensors.torch.save_file(contents.tensors, path, {"ogmm": json.dumps(header)})
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda h, t: h.update(format_version=2), "format version 2 is newer .* upgrade ogmm"),
        (lambda h, t: h.pop("record"), "metadata is damaged"),
        (lambda h, t: h["record"].update(gate="new"), "unknown gate 'new'"),
        (
            lambda h, t: h["record"]["experts"][0]["architecture"].update(hidden=8192, layers=64),
            "do not fit",
        ),
        (
            lambda h, t: h["record"]["features"]["blocks"][0].update(size=10**12),
            "less than or equal",
        ),
        (
            lambda h, t: h["record"]["features"]["blocks"][0].update(size=5),
            "do not fit its experts",
        ),
        (
            lambda h, t: t["experts.1.weights.head.bias"].fill_(torch.nan),
            "'b': its weight head.bias holds NaN",
        ),
        (lambda h, t: t["mixer.gate.clean"].fill_(torch.nan), "gate or masks hold NaN"),
        (lambda h, t: t.pop("mixer.bias"), "gate or masks are damaged"),
    ],
)
def test_damaged_contents_are_refused(saved, tmp_path, change, cause):
    with pytest.raises(ogmm.OGMMError, match=f"bad.safetensors: .*{cause}"):
        ogmm.load(rewritten(saved, tmp_path / "bad.safetensors", change))


def test_a_huge_declared_header_is_refused(tmp_path):
    (tmp_path / "m").write_bytes((2**50).to_bytes(8, "little") + b"{}")
    with pytest.raises(ogmm.OGMMError, match="bytes of metadata, over the limit"):
        ogmm.load(tmp_path / "m")


@given(st.floats(0, 0.999))
def test_every_truncation_is_refused(saved, share):
    data, path = saved.read_bytes(), saved.with_name("cut")
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(ogmm.OGMMError, match=r"cut: .*(truncated|empty)"):
        ogmm.load(path)


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    def interrupted():
        with atomic_write(tmp_path / "out") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_kill_during_a_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    script = """
import os, signal
from ogmm.storage.atomic import atomic_write
with atomic_write("out") as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert (tmp_path / "out").read_text() == "old"
