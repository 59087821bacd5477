"""The time and peak memory of `ogmm predict` on many molecules, each run in its own process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from ogmm.bench.experts import mixed_experts
from ogmm.bench.results import Measurement, ratio
from ogmm.bench.setup import Setup
from ogmm.bench.tasks import Task, load_domains
from ogmm.runtime.errors import OGMMError


def throughput_ratios(setup: Setup) -> Iterator[Measurement]:
    """Screen the molecules of hERG's source domains, repeated, with `auto` on six experts."""
    sources = load_domains(Task("hERG", "PubChem", "reporting"), setup.data).sources
    merged = setup.merge(mixed_experts(sources, setup.schedule, 0, setup.cache), "auto", 0)
    smiles = [graph.smiles for source in sources for graph in source]
    few = 20 if setup.tiny else 20_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        merged.save(folder / "merged.safetensors")
        small, large, parallel = (
            _predict(folder, list(islice(cycle(smiles), rows)), workers)
            for rows, workers in ((few, 1), (10 * few, 1), (10 * few, 2))
        )
    row = f"`ogmm predict` on {10 * few:,} molecules"
    yield ratio(row, f"on {few:,}", "at most 12", large[0], small[0])
    yield ratio(f"{row}: peak memory", f"on {few:,}", "at most 1.25", large[1], small[1], "MiB")
    yield ratio(f"{row}: two workers", "one worker", "goal 0.56", parallel[0], large[0])


def _predict(folder: Path, smiles: list[str], workers: int) -> tuple[float, float]:
    """Seconds, start-up included, and the main process's peak memory in MiB."""
    (folder / "in.csv").write_text("\n".join(["smiles", *smiles, ""]), encoding="utf-8")
    command = [
        "predict",
        "merged.safetensors",
        "in.csv",
        "-o",
        "out.csv",
        "--workers",
        str(workers),
    ]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *command],
        cwd=folder,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise OGMMError(f"ogmm predict failed: {done.stderr.strip()[-300:]}")
    return time.perf_counter() - start, float(done.stdout.split()[-1])


# On Linux getrusage counts the parent's memory at the fork too, so the kernel's own mark is read.
_MEASURED = """
import os, re, resource
from ogmm.cli import app
if app(standalone_mode=False):
    raise SystemExit(1)
if os.path.exists("/proc/self/status"):
    print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 2**10)
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""
