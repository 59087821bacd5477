"""Results on stdout, as plain text that survives a pipe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typer import echo

if TYPE_CHECKING:
    import pandas as pd


def print_facts(title: str, facts: Mapping[str, str]) -> None:
    """A title, then aligned names and values."""
    width = max(map(len, facts))
    echo("\n".join([title, *(f"  {name:<{width}}  {value}" for name, value in facts.items())]))


def print_scores(scores: pd.DataFrame) -> None:
    """The table of `evaluate`, in percent."""
    shown = 100 * scores.drop(columns=["role", "graphs"]).rename_axis(None)
    shown.columns = ["accuracy", "balanced", "precision", "AUROC"]
    echo(f"Scores on {scores['graphs'].iloc[0]:,} graphs, in percent:")
    echo(shown.to_string(float_format="{:.1f}".format, na_rep="-", col_space=10))
