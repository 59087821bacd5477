import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_source_file_and_template(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    files = (path for path in (ROOT / "src").rglob("*") if path.is_file())
    sources = {p.relative_to(ROOT / "src").as_posix() for p in files if p.suffix != ".pyc"}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "ogmm/py.typed" in sources
        assert sources <= set(wheel.namelist())
