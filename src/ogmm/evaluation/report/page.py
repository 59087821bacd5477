"""The sections in their order, written as one file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from ogmm.evaluation.report.blocks import Section, counted
from ogmm.evaluation.report.changes import changes
from ogmm.evaluation.report.observations import Observed, observe, observe_synthetic, stage_one
from ogmm.evaluation.report.recipe import recipe
from ogmm.evaluation.report.routing import agreement, routing
from ogmm.evaluation.report.scores import answers, calibration, scores
from ogmm.evaluation.report.stages import drawings, loss_curves
from ogmm.evaluation.report.verdict import judge
from ogmm.experts.classifier import Classifier
from ogmm.experts.expert import Expert
from ogmm.graphs.batching import Graphs
from ogmm.merging.model import MergedModel
from ogmm.runtime.errors import OGMMError
from ogmm.storage.atomic import PathLike, require_writable, write_text
from ogmm.storage.cache import Cache


def report(
    model: MergedModel | Expert,
    path: PathLike,
    graphs: Graphs | None = None,
    *,
    cache: PathLike | bool = True,
) -> None:
    """Write one HTML file that says whether a merge helped, and shows what it did.

    The file needs no script and no network. Of `graphs` it holds only counts and averages.

    Args:
        model: A merge, or a single model such as a soup or a student.
        path: The file, which is replaced atomically.
        graphs: Graphs of the new domain. The verdict, scores and calibration use those that have a
            label. Without any, routing and agreement are shown on the merge's synthetic graphs.
        cache: Where the merge left its synthetic graphs: a folder, `True` for the user's own, or
            `False` for none. Those that are not there are made again.
    """
    if not isinstance(model, Classifier):
        raise OGMMError(f"cannot report on a {type(model).__name__}; wrap it in ogmm.Expert")
    require_writable(path)
    seen = None if graphs is None else observe(model, model.conform(graphs))
    templates = Environment(
        loader=PackageLoader("ogmm.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = templates.get_template("page.html").render(
        title=model.name,
        summary=_summary(model, seen),
        verdict=judge(model, seen),
        sections=_sections(model, seen, Cache.of(cache)),
    )
    write_text(path, html)


def _summary(model: Classifier, seen: Observed | None) -> list[str]:
    experts = [counted(len(model.experts), "expert")] if isinstance(model, MergedModel) else []
    graphs = [counted(len(seen), "graph")] if seen else []
    return [*experts, f"{len(model.classes)} classes", *graphs]


def _sections(model: MergedModel | Expert, seen: Observed | None, cache: Cache) -> list[Section]:
    labelled = seen.labelled() if seen else None
    overview = scores(labelled) if labelled else answers(seen) if seen else None
    errors = calibration(labelled) if labelled else None
    if not isinstance(model, MergedModel):
        return list(filter(None, [overview, errors, recipe(model)]))
    made = stage_one(model, cache)
    shown = seen or (observe_synthetic(model, made) if made else None)
    sections = [
        overview,
        routing(model, shown) if shown else None,
        agreement(shown) if shown else None,
        errors,
        changes(model, shown),
        drawings(model, made) if made else None,
        loss_curves(model, made),
        recipe(model),
    ]
    return list(filter(None, sections))
