import os
import shlex
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from typer.testing import CliRunner

from ogmm.cli import app
from tests import zoo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"  # for subprocesses too: tests run side by side
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("OGMM_DATA")
    if not folder:
        pytest.skip("needs the real data sets: set OGMM_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OGMM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _same_weights_in_any_order():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def experts():
    """Three architectures trained on three lopsided domains of one task. Do not change them."""
    domains = {"gcn": (0.3, 0.02), "gin": (0.02, 0.3), "sage": (0.15, 0.15)}
    return [
        zoo.expert(layer, zoo.task(seed=seed, share=0.2, rest=rest), seed=seed)
        for seed, (layer, rest) in enumerate(domains.items())
    ]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])

    def run(line, code=0):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
