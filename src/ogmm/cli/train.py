"""`ogmm train`."""

from typing import Annotated

from typer import Option, echo

from ogmm.cli.options import Data, DataOptions, DeviceName, Out, Seed, check_outputs


def train(
    data: Data,
    out: Out,
    reading: DataOptions,
    arch: Annotated[str, Option(help="gcn, gat, gin or sage.")] = "gin",
    hidden: Annotated[int, Option(help="The width of each layer.")] = 32,
    layers: Annotated[int, Option(help="The number of graph layers.")] = 2,
    pooling: Annotated[str, Option(help="sum, mean or max.")] = "sum",
    steps: Annotated[int, Option(help="Training steps, of 64 graphs each.")] = 400,
    name: Annotated[str | None, Option(help="By default the output file's stem.")] = None,
    profile: Annotated[bool, Option(help="Add aggregate statistics of the data.")] = True,
    seed: Seed = 0,
    device: DeviceName = "cpu",
) -> None:
    """Train an expert on one domain's data."""
    check_outputs([out], [data, reading.vocabulary])
    from ogmm.experts.backbones import Architecture
    from ogmm.experts.training import Schedule, train_expert

    shape = {"kind": arch.lower(), "hidden": hidden, "layers": layers, "pooling": pooling}
    architecture = Architecture.parse(shape, "the architecture")
    schedule = Schedule.parse({"steps": steps}, "the schedule")
    graphs = reading.read(data)
    expert = train_expert(
        graphs, architecture, schedule, name=name or out.stem, seed=seed, device=device
    )
    (expert.with_profile(graphs) if profile else expert).save(out)
    extra = ", with a profile that `ogmm inspect --profile` shows" if profile else ""
    echo(f"Wrote {out}: a {arch.upper()} trained on {len(graphs):,} graphs{extra}")
