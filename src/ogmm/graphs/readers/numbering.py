"""Giving positions to types and classes, where a model has no names to go by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from ogmm.graphs.features import MAX_WIDTH
from ogmm.graphs.readers.cells import natural_order
from ogmm.graphs.readers.limits import check_limit
from ogmm.runtime.errors import OGMMError, listing, warn

_FIX = "give the training file as vocabulary= or --vocabulary FILE"


class Order(Enum):
    """A format's own way to number names."""

    FIRST_SEEN = "by first appearance"
    SORTED = "in sorted order"
    RANGE = "from the smallest to the largest"

    def arrange(self, names: Iterable[str], path: Path) -> list[str]:
        """Put distinct names, given as they first appear, in this order."""
        if self is Order.FIRST_SEEN:
            return list(names)
        ordered = natural_order(names)
        if self is Order.SORTED or not ordered:
            return ordered
        low, high = int(ordered[0]), int(ordered[-1])
        check_limit(high - low + 1, MAX_WIDTH, "types", path)
        return [str(code) for code in range(low, high + 1)]


@dataclass
class Assumptions:
    """The orders that one reading takes on trust, gathered so that the user is warned once.

    Attributes:
        path: The file that the orders come from.
        vouched: Whether the user gave that file as the one that the model was trained on.
    """

    path: Path
    vouched: bool
    _made: list[str] = field(default_factory=list)

    def assume(self, names: Sequence[str], size: int, order: Order, what: str) -> None:
        """Take `names` for the first of a model's `size` unnamed positions, or refuse to."""
        found = f"{self.path}: it has {len(names)} {what} ({listing(names)}), the model {size}"
        if len(names) > size:
            raise OGMMError(f"{found}; check that the model is for this data, or {_FIX}")
        if self.vouched:
            return
        # Codes from 0 keep their places whichever higher ones are absent. No other names do.
        codes = len(names) > 1 and list(names) == [str(code) for code in range(len(names))]
        if len(names) < size and (order is Order.FIRST_SEEN or not codes):
            raise OGMMError(f"{found}, which stores no names to match them by; {_FIX}")
        if size > 1:
            self._made.append(f"{what} {order.value} ({listing(names)})")

    def report(self) -> None:
        """Warn of all that was assumed."""
        if self._made:
            warn(
                f"{self.path}: the model has no names to match, so the order assumed is "
                f"{' and '.join(self._made)}; for another order, {_FIX}"
            )
