"""Gradient descent on the continuous features of sketches, which edits would move too slowly."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ogmm.synthesis.sketches import Codec, Sketch

STEPS, RATE = 40, 0.15


class Numbers(nn.Module):
    """The continuous columns of a matrix, with a shared scale and shift that can travel far.

    The matrix holds `copies` of the same rows: two for the two directions of the edges.
    """

    def __init__(self, matrix: Tensor, codec: Codec, copies: int) -> None:
        super().__init__()
        self.matrix, self.codec, self.copies = matrix, codec, copies
        start = matrix[: len(matrix) // copies, codec.continuous]
        scale = start.std(0) + 1e-6
        self.standard = (start - start.mean(0)) / scale
        self.log_scale = nn.Parameter(scale.log())
        self.shift = nn.Parameter(start.mean(0) / scale)
        self.own = nn.Parameter(torch.zeros_like(start))

    def values(self) -> Tensor:
        return self.log_scale.exp() * (self.shift + self.standard + 0.1 * self.own)

    def forward(self) -> Tensor:
        matrix = self.matrix.clone()
        matrix[:, self.codec.continuous] = self.values().repeat(self.copies, 1)
        return matrix

    def written_to(self, sketches: Sequence[Sketch], part: str) -> list[Sketch]:
        """The sketches with these values in their `nodes` or `edges`."""
        types = [getattr(sketch, part)[:, : len(self.codec.typed)] for sketch in sketches]
        values = self.values().detach().cpu().split([len(rows) for rows in types])
        return [
            replace(sketch, **{part: np.hstack([rows, own.numpy()])})
            for sketch, rows, own in zip(sketches, types, values, strict=True)
        ]


def fit_numbers(
    sketches: list[Sketch],
    batch: Batch,
    codecs: tuple[Codec, Codec],
    loss_of: Callable[[Batch], Tensor],
) -> list[Sketch]:
    """`sketches`, whose `batch` this is, with continuous features that lower the loss."""
    places = (("x", "nodes", 1), ("edge_attr", "edges", 2))
    fits = {
        (key, part): Numbers(batch[key], codec, copies)
        for (key, part, copies), codec in zip(places, codecs, strict=True)
        if codec.continuous
    }
    parameters = [value for fit in fits.values() for value in fit.parameters()]
    optimizer = torch.optim.Adam(parameters, RATE)
    for _ in range(STEPS):
        batch.update({key: fit() for (key, _), fit in fits.items()})
        loss = loss_of(batch).log1p()  # it starts huge where the scale is far off
        if not loss.requires_grad:
            break
        optimizer.zero_grad()
        loss.backward()
        if any(value.grad is not None and not value.grad.isfinite().all() for value in parameters):
            break
        optimizer.step()
    for (_, part), fit in fits.items():
        sketches = fit.written_to(sketches, part)
    return sketches
