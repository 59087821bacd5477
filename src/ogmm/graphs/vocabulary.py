"""Matching one feature layout with another, by the names of their one-hot columns."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ogmm.graphs.features import OTHER, Block, Features
from ogmm.runtime.errors import OGMMError, warn

MAX_MAP_CELLS = 2**26


def column_map(source: Features, target: Features) -> Tensor | None:
    """The 0/1 matrix `M` for which `x @ M` turns `source` features into `target` ones.

    A type that `target` lacks goes to its `OTHER` column, or else to no column. The result is
    `None` where columns can only be, or already are, matched by position.
    """
    if len(source.blocks) != len(target.blocks) or source.blocks == target.blocks:
        return None
    if source.width * target.width > MAX_MAP_CELLS:
        raise OGMMError(f"{source} and {target} are too wide to align; give them the same layout")
    parts = []
    for old, new in zip(source.blocks, target.blocks, strict=True):
        if old.names and new.names and set(old.names) & set(new.names):
            found = [name if name in new.names else OTHER for name in old.names]
            parts.append(torch.tensor([[a == b for b in new.names] for a in found]).float())
        elif old.width == new.width:
            parts.append(torch.eye(old.width))
        else:
            return None
    matrix = torch.block_diag(*parts)
    return None if torch.equal(matrix, torch.eye(source.width)) else matrix


def translate(x: Tensor, matrix: Tensor | None) -> Tensor:
    """Apply a `column_map`."""
    return x if matrix is None else x.to(matrix.dtype) @ matrix


def unite(layouts: Mapping[str, Features], what: str = "features") -> Features:
    """The layout from which each of these experts' own layouts can be derived."""
    (first_name, first), *others = layouts.items()
    blocks = list(first.blocks)
    for name, other in others:
        joined = [_join(a, b) for a, b in zip(blocks, other.blocks, strict=False)]
        if len(other.blocks) != len(blocks) or None in joined:
            raise OGMMError(
                f"experts {first_name!r} and {name!r} take different {what}: {first.width} columns "
                f"as {first}, and {other.width} as {other}; merge experts with the same {what}, "
                "declare the same sizes, or name one-hot columns so that they can be aligned"
            )
        blocks = [block for block in joined if block is not None]
    featurizers = {layout.featurizer for layout in layouts.values()} - {None}
    if len(featurizers) > 1:
        raise OGMMError(
            "the experts read molecules with different featurisers "
            f"({', '.join(sorted(map(str, featurizers)))}); merge experts that share one"
        )
    united = Features(blocks=tuple(blocks), featurizer=next(iter(featurizers), None))
    for name, layout in layouts.items():
        _check_alignment(name, layout, united, what)
    return united


def _join(a: Block, b: Block) -> Block | None:
    if a.kind != b.kind:
        return None
    if a.names and b.names:
        if not set(a.names) & set(b.names):
            return None
        names = tuple(dict.fromkeys(a.names + b.names))
        return Block(kind="one_hot", size=len(names), names=names)
    if a.size != b.size:
        return None
    return a if a.names else b


def _check_alignment(name: str, layout: Features, united: Features, what: str) -> None:
    for own, block in zip(layout.blocks, united.blocks, strict=True):
        if own.names or not block.names:
            continue
        if own.size != block.size:
            raise OGMMError(
                f"expert {name!r} does not name its {own.size} one-hot {what}, and the others name "
                f"{block.size}; give it names with Features.one_hot([...])"
            )
        warn(f"experts that do not name their {what} are assumed to use the others' order")
