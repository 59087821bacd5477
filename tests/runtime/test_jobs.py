"""Local processes and a real Dask cluster, on 127.0.0.1 only, give what one process gives."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import pandas as pd
import pytest

import ogmm
from ogmm.graphs.readers import Source
from ogmm.runtime.jobs import IN_FLIGHT, open_executor, run_jobs
from ogmm.workflows import prediction
from tests import zoo

LOCAL = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


@pytest.fixture
def cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    dask, note = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    options = {"cwd": Path(__file__).parents[2], "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen(
            [*dask, "scheduler", *LOCAL, "--port", "0", "--scheduler-file", note], **options
        )
    ]
    try:
        for _ in range(600):
            if note.exists() and note.read_text().rstrip().endswith("}"):
                break
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        worker = [
            *dask,
            "worker",
            address,
            *LOCAL,
            "--nthreads",
            "1",
            "--no-nanny",
            "--local-directory",
            tmp_path,
        ]
        processes += [subprocess.Popen(worker, **options) for _ in range(2)]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_stream_is_read_only_a_little_ahead_and_keeps_its_order():
    numbers = count()
    with ThreadPoolExecutor(3) as pool:
        assert list(islice(run_jobs(str, numbers, pool), 200)) == [str(n) for n in range(200)]
    assert next(numbers) <= 200 + IN_FLIGHT


def test_local_workers_give_the_same_merge_even_with_a_lambda(experts, tmp_path):
    odd = ogmm.Expert(
        experts[0].model, zoo.FEATURES, call=lambda m, b: m(b.x, b.edge_index, b.batch)
    )
    for workers in (1, 2):
        with open_executor(workers) as executor:
            merged = ogmm.merge(
                [odd, experts[1]],
                "ogmm",
                settings=zoo.quick("ogmm"),
                cache=False,
                executor=executor,
            )
        merged.save(tmp_path / str(workers))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_a_cluster_gives_the_same_results_and_a_killed_worker_loses_no_row(
    cluster, experts, tmp_path, monkeypatch
):
    address, workers = cluster
    options = {"settings": zoo.quick("auto"), "cache": False}
    merged = ogmm.merge(experts, **options)
    with open_executor(cluster=address) as executor:
        assert ogmm.merge(experts, executor=executor, **options).mixer.expert_prior.equal(
            merged.mixer.expert_prior
        )

    zoo.write_gin(tmp_path / "in.txt", zoo.task(400))
    source = Source(tmp_path / "in.txt")
    monkeypatch.setattr(prediction, "ROWS_PER_SHARD", 20)
    prediction.predict_file(merged, source, tmp_path / "here.csv")

    def dying(job, shards, executor):
        def run(shard):
            if shard[0].number > 100 and os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)
            return job(shard)

        victim = workers[0].pid
        return run_jobs(run, shards, executor)

    monkeypatch.setattr(prediction, "run_jobs", dying)
    with open_executor(cluster=address) as executor:
        prediction.predict_file(merged, source, tmp_path / "there.csv", executor=executor)
    assert workers[0].wait(timeout=10) == -signal.SIGKILL
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()
    assert pd.read_csv(tmp_path / "there.csv")["row"].nunique() == 400
