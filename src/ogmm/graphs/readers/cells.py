"""The text of one cell: when it is missing, when it is a number, and when two are the same."""

import re
from collections.abc import Iterable
from decimal import Decimal

_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
_NUMBER = re.compile(r"[+-]?([0-9]{1,30}([.,][0-9]{0,30})?|[.,][0-9]{1,30})([eE][+-]?[0-9]{1,3})?")


def is_missing(text: str) -> bool:
    """Whether a cell is empty or says that it is."""
    return text.lower() in _MISSING


def as_number(text: str) -> Decimal | None:
    """The number that `text` spells, with a decimal point or comma, or None."""
    text = text.replace("\N{MINUS SIGN}", "-")
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def canonical(text: str) -> str:
    """One spelling for each number, so that 1, +1 and 1.0 agree, and single spaces in a text."""
    text = " ".join(text.split())
    number = as_number(text)
    if number is None:
        return text
    return str(int(number)) if number == int(number) else format(number, "f").rstrip("0")


def key(text: str) -> str:
    """What two values share if they differ only in case, spacing or a number's spelling."""
    return canonical(text).casefold()


def natural_order(names: Iterable[str]) -> list[str]:
    """Numbers by their value, then texts alphabetically."""
    numbers = {name: as_number(name) for name in names}
    return sorted(numbers, key=lambda name: (numbers[name] is None, numbers[name] or 0, name))
