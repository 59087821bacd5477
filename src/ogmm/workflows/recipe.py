"""Recipes: a merge of the user's own models, described in a YAML file."""

import sys
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from ogmm.api import load
from ogmm.experts.calling import OutputKind
from ogmm.experts.expert import Expert
from ogmm.experts.loading import load_expert
from ogmm.experts.record import Origin, import_object
from ogmm.graphs.features import Features
from ogmm.graphs.readers import FEATURIZERS, Source
from ogmm.merging.model import MergedModel
from ogmm.runtime.errors import OGMMError, naming
from ogmm.runtime.records import Record
from ogmm.workflows.yamlfile import read_yaml

SUFFIXES = (".yaml", ".yml")

Name = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]


def _listed(value: object) -> object:
    return value if value is None or isinstance(value, list | tuple) else [value]


class BlockSpec(Record):
    """One of the three kinds of features, as the `Features` constructors take them."""

    one_hot: int | list[Name] | None = None
    continuous: int | None = None
    categorical: list[int] | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of one_hot, continuous and categorical; list several blocks")
        return self

    def build(self) -> Features:
        ((kind, argument),) = self.model_dump(exclude_none=True).items()
        features: Features = getattr(Features, kind)(argument)
        return features


Layout = Annotated[Annotated[list[BlockSpec], Field(min_length=1)] | None, BeforeValidator(_listed)]


class ExpertSpec(Record):
    """One expert: its file, and for plain weights their class. The rest is as in `load_expert`."""

    weights: Path
    class_path: str | None = Field(None, alias="class")
    args: dict[str, JsonValue] = Field(default_factory=dict)
    name: Name | None = None
    features: Layout = None
    edge_features: Layout = None
    featurizer: str | None = None
    classes: list[Name] | None = None
    key: str | None = None
    call: str | None = None
    output: OutputKind | None = None
    output_key: str | int | None = None
    head: Annotated[list[str] | None, BeforeValidator(_listed)] = None
    norms: list[str] | None = None

    def load(self, folder: Path, allow_import: bool) -> Expert | MergedModel:
        path = folder / self.weights.expanduser()
        if self.model_fields_set == {"weights"}:
            return load(path, allow_import=allow_import)
        with naming(path):
            if self.args and self.class_path is None:
                raise OGMMError("its args need a class")
            origin = self.class_path and Origin(
                path=self.class_path, args=self.args, call=self.call
            )
            model = origin.build(allow_import) if origin else None
            call = import_object(self.call, allow_import) if self.call else None
            features, edge_features = self._layouts(path)
        expert = load_expert(
            path,
            model,
            features,
            edge_features=edge_features,
            call=call,
            allow_import=allow_import,
            **self.model_dump(
                include={"name", "classes", "key", "output", "output_key", "head", "norms"}
            ),
        )
        expert.origin = origin or expert.origin
        return expert

    def _layouts(self, path: Path) -> tuple[Features | None, Features | None]:
        nodes, edges = (
            reduce(add, (block.build() for block in layout)) if layout else None
            for layout in (self.features, self.edge_features)
        )
        if self.featurizer in FEATURIZERS:
            encoder = FEATURIZERS[self.featurizer](nodes, edges, path)
            return encoder.features, edges
        if self.featurizer and nodes is None:
            raise OGMMError(f"give the features that {self.featurizer} makes")
        return nodes and Features(blocks=nodes.blocks, featurizer=self.featurizer), edges


class DataSpec(Record):
    """A data file, with the options of `read_graphs`."""

    path: Path
    label: Name | None = None
    threshold: float | None = None
    smiles: Name | None = None
    where: dict[Name, Name | list[Name]] | None = None
    split: str | None = None
    domain: str | None = None
    vocabulary: Path | None = None

    def source(self, folder: Path) -> Source:
        paths: dict[str, Any] = {
            "path": folder / self.path,
            "vocabulary": self.vocabulary and folder / self.vocabulary,
        }
        return Source(**self.model_dump() | paths)


def _file(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str | Path) else value)


class Recipe(Record):
    """The arguments of `merge`. Paths start from the recipe's folder."""

    experts: Annotated[list[Annotated[ExpertSpec, _file("weights")]], Field(min_length=1)]
    method: str = "auto"
    seed: int = 0
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    class_prior: list[float] | dict[Name, float] | None = None
    unlabeled: Annotated[DataSpec | None, _file("path")] = None
    labeled: Annotated[DataSpec | None, _file("path")] = None

    def overridden(self, changes: Mapping[str, object]) -> Self:
        """The recipe with some of its keys replaced."""
        return self.parse(dict(self) | dict(changes), "the options")

    def sources(self, folder: Path) -> dict[str, Source]:
        """The data that the recipe names, under `unlabeled` and `labeled`."""
        specs = {"unlabeled": self.unlabeled, "labeled": self.labeled}
        return {name: spec.source(folder) for name, spec in specs.items() if spec}


def open_recipe(files: Sequence[Path], allow_import: bool) -> tuple[Recipe, Path]:
    """The recipe that `files` is, or one that just lists them, and the folder of its paths."""
    recipes = [file for file in files if file.suffix.lower() in SUFFIXES]
    if not recipes:
        return Recipe(experts=[ExpertSpec(weights=file) for file in files]), Path()
    if len(files) > 1:
        raise OGMMError(f"{recipes[0]}: a recipe comes alone; list the other files in it")
    (path,) = recipes
    recipe = Recipe.parse(read_yaml(path), path)
    if allow_import:
        sys.path.insert(0, str(path.parent.resolve()))
    return recipe, path.parent


def experts_of(model: Expert | MergedModel) -> list[Expert]:
    """A merge's experts, or an expert alone."""
    return model.experts if isinstance(model, MergedModel) else [model]


def load_one_expert(file: Path, allow_import: bool) -> Expert:
    """The expert in a file, or in a recipe that lists just one."""
    recipe, folder = open_recipe([file], allow_import)
    model = recipe.experts[0].load(folder, allow_import)
    if len(recipe.experts) > 1 or not isinstance(model, Expert):
        raise OGMMError(f"{file} holds several experts; give one, in its own file or recipe")
    return model
