"""What the columns of `x`, or of `edge_attr`, mean."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from numbers import Integral
from operator import le
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils.smiles import e_map, x_map

from ogmm.runtime.errors import OGMMError
from ogmm.runtime.records import Record

OTHER = "other"
"""A one-hot column of this name takes every type that its vocabulary does not list."""

MAX_WIDTH = 100_000


class Block(Record):
    """A run of columns of one kind.

    A one-hot or continuous block is `size` columns wide. A categorical block is one column of
    integers below `size`. Only a one-hot block has `names`, its vocabulary.
    """

    kind: Literal["one_hot", "continuous", "categorical"]
    size: Annotated[int, Field(ge=1, le=MAX_WIDTH)]
    names: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.names is not None and not len(self.names) == len(set(self.names)) == self.size:
            raise ValueError(f"a vocabulary needs {self.size} different names")
        return self

    @property
    def width(self) -> int:
        return 1 if self.kind == "categorical" else self.size


class Features(Record):
    """The layout of a feature matrix, so that graphs can be read and synthesised for a model.

    Build one with `one_hot`, `continuous`, `categorical` or `infer`, and put layouts side by side
    with `+`.

    Attributes:
        blocks: The runs of columns, left to right.
        featurizer: What makes these features from a molecule: a built-in featuriser's name, or
            the `module:function` path of the owner's own.
    """

    blocks: Annotated[tuple[Block, ...], Field(min_length=1)]
    featurizer: str | None = None

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.width > MAX_WIDTH:
            raise ValueError(f"{self.width:,} columns are over the limit of {MAX_WIDTH:,}")
        return self

    @classmethod
    def one_hot(cls, types: int | Iterable[object]) -> Features:
        """One column for each type. Give the types' names, in order, or only their number."""
        if isinstance(types, int | Integral):
            return cls._of({"kind": "one_hot", "size": types})
        names = [str(name) for name in types]
        return cls._of({"kind": "one_hot", "size": len(names), "names": names})

    @classmethod
    def continuous(cls, width: int) -> Features:
        """`width` columns of real numbers."""
        return cls._of({"kind": "continuous", "size": width})

    @classmethod
    def categorical(cls, sizes: Iterable[int]) -> Features:
        """One integer column for each entry of `sizes`, as embedding layers take them."""
        return cls._of(*({"kind": "categorical", "size": size} for size in sizes))

    @classmethod
    def infer(cls, graphs: Iterable[Data], *, edges: bool = False) -> Features:
        """The layout of these graphs' `x`, or of their `edge_attr` if `edges` is set.

        What `read_graphs` returns knows its layout and vocabulary. For other graphs the layout is
        guessed from the values, so an integer column is only as large as they show, unless they
        come from PyG's `from_smiles`.
        """
        known = getattr(graphs, "edge_features" if edges else "features", None)
        if isinstance(known, Features):
            return known
        key = "edge_attr" if edges else "x"
        items = [graphs] if isinstance(graphs, Data) else list(graphs)
        values = [graph.get(key) for graph in items]
        if not values or any(value is None for value in values):
            raise OGMMError(f"cannot infer features: give at least one graph, each with {key}")
        matrices = [value.unsqueeze(1) if value.dim() == 1 else value for value in values]
        if len({matrix.size(1) for matrix in matrices}) > 1:
            raise OGMMError(f"cannot infer features: the graphs' {key} differ in width")
        matrix = torch.cat(matrices)
        if not matrix.is_floating_point():
            sizes = (matrix.amax(0) + 1).tolist()
            full = [len(choices) for choices in (e_map if edges else x_map).values()]
            from_pyg = (
                "smiles" in items[0] and len(sizes) == len(full) and all(map(le, sizes, full))
            )
            return cls.categorical(full if from_pyg else sizes)
        return cls._of(*_guess_blocks(matrix))

    @classmethod
    def _of(cls, *blocks: object) -> Features:
        return cls.parse({"blocks": blocks}, "features")

    def __add__(self, other: Features) -> Features:
        return self._of(*self.blocks, *other.blocks)

    def __str__(self) -> str:
        return " + ".join(f"{block.kind}({block.size})" for block in self.blocks)

    @cached_property
    def width(self) -> int:
        """The number of columns."""
        return sum(block.width for block in self.blocks)

    @property
    def dtype(self) -> torch.dtype:
        """Integers if every column is categorical, else 32-bit floats."""
        integers = all(block.kind == "categorical" for block in self.blocks)
        return torch.long if integers else torch.float32

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block with the columns that it covers."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.width)
            start += block.width


def _guess_blocks(matrix: Tensor) -> Sequence[Block]:
    """Cut columns into one-hot runs, in which every row sums to 1, and continuous ones."""
    binary = ((matrix == 0) | (matrix == 1)).all(0).tolist()
    blocks: list[Block] = []
    start = 0
    while start < matrix.size(1):
        end, total = start, torch.zeros_like(matrix[:, 0])
        while end < len(binary) and binary[end] and (total + matrix[:, end]).max() <= 1:
            total += matrix[:, end]
            end += 1
        if total.min() == 1:
            block = Block(kind="one_hot", size=end - start)
        elif not blocks or blocks[-1].kind != "continuous":
            block, end = Block(kind="continuous", size=1), start + 1
        else:
            block, end = Block(kind="continuous", size=blocks.pop().size + 1), start + 1
        blocks.append(block)
        start = end
    return blocks
