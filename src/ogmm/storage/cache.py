"""Results kept on disk under a hash of everything that made them."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from ogmm.runtime.errors import OGMMError, warn
from ogmm.storage import container
from ogmm.storage.atomic import PathLike, make_folder
from ogmm.storage.container import Contents


def digest(*parts: object) -> str:
    """A hash of tensors, of mappings that hold them, and of anything with a faithful `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, Tensor):
            hasher.update(repr((part.dtype, part.shape)).encode())
            hasher.update(part.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
        elif isinstance(part, Mapping):
            hasher.update(
                digest(*(item for key in sorted(part) for item in (key, part[key]))).encode()
            )
        else:
            hasher.update(repr(part).encode())
    return hasher.hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """A folder of results, or with `folder=None` a cache that keeps nothing.

    A cache only saves time: a damaged entry is a miss, and a failed write is a warning.
    """

    folder: Path | None

    @classmethod
    def of(cls, choice: PathLike | bool) -> Self:
        """The cache in a given folder, the user's own for `True`, or none for `False`."""
        if isinstance(choice, str | os.PathLike):
            return cls(Path(choice))
        if not choice:
            return cls(None)
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cls(Path(os.environ.get("OGMM_CACHE") or home / "ogmm"))

    def get(self, key: str) -> Contents | None:
        if self.folder is None:
            return None
        try:
            return container.read(self.folder / f"{key}.safetensors")
        except OGMMError:
            return None

    def put(self, key: str, contents: Contents) -> None:
        if self.folder is None:
            return
        try:
            make_folder(self.folder)
            container.write(self.folder / f"{key}.safetensors", contents)
        except OGMMError:
            warn(f"cannot write to the cache in {self.folder}; set OGMM_CACHE to another folder")
