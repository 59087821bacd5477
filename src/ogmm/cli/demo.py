"""`ogmm demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from ogmm.cli.options import DataOptions, DeviceName, Report, Seed, check_outputs
from ogmm.cli.printing import print_scores
from ogmm.runtime.progress import stderr
from ogmm.storage.atomic import make_folder


def demo(
    reading: DataOptions,
    out: Annotated[Path, Option("--out", "-o", help="The folder to write to.")] = Path("ogmm-demo"),
    data: Annotated[
        Path | None, Option(help="A real data set, which --split cuts in three.")
    ] = None,
    report: Report = None,
    seed: Seed = 0,
    device: DeviceName = "cpu",
) -> None:
    """Train experts, hide their data, merge them, and compare on a new domain."""
    import ogmm
    from ogmm.graphs.splits import cut_domains
    from ogmm.workflows import demo

    make_folder(out)
    target = out / "merged.safetensors"
    check_outputs([target, report], [data])
    if data is None:
        domains = demo.generated_domains(seed, out / "unseen.jsonl")
        echo("The graphs are generated: three domains that differ in size, types and class mix.")
    else:
        split = reading.split or "density"
        domains = cut_domains(replace(reading, split=None).read(data), split)
        echo(f"The graphs are {data.name}, cut into three domains by {split}.")
    stderr.print("Training a GCN, a GAT and a GIN on each of domains A and B.")
    experts, unseen = demo.train_experts(domains, seed, device), domains["T"]
    del domains
    stderr.print("Their data is dropped. Merging by the default method, then by OGMM.")
    outcome = demo.compare_merges(experts, unseen, seed)
    outcome.merged.save(target)
    echo("No model has seen domain T.")
    print_scores(outcome.scores)
    echo(f"Wrote {target}")
    if report:
        ogmm.report(outcome.merged, report, unseen)
        echo(f"Wrote {report}")
