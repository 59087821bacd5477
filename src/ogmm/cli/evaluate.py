"""`ogmm evaluate`."""

from typing import Annotated

from typer import Option, echo

from ogmm.cli.options import Data, DataOptions, DeviceName, Model, Report, check_outputs
from ogmm.cli.printing import print_scores
from ogmm.runtime.progress import stderr


def evaluate(
    model: Model,
    data: Data,
    reading: DataOptions,
    json: Annotated[bool, Option("--json", help="Print JSON, with scores as fractions.")] = False,
    report: Report = None,
    device: DeviceName = "cpu",
) -> None:
    """Score a model beside its experts, their ensemble and the majority class."""
    check_outputs([report], [model, data, reading.vocabulary])
    import ogmm

    loaded = ogmm.load(model, allow_import=reading.allow_import, device=device)
    graphs = reading.read_for(loaded, data)
    scores = ogmm.evaluate(loaded, graphs)
    if json:
        echo(scores.reset_index().to_json(orient="records", indent=2))
    else:
        print_scores(scores)
    if report:
        ogmm.report(loaded, report, graphs)
        stderr.print(f"Wrote {report}")
