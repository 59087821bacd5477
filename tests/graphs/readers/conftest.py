import warnings

import pytest

from ogmm.runtime.errors import OGMMWarning


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, to a file of this name."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail(request):
    with warnings.catch_warnings():
        if not request.node.get_closest_marker("filterwarnings"):
            warnings.simplefilter("error", OGMMWarning)
        yield
