"""Listening to the layers of a model during one forward pass."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch_geometric.nn import Linear

LINEAR_LAYERS = (nn.Linear, Linear)

Calls = dict[str, list[tuple[Tensor, Tensor]]]
"""For each layer that ran, in the order of first calls: the input and output of each call."""


@contextmanager
def tap(model: nn.Module, names: Iterable[str]) -> Iterator[Calls]:
    """Record what goes into and comes out of the named layers in this thread."""
    calls: Calls = {}
    layers = {model.get_submodule(name): name for name in names}
    thread = threading.get_ident()

    def record(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs and threading.get_ident() == thread:
            calls.setdefault(layers[layer], []).append((inputs[0], output))

    handles = [layer.register_forward_hook(record) for layer in layers]
    try:
        yield calls
    finally:
        for handle in handles:
            handle.remove()
