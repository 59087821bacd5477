"""Which file to read, and which of its graphs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ogmm.graphs.splits import DOMAINS, SPLITS
from ogmm.runtime.errors import OGMMError, choose


@dataclass(frozen=True)
class Source:
    """A data file with the options that pick its columns and rows.

    Attributes:
        path: The file, or the folder of a TU data set.
        label: The column that holds the labels.
        smiles: The column that holds the SMILES, where that cannot be found by itself.
        id_column: The column that names each row.
        threshold: Makes numeric labels two classes: "1" from this value up, else "0".
        where: Keeps the rows whose column has the value, or one of the values, for every column.
        split: The measure by which the whole file is cut into domains, one of `SPLITS`.
        domain: The domain to keep: A, B or T.
        vocabulary: The training file, whose numbering is used where a model stores no names.
    """

    path: Path
    label: str | None = None
    smiles: str | None = None
    id_column: str | None = None
    threshold: float | None = None
    where: Mapping[str, object] | None = None
    split: str | None = None
    domain: str | None = None
    vocabulary: Path | None = None

    def __post_init__(self) -> None:
        if (self.split is None) != (self.domain is None):
            raise OGMMError(
                f"{self.path}: a split and a domain go together, as in --split density --domain T"
            )
        if self.split is not None and self.domain is not None:
            choose(SPLITS, self.split, "split")
            choose(dict.fromkeys(DOMAINS), self.domain, "domain")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise OGMMError(f"{self.path}: the threshold is {self.threshold}; give a finite number")

    @property
    def conditions(self) -> dict[str, list[str]]:
        """`where`, with a list of texts for every column."""
        return {column: _texts(values) for column, values in (self.where or {}).items()}


def _texts(values: object) -> list[str]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [str(value) for value in values]
    return [str(values)]
