"""`ogmm profile`."""

from typer import echo

from ogmm.cli.options import Data, DataOptions, Model, Out, check_outputs
from ogmm.cli.printing import print_facts


def profile(expert: Model, data: Data, out: Out, reading: DataOptions) -> None:
    """Add aggregate statistics of an expert's training data to it, and print all of them."""
    check_outputs([out], [data, reading.vocabulary])
    from ogmm.workflows.inspection import profile_facts
    from ogmm.workflows.recipe import load_one_expert

    model = load_one_expert(expert, reading.allow_import)
    profiled = model.with_profile(reading.read_for(model, data))
    profiled.save(out)
    assert profiled.profile is not None
    print_facts(
        "This is all that the profile holds:", profile_facts(profiled.profile, model.classes)
    )
    echo(f"Wrote {out}")
