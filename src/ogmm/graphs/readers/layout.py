"""Laying out a file's types and numbers as the columns of `x` or `edge_attr`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import repeat
from operator import add

import numpy as np
import torch
from torch import Tensor

from ogmm.graphs.features import MAX_WIDTH, OTHER, Block, Features
from ogmm.graphs.readers import limits
from ogmm.graphs.readers.cells import as_number, canonical
from ogmm.graphs.readers.entries import UnusableError, Values
from ogmm.graphs.readers.numbering import Assumptions, Order
from ogmm.graphs.readers.survey import Survey
from ogmm.runtime.errors import OGMMError, listing, warn


@dataclass(frozen=True)
class Layout:
    """How the values of nodes or edges become a feature matrix.

    Attributes:
        features: The layout of the matrix.
        codes: For each block that is not continuous, the position of each type. With none, the
            file's numbers are the matrix, and a file without numbers gives a column of ones.
    """

    features: Features
    codes: tuple[Mapping[str, int], ...] = ()

    @property
    def uses_numbers(self) -> bool:
        """Whether the file's numbers, if it has any, go into the matrix."""
        return not self.codes or any(block.kind == "continuous" for block in self.features.blocks)

    def encode(self, values: Values) -> tuple[Tensor, list[str]]:
        """The matrix, and the types that the layout does not know."""
        count, dtype = len(values), self.features.dtype
        if not count or not (self.codes or values.numbers.size):
            return torch.ones(count, self.features.width, dtype=dtype), []
        if not self.codes:
            return as_features(torch.tensor(values.numbers), self.features), []
        matrix = np.zeros((count, self.features.width), np.float32)
        columns = zip(self.codes, values.types, strict=True)
        unknown: set[str] = set()
        used = 0
        for block, span in self.features.spans():
            if block.kind == "continuous":
                matrix[:, span] = values.numbers[:, used : used + block.size]
                used += block.size
                continue
            codes, names = next(columns)
            strangers = set(names).difference(codes)
            unknown |= strangers
            found = np.fromiter(map(codes.get, names, repeat(codes.get(OTHER, -1))), int, count)
            if block.kind == "one_hot":
                np.equal(found[:, None], np.arange(block.size), out=matrix[:, span])
            elif strangers:
                raise UnusableError(f"the model has no category {listing(sorted(strangers))}")
            else:
                matrix[:, span.start] = found
        tensor = torch.from_numpy(matrix)
        return tensor if tensor.dtype == dtype else tensor.to(dtype), sorted(unknown)


def as_features(matrix: Tensor, features: Features) -> Tensor:
    """A ready-made matrix in the dtype of `features`, if a model with them can take it."""
    if matrix.size(1) != features.width:
        raise UnusableError(f"{matrix.size(1)} feature columns do not make {features}")
    values = matrix.numpy()
    if not np.isfinite(values).all():
        raise UnusableError("the features hold NaN or infinity")
    for block, span in features.spans():
        column = values[:, span]
        if block.kind == "categorical" and (column % block.size // 1 != column).any():
            raise UnusableError(f"feature column {span.start} is outside the model's categories")
    return matrix.to(features.dtype)


def own_layout(survey: Survey, order: Order, *, numbers_beside_types: bool) -> Layout:
    """The layout that a file gives itself: its numbers, then its types, one-hot and named."""
    _check_alike(survey)
    columns = [order.arrange(seen, survey.path) for seen in survey.types]
    typed = any(len(names) > 1 for names in columns)
    numbers = survey.numbers if numbers_beside_types or not typed else 0
    width = numbers + sum(map(len, columns))
    limits.check_limit(width, MAX_WIDTH, f"{survey.item} feature columns", survey.path)
    parts = [Features.continuous(numbers)] if numbers else []
    parts += map(Features.one_hot, columns)
    if not parts:
        _report_unread(survey)
    return Layout(reduce(add, parts or [Features.one_hot(["0"])]), tuple(map(_positions, columns)))


def fit_layout(
    features: Features, survey: Survey, trained: Survey, order: Order, assumptions: Assumptions
) -> Layout:
    """The layout that gives a model its `features`, or an error if the file cannot.

    Args:
        features: What the model takes.
        survey: What the file has.
        trained: What the training file has; the same as `survey` if there is none.
        order: How the training file's format numbers types.
        assumptions: Takes note of the blocks that are not matched by name.
    """
    _check_alike(survey)
    typed = [block for block in features.blocks if block.kind != "continuous"]
    numbers = features.width - sum(block.width for block in typed)
    if not survey.total:
        return Layout(features)
    if survey.numbers == features.width and not (typed and survey.types):
        return Layout(features)
    featureless = not survey.numbers and all(len(seen) == 1 for seen in survey.types)
    constant = survey.item == "node" and features.width == 1 and not (typed and survey.types)
    if featureless and constant:
        _report_unread(survey)
        return Layout(features)
    for has in (survey, trained):
        if not typed or len(has.types) != len(typed) or numbers not in (0, has.numbers):
            raise OGMMError(
                f"{has.path}: each {has.item} has {len(has.types)} type(s) and {has.numbers} "
                f"number(s), which do not make the model's {features}; check that the model is "
                "for this data and that its features are declared rightly"
            )
    what = f"{survey.item} types"
    if features.featurizer and typed[0].names and all(map(_are_codes, survey.types)):
        raise OGMMError(
            f"{survey.path}: its {what} are codes, but the model was trained on molecules; "
            "give it SMILES or an SDF"
        )
    codes = (
        _codes(block, order.arrange(seen, trained.path), order, what, assumptions)
        for block, seen in zip(typed, trained.types, strict=True)
    )
    return Layout(features, tuple(codes))


def _codes(
    block: Block, names: Sequence[str], order: Order, what: str, assumptions: Assumptions
) -> dict[str, int]:
    if block.kind == "categorical" and all(name.isdecimal() for name in names):
        return {str(code): code for code in range(block.size)}
    if block.names is not None:
        codes = _positions([canonical(name) for name in block.names]) | _positions(block.names)
        if not codes.keys().isdisjoint(names) or _are_codes(names) == _are_codes(block.names):
            return codes
        if not _are_codes(names):
            raise OGMMError(
                f"{assumptions.path}: its {what} are names ({listing(names)}), but the model's "
                f"are codes ({listing(block.names)}); write the types as those codes"
            )
        # The file has only codes for what the model calls C, N and O, so order is all there is.
    assumptions.assume(names, block.size, order, what)
    return _positions(names)


def _are_codes(names: Iterable[str]) -> bool:
    return all(name == OTHER or as_number(name) is not None for name in names)


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _check_alike(survey: Survey) -> None:
    if survey.odd_graph is not None:
        raise OGMMError(
            f"{survey.path}, graph {survey.odd_graph}: its {survey.item}s have other attributes "
            "than those of the graphs before it; give every graph the same ones"
        )


def _report_unread(survey: Survey) -> None:
    if survey.unread:
        warn(
            f"{survey.path}: the {survey.item} attributes {listing(survey.unread)} are not used; "
            'call a type "type", and a list of numbers "x"'
        )
