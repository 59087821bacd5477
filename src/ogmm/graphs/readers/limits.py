"""Sizes beyond which a file is refused, before the memory that it asks for is taken."""

from ogmm.runtime.errors import OGMMError

MAX_NODES = 5_000_000
"""Nodes in one graph."""

MAX_SMILES = 20_000
"""Characters in one SMILES string."""

MAX_LINE = 64 * 2**20
"""Characters in one line of text, or in one SDF record."""

MAX_LOADED = 2 * 2**30
"""Bytes of a file that has to be held whole: a JSON document, a workbook, a part of a TU set."""

MAX_SHEET_ROWS = 2**20
"""Rows in a sheet of a workbook, as in Excel."""

MAX_EXPANSION = 200
"""How many times its own size a compressed file may unpack to, once past `FREE_EXPANSION`."""

FREE_EXPANSION = 256 * 2**20
"""Bytes that any compressed file may unpack to."""

MAX_GRAPH_VALUES = 2**28
"""Numbers in one graph's `x` or `edge_attr`."""

MAX_SET_VALUES = 2**32
"""Numbers in the `x`, or in the `edge_attr`, of all graphs that are held at once."""

MAX_CLASSES = 10_000
"""Different labels in one file."""


def check_limit(size: int, limit: int, what: str, where: object) -> None:
    """Refuse `size` of `what` if that is over `limit`."""
    if size > limit:
        raise OGMMError(
            f"{where}: {size:,} {what} are over the limit of {limit:,}; "
            "check that this is the right file, or divide it"
        )
