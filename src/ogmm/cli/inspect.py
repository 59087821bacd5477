"""`ogmm inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from ogmm.cli.options import AllowImport
from ogmm.cli.printing import print_facts


def inspect(
    files: Annotated[list[Path], Argument(help="Experts, merges, or one recipe.")],
    profile: Annotated[
        bool, Option("--profile", help="Print every number of the profiles.")
    ] = False,
    allow_import: AllowImport = False,
) -> None:
    """Show what each model is, and whether the set can be merged."""
    from ogmm.merging.model import MergedModel
    from ogmm.merging.panel import Panel
    from ogmm.merging.screening import warn_of_opposites
    from ogmm.workflows.inspection import expert_facts, merge_facts, profile_facts
    from ogmm.workflows.recipe import experts_of, open_recipe

    recipe, folder = open_recipe(files, allow_import)
    experts = []
    for spec in recipe.experts:
        model = spec.load(folder, allow_import)
        if isinstance(model, MergedModel):
            print_facts(
                f"{spec.weights}: a merge of {len(model.experts)} experts", merge_facts(model)
            )
        for expert in experts_of(model):
            print_facts(f"{spec.weights}: expert {expert.name}", expert_facts(expert))
            if profile and expert.profile:
                print_facts(
                    f"The profile of {expert.name}", profile_facts(expert.profile, expert.classes)
                )
            experts.append(expert)
    if len(experts) > 1:
        panel = Panel.of(experts)
        warn_of_opposites(panel)
        echo(f"These {len(experts)} experts can be merged, on the features {panel.features}.")
