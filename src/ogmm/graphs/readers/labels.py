"""From labels as they are written to class names, and from those to a model's class indices."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal

from ogmm.graphs.readers import limits
from ogmm.graphs.readers.cells import as_number, canonical, is_missing, key
from ogmm.graphs.readers.entries import Entry
from ogmm.graphs.readers.numbering import Order
from ogmm.graphs.readers.source import Source
from ogmm.runtime.errors import OGMMError, listing, warn

_MOST_FRACTIONAL_CLASSES = 10
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def name_labels(
    entries: Iterable[Entry], source: Source, usable: Callable[[Entry], bool]
) -> dict[str, str]:
    """The class name of each label that is not missing, in order of first appearance.

    A label counts only if a `usable` entry has it, so a row of units or totals adds no class.
    """
    rows: dict[str, int] = {}
    for entry in entries:
        if entry.label not in rows and not is_missing(entry.label) and usable(entry):
            rows[entry.label] = entry.number
    if source.threshold is not None:
        return _apply_threshold(rows, Decimal(str(source.threshold)), source)
    spellings: dict[str, str] = {}
    for name in sorted(map(canonical, rows), key=lambda name: (len(name), name)):
        spellings.setdefault(key(name), name)
    names = {label: spellings[key(label)] for label in rows}
    if several := [label for label, name in names.items() if name.startswith("[") and "," in name]:
        raise OGMMError(
            f"{source.path}, row {rows[several[0]]}: the label {several[0][:40]} is a list, "
            "and only one label a graph is supported"
        )
    fractional = any("." in name and as_number(name) is not None for name in spellings.values())
    if fractional and len(spellings) > _MOST_FRACTIONAL_CLASSES:
        raise OGMMError(
            f"{source.path}: the labels are measurements ({listing(rows, most=3)}), not classes; "
            "cut them in two with threshold= or --threshold"
        )
    words = [label for label, name in names.items() if as_number(name) is None]
    if 0 < len(words) < len(names):
        warn(
            f"{source.path}, row {rows[words[0]]}: the label {words[0][:40]!r} stands among "
            "numbers, and is a class of its own; if it means no label, leave the cell empty"
        )
    limits.check_limit(len(spellings), limits.MAX_CLASSES, "different labels", source.path)
    return names


def own_classes(names: Mapping[str, str], order: Order, source: Source) -> list[str]:
    """The classes of a file, numbered as its format does."""
    if source.threshold is not None:
        return ["0", "1"]
    return order.arrange(dict.fromkeys(names.values()), source.path)


def index_labels(
    entries: Iterable[Entry], names: Mapping[str, str], classes: Sequence[str], source: Source
) -> dict[str, int]:
    """The position in `classes` of each label of `entries`. An unknown class is an error."""
    exact = {name: index for index, name in enumerate(classes)}
    loose = {key(name): index for name, index in exact.items()}
    indices: dict[str, int] = {}
    for entry in entries:
        if entry.label in names and entry.label not in indices:
            name = names[entry.label]
            index = exact.get(entry.label if source.threshold is None else name)
            if index is None and (index := loose.get(key(name))) is None:
                raise OGMMError(
                    f"{source.path}, row {entry.number}: the class {name!r} is not one of the "
                    f"model's ({listing(classes)}); check the label column and the threshold, "
                    "or rename the labels"
                )
            indices[entry.label] = index
    return indices


def _apply_threshold(rows: Mapping[str, int], threshold: Decimal, source: Source) -> dict[str, str]:
    if not rows:
        raise OGMMError(
            f"{source.path}: there are no labels to apply the threshold to; "
            "name their column with label= or --label"
        )
    names = {}
    for label, row in rows.items():
        number = as_number(label)
        if number is None:
            raise OGMMError(
                f"{source.path}, row {row}: the label {label[:40]!r} is not a plain number, "
                "which a threshold needs; correct it or leave the cell empty"
            )
        names[label] = "1" if number >= threshold else "0"
    _check_decimal_mark(rows, source)
    return names


def _check_decimal_mark(rows: Mapping[str, int], source: Source) -> None:
    """Refuse a column in which the mark in a number such as 1,234 may group thousands."""
    doubtful = {mark: [x for x in rows if mark in x and _GROUPED.fullmatch(x)] for mark in ".,"}
    last_marks = Counter(re.sub(r"[^.,]", "", label)[-1:] for label in rows)
    decimal = {mark: last_marks[mark] > len(doubtful[mark]) for mark in ".,"}
    suspects = doubtful["."] if decimal[","] and not decimal["."] else []
    if not decimal[","]:
        suspects = doubtful[","]
    if not suspects:
        return
    label = suspects[0]
    where = f"{source.path}, row {rows[label]}"
    if len(suspects) < len(rows):
        raise OGMMError(
            f"{where}: the mark in {label!r} may be decimal or may group thousands; "
            "save the numbers with a decimal point and no grouping"
        )
    warn(f"{where}: read {label!r} and the like with a decimal comma, not as thousands")
