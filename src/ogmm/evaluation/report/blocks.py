"""What a section is made of. All strings are plain text, which the template escapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Cell:
    """A table's entry, with a `shade` from -1 (orange) to 1 (blue) or a `bar` from 0 to 1."""

    text: str
    shade: float = 0.0
    bar: float | None = None
    strong: bool = False


@dataclass(frozen=True)
class Row:
    """A table's row, whose `tag` is a remark beside its name."""

    name: str
    cells: Sequence[Cell]
    tag: str = ""
    highlight: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. `corner` heads the rows' names; a `textual` one holds words, not numbers."""

    kind: ClassVar[str] = "grid"

    caption: str
    corner: str
    columns: Sequence[str]
    rows: Sequence[Row]
    textual: bool = False


@dataclass(frozen=True)
class Picture:
    """A base64 PNG, its size in CSS pixels, and what it shows for those who cannot see it."""

    png: str
    width: int
    height: int
    alt: str
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side, as far as the screen allows."""

    kind: ClassVar[str] = "gallery"

    caption: str
    pictures: Sequence[Picture]
    remark: str = ""


@dataclass(frozen=True)
class Legend:
    """Names, each with its CSS colour."""

    kind: ClassVar[str] = "legend"

    caption: str
    colours: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Bullets:
    """A list."""

    kind: ClassVar[str] = "bullets"

    caption: str
    lines: Sequence[str]


Block = str | Grid | Gallery | Legend | Bullets
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """One topic. `anchor` names it in the page's links, and `guide` says how to read it."""

    anchor: str
    title: str
    guide: str
    blocks: Sequence[Block]


BLANK = Cell("\N{EN DASH}")


def percent(share: float) -> str:
    """A fraction as `61.6%`, or a dash for NaN."""
    return BLANK.text if math.isnan(share) else f"{share:.1%}"


def signed(value: float, digits: int = 1) -> str:
    """A number with its sign, unless it rounds to zero."""
    text = f"{value:+.{digits}f}"
    return text[1:] if float(text) == 0 else text.replace("-", "\N{MINUS SIGN}")


def counted(count: int, noun: str) -> str:
    """`1 graph`, or `1,200 graphs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shaded(share: float) -> Cell:
    """A fraction as a whole percentage, on a ground that darkens with it."""
    return Cell(f"{share:.0%}", shade=share)


def barred(share: float, strong: bool = False) -> Cell:
    """A fraction as a percentage beside a bar."""
    return Cell(percent(share), bar=share, strong=strong)
