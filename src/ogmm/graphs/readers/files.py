"""Opening files whatever their compression, and reading text whatever its encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer

from ogmm.graphs.readers import limits
from ogmm.runtime.errors import OGMMError, brief, listing

_CHUNK = 2**20
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zip")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError)
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn the errors of reading, unpacking and decoding `path` into one for the user."""
    try:
        yield
    except _DAMAGE as error:
        refused = isinstance(error, OSError) and error.errno is not None
        hint = "" if refused else "; the file is damaged or cut short, so get a new copy"
        raise OGMMError(f"cannot read {path}: {brief(error)}{hint}") from error


def zip_members(path: Path) -> dict[str, int] | None:
    """The names and sizes of a zip's files, less hidden ones; None if `path` is not a zip."""
    with reporting_damage(path):
        if not _magic(path).startswith(b"PK\x03\x04"):
            return None
        with zipfile.ZipFile(path) as archive:
            return {
                member.filename: member.file_size
                for member in archive.infolist()
                if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
            }


def content_suffix(path: Path) -> str:
    """The suffix that says what the file holds once unpacked, in lower case."""
    members = zip_members(path)
    name = PurePosixPath(next(iter(members)) if members else path.name)
    if name.suffix.lower() in _COMPRESSED_SUFFIXES:
        name = PurePosixPath(name.stem)
    return name.suffix.lower()


def check_expansion(path: Path) -> None:
    """Refuse a compressed file that is cut short or unpacks to too much, keeping none of it."""
    limit = max(limits.FREE_EXPANSION, limits.MAX_EXPANSION * path.stat().st_size)
    size = 0
    if (members := zip_members(path)) is not None:
        size = sum(members.values())
    elif _magic(path).startswith(tuple(_COMPRESSIONS)):
        with open_bytes(path) as file:
            while size <= limit and (chunk := file.read(_CHUNK)):
                size += len(chunk)
    if size > limit:
        raise OGMMError(
            f"{path}: it unpacks to more than the limit of {limit:,} bytes; "
            "if you trust it, unpack it first"
        )


@contextmanager
def open_bytes(path: Path, member: str | None = None) -> Iterator[IO[bytes]]:
    """Open a file, unpacked. Of a zip, open `member` or else its only file."""
    with reporting_damage(path):
        members = zip_members(path)
        if members is None:
            magic = _magic(path)
            unpack = next((f for mark, f in _COMPRESSIONS.items() if magic.startswith(mark)), None)
            with unpack(path) if unpack else path.open("rb") as file:
                yield file
            return
        if member is None and len(members) != 1:
            raise OGMMError(
                f"{path}: the zip holds {len(members)} files ({listing(members, most=4)}) that "
                "are not a TU data set; unpack it and name the one to read"
            )
        with zipfile.ZipFile(path) as archive:
            try:
                file = archive.open(member or next(iter(members)))
            except RuntimeError as error:  # a password, or a rare compression method
                raise OGMMError(f"{path}: cannot open this kind of zip; unpack it first") from error
            with file:
                yield file


def read_lines(path: Path, member: str | None = None, *, whole: bool = False) -> Iterator[str]:
    """The lines of a text file, with their endings.

    With `whole`, the caller keeps them all: the limit is then on their sum and not on each one.
    """
    with open_bytes(path, member) as file:
        sample = file.read(_CHUNK)
        wide = _wide_encoding(sample)
        if wide is None and _is_binary(sample):
            raise OGMMError(
                f"{path}: this is a binary file, not graph data; give a SMILES table, an SDF, "
                "a TU folder, GIN text or node-link JSON"
            )
        legacy = _legacy_encoding(sample)
        file.seek(0)
        # Latin-1 keeps the bytes, so that each line can be tried as UTF-8: joined files mix both.
        with io.TextIOWrapper(file, wide or "latin-1", newline="") as text:
            room = limits.MAX_LOADED if whole else limits.MAX_LINE
            while line := text.readline(room + 1):
                if len(line) > room:
                    what = "the text" if whole else "a line"
                    limit = limits.MAX_LOADED if whole else limits.MAX_LINE
                    raise OGMMError(
                        f"{path}: {what} is longer than the limit of {limit:,} characters; "
                        "check that this is the right file, or divide it"
                    )
                if whole:
                    room -= len(line)
                if not line.isascii():
                    line = line if wide else _decode(line.encode("latin-1"), legacy)
                    line = line.replace("\ufeff", "")  # joined files have several marks
                yield line


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _wide_encoding(sample: bytes) -> str | None:
    """UTF-16 or UTF-32 by the byte-order mark, or UTF-16 by the zero byte beside each letter."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if sample.startswith(mark):
            return encoding
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_binary(sample: bytes) -> bool:
    """Whether control bytes are more than the few that padded exports leave in a text."""
    return len(_CONTROL_BYTES.findall(sample)) > 2 + len(sample) / 50


def _legacy_encoding(sample: bytes) -> str:
    """The encoding of lines that are not UTF-8.

    A few accents among ASCII are too little to detect anything from, and are nearly always
    Windows-1252. Whole words outside ASCII mean another script.
    """
    lines = (line for line in sample.splitlines()[:-1] if _FOREIGN_WORD.search(line))
    foreign = [line for line in lines if "\ufffd" in line.decode(errors="replace")]
    guess = charset_normalizer.from_bytes(b"\n".join(foreign)).best() if foreign else None
    return guess.encoding if guess and not guess.encoding.startswith("utf") else "cp1252"


def _decode(line: bytes, legacy: str) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode(legacy, errors="replace")
