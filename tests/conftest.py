import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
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
