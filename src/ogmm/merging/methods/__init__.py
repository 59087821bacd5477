"""The merge methods. A new one is a file in this folder and a line in `METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ogmm.experts.expert import Expert
from ogmm.merging.context import Context
from ogmm.merging.methods.auto import AutoSettings, auto
from ogmm.merging.methods.averaging import ensemble, max_confidence
from ogmm.merging.methods.multi_gfkd import GFKDSettings, multi_gfkd
from ogmm.merging.methods.ogmm import OGMMSettings, ogmm
from ogmm.merging.methods.soups import GreedySoupSettings, greedy_soup, uniform_soup
from ogmm.merging.model import MergedModel
from ogmm.runtime.records import Record
from ogmm.synthesis.inversion import InversionSettings


@dataclass(frozen=True)
class Method:
    """A function of a `Context` and settings, their defaults, and the data that it uses."""

    fit: Callable[[Context, Any], MergedModel | Expert]
    defaults: Record
    uses: tuple[str, ...] = ()


METHODS = {
    "auto": Method(auto, AutoSettings(), ("unlabeled", "labeled", "class_prior")),
    "ogmm": Method(ogmm, OGMMSettings(), ("labeled",)),
    "ensemble": Method(ensemble, Record()),
    "max-confidence": Method(max_confidence, Record()),
    "uniform-soup": Method(uniform_soup, Record()),
    "greedy-soup": Method(greedy_soup, GreedySoupSettings(), ("labeled",)),
    "inverse-x": Method(
        ogmm, OGMMSettings(synthesis=InversionSettings(edges="fixed")), ("labeled",)
    ),
    "multi-gfkd": Method(multi_gfkd, GFKDSettings()),
}
