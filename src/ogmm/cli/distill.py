"""`ogmm distill`."""

from typer import echo

from ogmm.cli.options import (
    Changes,
    DataOptions,
    DeviceName,
    JobOptions,
    Model,
    Out,
    Seed,
    Unlabeled,
    check_outputs,
    settings_of,
)


def distill(
    model: Model,
    out: Out,
    reading: DataOptions,
    jobs: JobOptions,
    unlabeled: Unlabeled = None,
    changes: Changes = None,
    seed: Seed = 0,
    device: DeviceName = "cpu",
) -> None:
    """Teach a merge to one small GNN. Unlabelled graphs make it far more faithful."""
    check_outputs([out], [model, unlabeled, reading.vocabulary])
    import ogmm

    teacher = ogmm.load(model, allow_import=reading.allow_import, device=device)
    graphs = reading.read_for(teacher, unlabeled, labels=False) if unlabeled else None
    with jobs.open() as executor:
        student = ogmm.distill(
            teacher, graphs, seed, settings=settings_of(changes), executor=executor
        )
    student.save(out)
    echo(f"Wrote {out}: a student of {sum(p.numel() for p in student.parameters()):,} parameters")
