"""What every run of a benchmark shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ogmm.api import distill, merge
from ogmm.experts.expert import Expert
from ogmm.experts.training import Schedule
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.distillation import DistillSettings
from ogmm.merging.methods import METHODS
from ogmm.merging.model import MergedModel
from ogmm.runtime.records import Record
from ogmm.storage.cache import Cache

_TINY = {"synthesis": {"graphs": 6, "steps": 3}, "epochs": 1, "schedule": {"steps": 5}}


@dataclass(frozen=True)
class Setup:
    """Where data and the cache are, and whether this is a `tiny` run that only tests the code."""

    data: Path | None
    cache: Cache
    tiny: bool = False

    @property
    def schedule(self) -> Schedule:
        return Schedule(steps=10) if self.tiny else Schedule()

    def _shrunk(self, defaults: Record) -> dict[str, object]:
        """The changes to `defaults` that make a tiny run tiny."""
        return {key: value for key, value in _TINY.items() if self.tiny and hasattr(defaults, key)}

    def merge(
        self,
        experts: list[Expert],
        method: str,
        seed: int,
        settings: Mapping[str, object] = {},
        **given: Any,
    ) -> MergedModel | Expert:
        """`ogmm.merge`, through the benchmark's cache."""
        shrunk = self._shrunk(METHODS[method].defaults)
        cache = self.cache.folder or False
        return merge(
            experts, method, seed=seed, settings={**shrunk, **settings}, cache=cache, **given
        )

    def distill(self, teacher: MergedModel | Expert, unlabeled: GraphSet, seed: int) -> Expert:
        """`ogmm.distill`, through the benchmark's cache."""
        settings, cache = self._shrunk(DistillSettings()), self.cache.folder or False
        return distill(teacher, unlabeled, seed, settings=settings, cache=cache)
