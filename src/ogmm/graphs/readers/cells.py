"""The text of one cell: when it is missing, when it is a number, and when two are the same."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_MISSING = frozenset({"", "na", "n/a", "<na>", "nan", "null", "?"})
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|NUM!|REF!|NAME\?|NULL!)")
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_NUMBER = re.compile(r"[+-]?([0-9]{1,30}([.,][0-9]{0,30})?|[.,][0-9]{1,30})([eE][+-]?[0-9]{1,2})?")
# Digits are surely grouped in thousands where a second, different mark sets off the decimals.
_THOUSANDS = re.compile(r"[+-]?[0-9]{1,3}(?=([.,\s']))(?:\1[0-9]{3})+(?!\1)[.,][0-9]+")


def is_missing(text: str) -> bool:
    """Whether a cell is empty, says that it is, or holds a spreadsheet's error."""
    return text.lower() in _MISSING or bool(_SPREADSHEET_ERROR.fullmatch(text))


def as_number(text: str) -> Decimal | None:
    """The number that `text` spells, or None. A lone point or comma is the decimal mark."""
    text = text.translate(_FULL_WIDTH).replace("\N{MINUS SIGN}", "-")
    if grouped := _THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def canonical(text: str) -> str:
    """One spelling for each number, so that 1, +1 and 1.0 agree, and for each text."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    number = as_number(text)
    if number is None:
        return text
    return str(int(number)) if number == int(number) else format(number, "f").rstrip("0")


def key(text: str) -> str:
    """What two values share if they differ only in case, width, spelling or a final period."""
    return canonical(text.translate(_FULL_WIDTH)).casefold().removesuffix(".")


def natural_order(names: Iterable[str]) -> list[str]:
    """Numbers by their value, then texts alphabetically."""

    def rank(name: str) -> tuple[bool, Decimal, str, str]:
        number = as_number(name)
        return number is None, number or Decimal(), name.casefold(), name

    return sorted(names, key=rank)
