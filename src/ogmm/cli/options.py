"""Options that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ogmm.runtime.errors import OGMMError
from ogmm.runtime.jobs import open_executor
from ogmm.storage.atomic import require_writable

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from contextlib import AbstractContextManager

    from ogmm.graphs.graphset import GraphSet
    from ogmm.graphs.readers import Source
    from ogmm.workflows.data import Terms

Model = Annotated[Path, Argument(help="A file that ogmm saved, or one of the paper's checkpoints.")]
Data = Annotated[Path, Argument(help="A table of SMILES, an SDF, a TU folder, GIN text or JSON.")]
Out = Annotated[Path, Option("--out", "-o", help="The file to write.")]
Report = Annotated[Path | None, Option(help="Also write this HTML report.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, help="The same seed gives the same result.")]
DeviceName = Annotated[str, Option(help="The torch device, such as cuda:0.")]
Unlabeled = Annotated[Path | None, Option(help="Graphs of the new domain; labels are ignored.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
AllowImport = Annotated[
    bool,
    Option(
        "--allow-import", help="Import, and so run, the classes and functions that the files name."
    ),
]


@dataclass(frozen=True)
class DataOptions:
    """How a command reads each of its data files."""

    label: Annotated[str | None, Option(help="The column of labels.")] = None
    threshold: Annotated[float | None, Option(help="Labels from this number up are class 1.")] = (
        None
    )
    smiles: Annotated[str | None, Option(help="The column of SMILES, where several fit.")] = None
    id_column: Annotated[str | None, Option("--id", help="The column that names each row.")] = None
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Keep these rows. Repeat it for more values."),
    ] = None
    split: Annotated[str | None, Option(help="Cut into thirds by density or edges-per-node.")] = (
        None
    )
    domain: Annotated[str | None, Option(help="The third to keep: A, B or T.")] = None
    vocabulary: Annotated[
        Path | None, Option(help="The training file, for a model that stores no names.")
    ] = None
    featurizer: Annotated[
        str | None, Option(help="For molecules: elements, pyg, ogb or module:function.")
    ] = None
    allow_import: AllowImport = False

    def source(self, path: Path) -> Source:
        from ogmm.graphs.readers import Source

        where: dict[str, list[str]] = {}
        for column, value in pairs(self.where, "--where"):
            where.setdefault(column, []).append(value)
        return Source(
            path,
            self.label,
            self.smiles,
            self.id_column,
            self.threshold,
            where or None,
            self.split,
            self.domain,
            self.vocabulary,
        )

    def read(self, path: Path) -> GraphSet:
        """The graphs in the file's own encoding."""
        from ogmm.graphs.readers import read_source
        from ogmm.workflows.data import find_featurizer

        return read_source(
            self.source(path), featurizer=find_featurizer(self.featurizer, self.allow_import)
        )

    def read_for(self, terms: Terms, source: Path | Source, *, labels: bool = True) -> GraphSet:
        """The graphs in a model's encoding."""
        from ogmm.workflows.data import read_for

        source = self.source(source) if isinstance(source, Path) else source
        return read_for(terms, source, self.featurizer, self.allow_import, labels=labels)


@dataclass(frozen=True)
class JobOptions:
    """Where independent jobs run."""

    workers: Annotated[int, Option(min=1, help="The number of local processes.")] = 1
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run the jobs on.")
    ] = None

    def open(self) -> AbstractContextManager[Executor | None]:
        return open_executor(self.workers, self.cluster)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and hand back the dataclass."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)
    }
    flat = [p for name, p in parameters.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group, eval_str=True).parameters.values()

    @wraps(command)
    def run(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(
                **{field.name: arguments.pop(field.name) for field in fields(group)}
            )
        command(**arguments)

    keywords = [p.replace(kind=p.KEYWORD_ONLY) for p in flat]
    vars(run)["__signature__"] = inspect.Signature(keywords)
    run.__annotations__ = {p.name: p.annotation for p in keywords}
    return run


def pairs(texts: Iterable[str] | None, flag: str) -> list[tuple[str, str]]:
    """Each `KEY=VALUE` as a pair."""
    found = [text.partition("=") for text in texts or ()]
    for key, sign, _ in found:
        if not sign:
            raise OGMMError(f"{flag} takes KEY=VALUE, not {key!r}")
    return [(key, value) for key, _, value in found]


def settings_of(changes: Iterable[str] | None) -> dict[str, object]:
    """The values of `--set`, read as YAML."""
    from ogmm.workflows.yamlfile import parse_yaml

    return {key: parse_yaml(value, f"--set {key}") for key, value in pairs(changes, "--set")}


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Fail before long work if an output cannot be written, or would replace a file in use."""
    used = [path.resolve() for path in inputs if path]
    for output in filter(None, outputs):
        if output.resolve() in used:
            raise OGMMError(f"cannot write {output}: this command also uses it; name another file")
        require_writable(output)
        used.append(output.resolve())
