"""`ogmm merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ogmm.cli.options import (
    Changes,
    DataOptions,
    DeviceName,
    JobOptions,
    Out,
    Report,
    Unlabeled,
    check_outputs,
    pairs,
    settings_of,
)


def merge(
    files: Annotated[list[Path], Argument(help="Experts, merges to extend, or one recipe.")],
    reading: DataOptions,
    jobs: JobOptions,
    out: Out = Path("merged.safetensors"),
    method: Annotated[
        str | None, Option(help="auto (the default), ogmm, ensemble or another baseline.")
    ] = None,
    unlabeled: Unlabeled = None,
    labeled: Annotated[Path | None, Option(help="Labelled graphs of the new domain.")] = None,
    class_prior: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="The new domain's class mix, once for each class."),
    ] = None,
    changes: Changes = None,
    report: Report = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same result.")] = None,
    device: DeviceName = "cpu",
) -> None:
    """Merge experts into one model. No data is needed. Options override a recipe."""
    import ogmm
    from ogmm.merging.panel import Panel
    from ogmm.workflows.recipe import experts_of, open_recipe

    recipe, folder = open_recipe(files, reading.allow_import)
    given = {
        "method": method,
        "seed": seed,
        "class_prior": dict(pairs(class_prior, "--class-prior")) or None,
    }
    recipe = recipe.overridden({key: value for key, value in given.items() if value is not None})
    paths = {"unlabeled": unlabeled, "labeled": labeled}
    sources = recipe.sources(folder) | {name: reading.source(p) for name, p in paths.items() if p}
    inputs = [
        *files,
        *(folder / spec.weights for spec in recipe.experts),
        *(s.path for s in sources.values()),
    ]
    check_outputs([out, report], inputs)
    experts = [
        e for spec in recipe.experts for e in experts_of(spec.load(folder, reading.allow_import))
    ]
    terms = Panel.of(experts)
    data = {
        name: reading.read_for(terms, source, labels=name == "labeled")
        for name, source in sources.items()
    }
    with jobs.open() as executor:
        merged = ogmm.merge(
            experts,
            recipe.method,
            data.get("unlabeled"),
            data.get("labeled"),
            recipe.class_prior,
            recipe.seed,
            settings={**recipe.settings, **settings_of(changes)},
            device=device,
            executor=executor,
        )
    merged.save(out)
    steps = merged.provenance.steps if isinstance(merged, ogmm.MergedModel) else ()
    echo("\n  ".join([f"Wrote {out}: {len(experts)} experts merged by {recipe.method}", *steps]))
    if report:
        # Scores on the labels that the merge was fitted to would flatter it.
        graphs = data.get("unlabeled") or data.get("labeled")
        ogmm.report(merged, report, graphs and graphs.without_labels())
        echo(f"Wrote {report}")
