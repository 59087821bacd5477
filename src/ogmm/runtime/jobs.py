"""Independent jobs on any `concurrent.futures.Executor`: here, on local processes or on Dask.

A cluster runs a job again when its worker dies, so every job must be idempotent.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import TypeVar

from ogmm.runtime.errors import OGMMError, brief, require_extra

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10
IN_FLIGHT = 64


def run_jobs(job: Callable[[T], R], inputs: Iterable[T], executor: Executor | None) -> Iterator[R]:
    """`job` of each input, in the inputs' order.

    Unlike `Executor.map`, this reads only `IN_FLIGHT` inputs ahead, so they may be a long stream.
    """
    if executor is None:
        yield from map(job, inputs)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in inputs:
            pending.append(executor.submit(job, item))
            if len(pending) >= IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def open_executor(workers: int = 1, cluster: str | None = None) -> Iterator[Executor | None]:
    """The Dask cluster at `cluster`, or `workers` local processes, or `None` for this process."""
    if cluster is not None:
        distributed = require_extra("distributed", "cluster", "running on a cluster")
        try:
            client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OGMMError(
                f"cannot reach a Dask scheduler at {cluster}: {brief(error)}"
            ) from error
        with client:
            yield client.get_executor(pure=False)
    elif workers > 1:
        # Unlike the standard pool, loky can send the lambdas and local classes of users' models.
        from loky import ProcessPoolExecutor

        threads = max(1, (os.cpu_count() or 1) // workers)
        pool = ProcessPoolExecutor(workers, env={"OMP_NUM_THREADS": str(threads)})
        try:
            yield pool
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise
        pool.shutdown()
    else:
        yield None
