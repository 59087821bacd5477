"""Merge graph neural networks that were trained apart, without their training data."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ogmm.api import distill, load, merge, synthesize
    from ogmm.evaluation.comparison import evaluate
    from ogmm.evaluation.report import report
    from ogmm.experts.expert import Expert
    from ogmm.experts.loading import load_expert
    from ogmm.graphs.features import Features
    from ogmm.graphs.readers import read_graphs
    from ogmm.merging.model import MergedModel
    from ogmm.runtime.errors import OGMMError, OGMMWarning

__all__ = [
    "Expert",
    "Features",
    "MergedModel",
    "OGMMError",
    "OGMMWarning",
    "distill",
    "evaluate",
    "load",
    "load_expert",
    "merge",
    "read_graphs",
    "report",
    "synthesize",
]

# Importing PyG takes seconds, so names are loaded on first use and `ogmm --help` stays quick.
_HOMES = {
    "Expert": "experts.expert",
    "Features": "graphs.features",
    "MergedModel": "merging.model",
    "OGMMError": "runtime.errors",
    "OGMMWarning": "runtime.errors",
    "distill": "api",
    "evaluate": "evaluation.comparison",
    "load": "api",
    "load_expert": "experts.loading",
    "merge": "api",
    "read_graphs": "graphs.readers",
    "report": "evaluation.report",
    "synthesize": "api",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("ogmm")
    if name not in _HOMES:
        raise AttributeError(f"module 'ogmm' has no attribute {name!r}")
    return getattr(import_module(f"ogmm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
