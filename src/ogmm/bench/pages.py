"""From JSON results to the tables and plots in the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ogmm.bench.results import Results
from ogmm.bench.tables import REFERENCES, gains, markdown, paper_tables, speed_tables, suite_tables
from ogmm.runtime.errors import OGMMError, choose, require_file
from ogmm.storage.atomic import atomic_write, write_text

_MARKED = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BUILDERS = {"paper": paper_tables, "suite": suite_tables, "speed": speed_tables}


def result_files(folder: Path) -> list[Path]:
    """The results in a folder."""
    paths = sorted(path for name in _BUILDERS for path in folder.glob(f"{name}*.json"))
    if not paths:
        raise OGMMError(f"{folder} holds no results; run ogmm bench with --out {folder}")
    return paths


def tables_of(paths: Sequence[Path]) -> dict[str, str]:
    """Every table that these results give, by name."""
    results = {path.stem: Results.read(path) for path in paths}
    frames = _with_auto_in_main({name: found.frame for name, found in results.items()})
    tables = {
        title: table
        for name, frame in frames.items()
        for title, table in _BUILDERS[name.partition("-")[0]](name, frame)
    }
    runs = (
        [f"`{found.command}`", f"{found.seconds / 60:.0f}", found.machine]
        for found in results.values()
    )
    return tables | {"runs": markdown(["command", "minutes", "machine"], runs)}


def filled(page: str, tables: dict[str, str]) -> str:
    """`page` with a fresh table between each `<!-- table: NAME -->` and `<!-- end -->`."""
    return _MARKED.sub(
        lambda mark: f"{mark[1]}\n{choose(tables, mark[2], 'table')}\n\n{mark[3]}", page
    )


def update_pages(folder: Path, pages: Sequence[Path]) -> None:
    """Rewrite the pages' marked tables, and draw a plot beside each of the suite's results."""
    paths = result_files(folder)
    tables = tables_of(paths)
    for page in pages:
        require_file(page)
        write_text(page, filled(page.read_text(encoding="utf-8"), tables))
    for path in paths:
        if path.name.startswith("suite"):
            with atomic_write(path.with_suffix(".png")) as scratch:
                _plot_gains(Results.read(path).frame).savefig(scratch, format="png", dpi=110)


def _with_auto_in_main(frames: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """`auto` is a part of its own, so that it can be run again alone; it is shown with the rest."""
    if not {"paper-main", "paper-auto"} <= frames.keys():
        return frames
    others = {name: frame for name, frame in frames.items() if name != "paper-auto"}
    both = pd.concat([frames["paper-main"], frames["paper-auto"].query("row == 'auto'")])
    ordered = both.sort_values("row", key=lambda rows: rows.isin(REFERENCES), kind="stable")
    return others | {"paper-main": ordered}


def _plot_gains(frame: pd.DataFrame) -> Figure:
    tasks = list(frame["task"].unique())
    figure = Figure(figsize=(9, 1.6 + 0.32 * len(tasks)), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, domain in zip(panels, ("seen", "unseen"), strict=True):
        for offset, (row, marker) in enumerate({"auto": "o", "profiles": "s", "ogmm": "x"}.items()):
            gain = gains(frame[frame["domain"] == domain], row, "ensemble")
            heights = gain["task"].map(tasks.index) + 0.22 * (offset - 1)
            axes.plot(100 * gain["balanced_accuracy"], heights, marker, markersize=4, label=row)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(
            title=f"{domain} domains",
            yticks=range(len(tasks)),
            yticklabels=tasks,
            ylim=(len(tasks) - 0.5, -0.5),
        )
    figure.supxlabel(
        "balanced accuracy over the ensemble's, in points; one mark for each seed", fontsize=10
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
