"""Repeatable randomness that leaves the caller's global state alone."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Integral

import torch

from ogmm.runtime.errors import OGMMError, brief

Device = str | torch.device


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generators for the block, and restore them afterwards."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        yield


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """A seeded block of learning whose result depends on neither torch's modes nor the cores.

    Sums round differently when they are split over threads, and a long optimisation magnifies
    that. The batches here are small, so one thread loses little; `jobs` uses the other cores.
    """
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with seeded(seed), torch.inference_mode(False), torch.enable_grad(), ExitStack() as modes:
            for kind in ("cpu", "cuda"):
                modes.enter_context(torch.autocast(kind, enabled=False))
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


def as_seed(seed: object) -> int:
    """A user's seed as a plain integer."""
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise OGMMError(f"the seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")
    return int(seed)


def derive_seed(*parts: object) -> int:
    """An independent seed for each combination of `parts`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def require_device(device: Device) -> torch.device:
    """The torch device of that name, if this machine has it."""
    try:
        probe = torch.zeros(1, device=device)
        probe.item()
        return probe.device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OGMMError(f"cannot use the device {str(device)!r}: {brief(error)}") from error
