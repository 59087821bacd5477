"""`ogmm predict`."""

from typing import Annotated

from typer import Option, echo

from ogmm.cli.options import Data, DataOptions, DeviceName, JobOptions, Model, Out, check_outputs
from ogmm.runtime.errors import warn


def predict(
    model: Model,
    data: Data,
    out: Out,
    reading: DataOptions,
    jobs: JobOptions,
    trust: Annotated[
        bool,
        Option("--trust", help="Add the experts' disagreement and each graph's unfamiliarity."),
    ] = False,
    device: DeviceName = "cpu",
) -> None:
    """Write each graph's class, probabilities and expert weights to a CSV file."""
    check_outputs([out], [model, data, reading.vocabulary])
    import ogmm
    from ogmm.workflows.data import featurizer_for
    from ogmm.workflows.prediction import predict_file

    loaded = ogmm.load(model, allow_import=reading.allow_import, device=device)
    featurizer = featurizer_for(loaded, reading.featurizer, reading.allow_import)
    with jobs.open() as executor:
        tally = predict_file(
            loaded, reading.source(data), out, featurizer=featurizer, trust=trust, executor=executor
        )
    if tally.failed:
        warn(f"{tally.failed:,} rows have no prediction; the note column gives the reason")
    if tally.remarked:
        warn(f"{tally.remarked:,} predictions have a note, such as an unknown node type")
    echo(f"Wrote {out}: {tally.rows:,} rows")
