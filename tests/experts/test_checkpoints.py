import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch_geometric.data import Batch

import ogmm
from tests import zoo

GRAPHS = zoo.task(6)


def prefixed(prefix, weights):
    return {prefix + name: value for name, value in weights.items()}


def assert_loads(path, model, build, **options):
    expert = ogmm.load_expert(path, model=build(), features=zoo.FEATURES, **options)
    torch.testing.assert_close(
        expert.predict_proba(GRAPHS), zoo.run(model, Batch.from_data_list(GRAPHS)).exp()
    )
    return expert


@pytest.mark.parametrize(
    "wrap",
    [
        lambda w: w,
        lambda w: {"net": w, "epoch": 3},
        lambda w: {"anything": w, "optimizer": {"state": {}, "lr": 0.1}},
        lambda w: {"state_dict": prefixed("model.", w), "pytorch-lightning_version": "2"},
        lambda w: prefixed("module.model.", w),
    ],
)
def test_wrapped_state_dicts_load(tmp_path, wrap):
    model = zoo.trained(zoo.Net, steps=2)
    torch.save(wrap(model.state_dict()), tmp_path / "lab.ckpt")
    assert assert_loads(tmp_path / "lab.ckpt", model, zoo.Net).name == "lab"


def test_plain_safetensors_load(tmp_path):
    model = zoo.trained(zoo.Net, steps=2)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "w.safetensors")
    assert_loads(tmp_path / "w.safetensors", model, zoo.Net)


def test_old_gcn_weights_are_transposed_even_when_square(tmp_path):
    model = zoo.trained(zoo.Net, steps=2)
    old = {
        k.replace(".lin.", "."): v.T if ".lin." in k else v for k, v in model.state_dict().items()
    }
    assert old["convs.1.weight"].shape == (16, 16)
    torch.save(old, tmp_path / "old.pt")
    assert_loads(tmp_path / "old.pt", model, zoo.Net)


@pytest.mark.parametrize(
    "names", [("lin_src", "lin_dst", "att_src", "att_dst"), ("lin_l", "lin_r", "att_l", "att_r")]
)
def test_old_gat_names_load(tmp_path, names):
    model, old = zoo.trained(lambda: zoo.Net("gat"), steps=2), {}
    for key, value in model.state_dict().items():
        key = key.replace("att_src", names[2]).replace("att_dst", names[3])
        old |= {key.replace(".lin.", f".{name}."): value for name in names[:2]}
    torch.save(old, tmp_path / "old.pt")
    assert_loads(tmp_path / "old.pt", model, lambda: zoo.Net("gat"))


def test_a_choice_between_state_dicts_is_left_to_the_user(tmp_path):
    model = zoo.trained(zoo.Net, steps=2)
    torch.save({"ema": model.state_dict(), "last": zoo.Net().state_dict()}, tmp_path / "two.pt")
    with pytest.raises(ogmm.OGMMError, match="under ema, last; choose with key="):
        assert_loads(tmp_path / "two.pt", model, zoo.Net)
    assert_loads(tmp_path / "two.pt", model, zoo.Net, key="ema")


def test_a_mismatch_shows_keys_and_shapes(tmp_path):
    weights = zoo.Net(classes=3).state_dict()
    weights["extra"] = weights.pop("convs.0.bias")
    torch.save(weights, tmp_path / "w.pt")
    cause = r"w\.pt: .*missing: convs.0.bias; unexpected: extra; .*weight is \[3, 16\].*\[2, 16\]"
    with pytest.raises(ogmm.OGMMError, match=cause):
        ogmm.load_expert(tmp_path / "w.pt", zoo.Net(), zoo.FEATURES)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value, 2))]
)
@pytest.mark.parametrize("load", [ogmm.load, ogmm.load_expert])
def test_pickles_are_never_run(tmp_path, save, load):
    save({"model": Trap(tmp_path / "ran")}, tmp_path / "w.pt")
    with pytest.raises(ogmm.OGMMError, match=r"never unpickles .*model\.state_dict\(\)"):
        load(tmp_path / "w.pt")
    assert not (tmp_path / "ran").exists()
