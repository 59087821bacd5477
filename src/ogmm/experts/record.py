"""An expert's part of a saved file, and the import paths that it may hold."""

import importlib
from typing import Annotated, Any

from pydantic import Field, JsonValue
from torch import nn

from ogmm.experts.backbones import Architecture
from ogmm.experts.calling import OutputKind
from ogmm.experts.profile import Profile
from ogmm.graphs.features import Features
from ogmm.runtime.errors import OGMMError, brief
from ogmm.runtime.records import Record
from ogmm.runtime.seeding import seeded


class Origin(Record):
    """Where a user's class can be imported from, as `module:name`, and how it is built."""

    path: str
    args: dict[str, JsonValue] = Field(default_factory=dict)
    call: str | None = None

    def build(self, allow_import: bool) -> nn.Module:
        factory = import_object(self.path, allow_import)
        if not (isinstance(factory, type) and issubclass(factory, nn.Module)):
            raise OGMMError(f"{self.path} is not a subclass of torch.nn.Module")
        try:
            with seeded(0):
                return factory(**self.args)
        except Exception as error:  # the user's code may raise anything
            raise OGMMError(f"cannot build {self.path} from its args: {brief(error)}") from error


class ExpertRecord(Record):
    """Everything about an expert but its tensors. A built-in one has an `architecture`."""

    name: str
    features: Features
    edge_features: Features | None = None
    classes: Annotated[tuple[str, ...], Field(min_length=2)]
    architecture: Architecture | None = None
    class_name: str
    origin: Origin | None = None
    custom_call: bool = False
    output: OutputKind
    output_key: str | int | None = None
    head: tuple[str, ...]
    norms: tuple[str, ...]
    profile: Profile | None = None


def import_object(path: str, allow_import: bool) -> Any:
    """The object at `module:name`. Importing runs code, so the caller must have allowed it."""
    if not allow_import:
        raise OGMMError(
            f"{path} must be imported, which runs its code; if you trust it, pass --allow-import "
            "(in Python, allow_import=True)"
        )
    module, _, name = path.partition(":") if ":" in path else path.rpartition(".")
    try:
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except Exception as error:  # the user's code may raise anything
        raise OGMMError(
            f"cannot import {path} ({brief(error)}); write it as module:name, and put the module "
            "in the current folder or on PYTHONPATH"
        ) from error
    return found
