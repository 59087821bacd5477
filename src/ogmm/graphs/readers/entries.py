"""What a file holds before it is encoded for a model, and what comes of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch_geometric.data import Data


@dataclass(frozen=True)
class Values:
    """What a file says about the nodes, or about the edges, of one graph.

    Attributes:
        numbers: Real-valued attributes, `[items, columns]`. There may be no columns.
        types: Columns of type names, each with a name for every item.
        unread: The names of attributes that are neither.
    """

    numbers: NDArray[np.float32]
    types: tuple[list[str], ...] = ()
    unread: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)


def no_numbers(count: int) -> NDArray[np.float32]:
    """The `numbers` of `count` items that have none."""
    return np.empty((count, 0), np.float32)


@dataclass(frozen=True)
class RawGraph:
    """A graph whose types are still names. `edge_index` holds an undirected edge both ways."""

    nodes: Values
    edge_index: NDArray[np.int64]
    edges: Values


@dataclass(frozen=True)
class MolBlock:
    """A molecule as the connection table of an SDF record."""

    text: str


Molecule = str | MolBlock


@dataclass(frozen=True, slots=True)
class Entry:
    """One row or record of a file. It is small, and can be sent to another process.

    Attributes:
        number: A table's row as a spreadsheet numbers it, or else the record's position from 1.
        id: The text that names it.
        content: A SMILES string, a connection table or a graph.
        label: The label as it is written; empty if there is none.
        tags: Its values in the columns of `Source.where`.
        fault: Why it cannot be used, if that is known before encoding.
    """

    number: int
    id: str
    content: Molecule | RawGraph
    label: str = ""
    tags: tuple[str, ...] = ()
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Row:
    """An encoded entry. `note` is the reason if there is no graph, else a remark or empty."""

    number: int
    id: str
    graph: Data | None
    note: str = ""


class UnusableError(Exception):
    """One entry gives no graph, for the reason in the message. The others are not affected."""
