"""Class names, and the placeholders of a model that stores none."""

from collections.abc import Iterable, Sequence

from ogmm.runtime.errors import OGMMError, listing

Classes = tuple[str, ...]


def unnamed_classes(count: int) -> Classes:
    """Placeholders that stand for positions only: `class_0`, `class_1` and so on."""
    return tuple(f"class_{index}" for index in range(count))


def are_named(classes: Sequence[str]) -> bool:
    """Whether `classes` are real names, which can be matched with other names."""
    return tuple(classes) != unnamed_classes(len(classes))


def as_classes(names: Iterable[object]) -> Classes:
    """A user's class names as distinct strings."""
    if not isinstance(names, Iterable):
        raise OGMMError(f"classes= takes the name of each class, not {names!r}")
    classes = tuple(str(name) for name in (names.tolist() if hasattr(names, "tolist") else names))
    if len(set(classes)) < len(classes):
        raise OGMMError(f"the class names {listing(classes)} repeat; give each class its own")
    return classes
