"""The file container: one safetensors file whose metadata holds versioned JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ogmm.runtime.errors import OGMMError, brief, require_file
from ogmm.storage.atomic import PathLike, atomic_write

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 32 * 2**20
_KEY = "ogmm"

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Contents:
    """What a file holds: its kind, that kind's JSON record, and named tensors."""

    kind: str
    record: Any
    tensors: Tensors


def nest(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """Put `tensors` under `prefix`."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def unnest(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    """The tensors under `prefix`: the inverse of `nest`."""
    start = f"{prefix}."
    return {
        key.removeprefix(start): value for key, value in tensors.items() if key.startswith(start)
    }


def write(path: PathLike, contents: Contents) -> None:
    """Save `contents` atomically. Equal contents give equal bytes."""
    header = {"format_version": FORMAT_VERSION, "kind": contents.kind, "record": contents.record}
    # Cloning unties shared weights, which safetensors refuses.
    tensors = {key: t.detach().cpu().contiguous().clone() for key, t in contents.tensors.items()}
    data = safetensors.torch.save(tensors, {_KEY: json.dumps(header, allow_nan=False)})
    with atomic_write(path) as scratch:
        scratch.write_bytes(data)


def is_safetensors(path: Path) -> bool:
    """Whether the file starts as a safetensors file does, whatever its name."""
    require_file(path)
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def read(path: Path) -> Contents:
    """Load a safetensors file. One that ogmm did not write has the kind `weights`."""
    if not is_safetensors(path):
        raise OGMMError(f"cannot read {path}: it is not a safetensors file")
    with path.open("rb") as file:
        declared = int.from_bytes(file.read(8), "little")
    if declared > MAX_HEADER_BYTES:
        raise OGMMError(
            f"cannot read {path}: it declares {declared:,} bytes of metadata, over the limit of "
            f"{MAX_HEADER_BYTES:,}"
        )
    try:
        with safe_open(path, framework="pt") as opened:
            text = (opened.metadata() or {}).get(_KEY)
            kind, record = ("weights", None) if text is None else _parse_header(path, text)
            names = opened.keys()
            return Contents(kind, record, {name: opened.get_tensor(name).clone() for name in names})
    except (SafetensorError, OSError) as error:
        raise OGMMError(
            f"cannot read {path}: it is truncated or damaged ({brief(error)}); copy it again"
        ) from error


def _parse_header(path: Path, text: str) -> tuple[str, Any]:
    try:
        header = json.loads(text)
        version = int(header["format_version"])
        if version > FORMAT_VERSION:
            raise OGMMError(
                f"cannot read {path}: its format version {version} is newer than this ogmm's "
                f"({FORMAT_VERSION}); upgrade ogmm"
            )
        return str(header["kind"]), header["record"]
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise OGMMError(f"cannot read {path}: its metadata is damaged ({brief(error)})") from error
