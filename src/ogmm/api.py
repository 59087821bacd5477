"""The facade: merge, load, synthesize and distill."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor, nn

from ogmm.experts.calling import Call
from ogmm.experts.expert import Expert
from ogmm.experts.loading import load_expert, restore_expert
from ogmm.experts.record import ExpertRecord
from ogmm.graphs.batching import Graphs, batches, unbatch
from ogmm.graphs.classes import Classes
from ogmm.graphs.conform import conform, labelled_part
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.context import Context, Labelled
from ogmm.merging.distillation import DistillSettings, distill_merge
from ogmm.merging.loading import restore_merge
from ogmm.merging.methods import METHODS
from ogmm.merging.model import MergedModel, MergeRecord, Provenance
from ogmm.merging.panel import Panel
from ogmm.merging.screening import warn_of_opposites
from ogmm.runtime.errors import OGMMError, choose, listing, naming, warn
from ogmm.runtime.seeding import Device, as_seed, repeatable, require_device
from ogmm.storage import container
from ogmm.storage.atomic import PathLike
from ogmm.storage.cache import Cache
from ogmm.synthesis.inversion import InversionSettings
from ogmm.synthesis.run import Settings, synthesize_each
from ogmm.synthesis.search import SearchSettings

ClassPrior = Sequence[float] | Mapping[str, float] | Tensor

_SYNTHESIS: dict[str, Settings] = {
    "auto": SearchSettings(label_weight=0.2),
    "ogmm": InversionSettings(),
}


def merge(
    experts: Iterable[Expert],
    method: str = "auto",
    unlabeled: Graphs | None = None,
    labeled: Graphs | None = None,
    class_prior: ClassPrior | None = None,
    seed: int = 0,
    *,
    settings: Mapping[str, object] | None = None,
    device: Device | None = None,
    cache: PathLike | bool = True,
    executor: Executor | None = None,
) -> MergedModel | Expert:
    """Merge trained graph classifiers into one. Nothing but the experts is required.

    Args:
        experts: The models, which are not changed.
        method: `auto`, the best that is known for what is given; `ogmm`, the paper's method; or
            a baseline: `ensemble`, `max-confidence`, `uniform-soup`, `greedy-soup`, `inverse-x`,
            `multi-gfkd`.
        unlabeled: Graphs of the new domain. Any labels on them are ignored.
        labeled: Labelled graphs of the new domain, from a handful to a whole data set.
        class_prior: The new domain's class mix, by name or in the order of the classes. Without it
            or `labeled`, `auto` treats errors on all classes as equally costly.
        seed: The same seed gives the same model.
        settings: Changes to the method's settings, such as `{"k": 3, "synthesis.steps": 100}`.
        device: Where to work and leave the result; by default where the first expert is.
        cache: A folder for synthetic graphs, `True` for the user's own, or `False` for none.
        executor: Runs each expert's synthesis as a job. The result does not depend on it.

    Returns:
        A `MergedModel`, or from the soups and `multi-gfkd` an `Expert`.
    """
    chosen = choose(METHODS, method, "method")
    options = chosen.defaults.updated(settings or {}, f"the settings of {method}")
    given = {"unlabeled": unlabeled, "labeled": labeled, "class_prior": class_prior}
    for name, value in given.items():
        if value is not None and name not in chosen.uses:
            warn(f"the method {method!r} does not use {name}; 'auto' does")
    provenance = Provenance(
        method=method,
        seed=as_seed(seed),
        settings=options.model_dump(mode="json"),
        versions={name: version(name) for name in ("ogmm", "torch", "torch-geometric")},
    )
    with repeatable(provenance.seed):
        panel = Panel.of(list(experts) if isinstance(experts, Iterable) else [experts])
        panel.to(require_device(device or panel.experts[0].device))
        context = Context(
            panel,
            provenance,
            Cache.of(cache),
            executor,
            unlabeled=None if unlabeled is None else _graphs(panel, unlabeled, "unlabeled"),
            labeled=None if labeled is None else _labelled(panel, labeled),
            class_prior=None if class_prior is None else _prior(class_prior, panel.classes),
        )
        if method != "auto":  # which checks on better graphs
            warn_of_opposites(panel)
        return chosen.fit(context, options)


def load(
    path: PathLike,
    models: Mapping[str, nn.Module] | None = None,
    *,
    calls: Mapping[str, Call] | None = None,
    allow_import: bool = False,
    device: Device = "cpu",
) -> MergedModel | Expert:
    """Open a file that `save` wrote, or one of the paper's checkpoints.

    Args:
        path: The file. It is never unpickled.
        models: For each expert of the user's own class, by name: an instance of that class, whose
            weights do not matter. Built-in backbones need none.
        calls: For each expert that was made with `call=`, by name: that function.
        allow_import: Import the classes that the file names, in place of `models`. That runs their
            code.
        device: Where to put the model.
    """
    path, models, calls, device = Path(path), models or {}, calls or {}, require_device(device)
    if not isinstance(models, Mapping):
        raise OGMMError("models= takes a dict from each expert's name to an instance of its class")
    if not container.is_safetensors(path):
        return load_expert(path).to(device)
    contents = container.read(path)
    with naming(path), repeatable(0):
        if contents.kind == "merge":
            merged = MergeRecord.parse(contents.record, "its metadata is damaged")
            return restore_merge(merged, contents.tensors, models, calls, allow_import).to(device)
        if contents.kind == "expert":
            record = ExpertRecord.parse(contents.record, "its metadata is damaged")
            own = models.get(record.name), calls.get(record.name)
            return restore_expert(record, contents.tensors, *own, allow_import).to(device)
        raise OGMMError(
            f"it holds {contents.kind}, not a model that ogmm saved; give plain weights a class "
            "with ogmm.load_expert or a recipe"
        )


def synthesize(
    expert: Expert,
    seed: int = 0,
    *,
    method: str = "auto",
    settings: Mapping[str, object] | None = None,
    device: Device | None = None,
    cache: PathLike | bool = True,
) -> GraphSet:
    """Stage 1 alone: labelled graphs, made from the expert without any data.

    `auto` gives sparse, connected graphs that are valid for the expert's features, each labelled
    with the expert's prediction. `ogmm` gives the paper's: real-valued features, and the labels
    that they were optimised for. The other arguments are those of `merge`.
    """
    options = choose(_SYNTHESIS, method, "method").updated(
        settings or {}, f"the settings of {method}"
    )
    if not isinstance(expert, Expert):
        raise OGMMError(f"synthesize takes one Expert, not a {type(expert).__name__}")
    with repeatable(0):
        expert = expert.clone().to(require_device(device or expert.device))
        (made,) = synthesize_each([expert], options, as_seed(seed), Cache.of(cache), None)
    return GraphSet(unbatch(made.batch), expert.features, expert.classes, expert.edge_features)


def distill(
    merged: MergedModel | Expert,
    unlabeled: Graphs | None = None,
    seed: int = 0,
    *,
    settings: Mapping[str, object] | None = None,
    device: Device | None = None,
    cache: PathLike | bool = True,
    executor: Executor | None = None,
) -> Expert:
    """The merge as one small GNN, taught on synthetic graphs and on `unlabeled` ones if given.

    The student is faithful only on graphs like those, so give it some from where it will be used.
    The other arguments are those of `merge`.
    """
    if not isinstance(merged, MergedModel):
        raise OGMMError(f"cannot distill a single {type(merged).__name__}; give it a merge")
    options = DistillSettings().updated(settings or {}, "the settings of distill")
    provenance = Provenance(method="distill", seed=as_seed(seed))
    with repeatable(provenance.seed):
        teacher = copy.deepcopy(merged).to(require_device(device or merged.device))
        graphs = None if unlabeled is None else _graphs(teacher.panel, unlabeled, "unlabeled")
        context = Context(teacher.panel, provenance, Cache.of(cache), executor, graphs)
        return distill_merge(teacher, context, options)


def _graphs(panel: Panel, graphs: Graphs, argument: str) -> GraphSet:
    with naming(argument):
        found = conform(graphs, panel.features, panel.classes, panel.edge_features)
        if not sum(
            batch.num_graphs for batch in batches(found, panel.features, panel.edge_features)
        ):
            raise OGMMError("there are no graphs; leave the argument out")
    return found


def _labelled(panel: Panel, graphs: Graphs) -> Labelled:
    return Labelled(*labelled_part(_graphs(panel, graphs, "labeled"), panel.classes))


def _prior(shares: ClassPrior, classes: Classes) -> Tensor:
    if isinstance(shares, Mapping):
        by_name = {str(name): share for name, share in shares.items()}
        shares = [by_name[name] for name in classes] if by_name.keys() == set(classes) else []
    try:
        prior = torch.as_tensor(shares, dtype=torch.float)
    except (TypeError, ValueError):
        prior = torch.zeros(0)
    if prior.shape != (len(classes),) or not (prior.isfinite() & (prior > 0)).all():
        raise OGMMError(
            f"class_prior needs a positive share for each of the classes {listing(classes)}"
        )
    return prior / prior.sum()
