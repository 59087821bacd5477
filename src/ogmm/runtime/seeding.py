"""Repeatable randomness that leaves the caller's global state alone."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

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
    """A seeded block of learning whose result does not depend on the machine's core count.

    Sums round differently when they are split over threads, and a long optimisation magnifies
    that. The batches here are small, so one thread loses little; `jobs` uses the other cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with seeded(seed), torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)


def derive_seed(*parts: object) -> int:
    """An independent seed for each combination of `parts`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4], "big")


def require_device(device: Device) -> torch.device:
    """The torch device of that name, if this machine has it."""
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OGMMError(f"cannot use the device {str(device)!r}: {brief(error)}") from error
