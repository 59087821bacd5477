"""The accuracies that the OGMM paper reports on domain T, in percent. None was measured here."""

_COLUMNS = ("REDDIT-BINARY", "PTC", "MUTAG", "NCI1")
_ROWS = {
    "mean expert": (52.47, 50.20, 31.48, 56.58),
    "ensemble": (33.65, 50.17, 29.84, 58.05),
    "uniform-soup": (43.26, 50.20, 37.40, 48.73),
    "greedy-soup": (47.35, 50.17, 31.46, 38.64),
    "inverse-x": (56.21, 50.43, 38.75, 62.39),
    "multi-gfkd": (54.35, 50.77, 44.36, 47.57),
    "ogmm": (76.98, 51.21, 45.62, 66.84),
    "without the gate": (50.39, None, 39.53, 60.62),
    "without masks": (31.98, None, 28.28, 51.11),
    "without the generation loss": (41.15, None, 45.31, 52.69),
    "real source graphs (needs data)": (80.98, None, 57.81, 68.04),
}


def reported_accuracy(row: str, dataset: str) -> float | None:
    """The paper's figure for a row of ours. A soup has one, whatever the architecture."""
    figures = _ROWS.get(row.partition(" of ")[0])
    return None if figures is None else figures[_COLUMNS.index(dataset)]
