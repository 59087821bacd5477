"""Markdown tables of measurements. Scores are in percent, as mean ± deviation over seeds."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from ogmm.bench.paper import EXPERT_NAMES
from ogmm.bench.reported import reported_accuracy
from ogmm.bench.results import BEST_EXPERT, MAJORITY, MEAN_EXPERT, POOLED
from ogmm.merging.methods import METHODS

Tables = Iterator[tuple[str, str]]

REFERENCES = (MEAN_EXPERT, BEST_EXPERT, MAJORITY, POOLED)
LARGE_TASK = 300

_PAPER_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "precision": "precision",
    "auroc": "AUROC",
}
_SUITE_METRICS = {key: title for key, title in _PAPER_METRICS.items() if key != "precision"}
_GAINS = (
    ("only the models", "auto", "ensemble", ("seen", "unseen")),
    ("profiles", "profiles", "ensemble", ("seen", "unseen")),
    ("unlabelled graphs", "unlabelled", "ensemble", ("unseen",)),
    ("32 labelled graphs", "labelled", "ensemble", ("unseen",)),
    (
        "a random and a constant expert added (over `auto` without them)",
        "bad company",
        "auto",
        ("seen", "unseen"),
    ),
    ("a student, with unlabelled graphs (over its teacher)", "student", "unlabelled", ("unseen",)),
    ("only the models, by `ogmm`", "ogmm", "ensemble", ("seen", "unseen")),
)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table whose columns line up in a terminal too."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)


def spread(frame: pd.DataFrame, column: str, sign: str = "") -> str:
    """The mean over tasks, and how that mean varies with the seed."""
    means = 100 * frame.groupby("seed")[column].mean().dropna()
    if means.empty:
        return ""
    deviation = f" ± {means.std():.1f}" if len(means) > 1 and means.std() >= 0.05 else ""
    return f"{round(means.mean(), 1) + 0.0:{sign}.1f}{deviation}"


def paper_tables(name: str, frame: pd.DataFrame) -> Tables:
    """One part of the paper's experiment: a summary, each data set in full, and the experts."""
    single = frame["row"].isin(EXPERT_NAMES)
    merges = frame[~single]
    datasets = list(merges["task"].unique())

    def accuracy(row: str, part: pd.DataFrame, dataset: str) -> str:
        figure = reported_accuracy(row, dataset)
        return spread(part[part["task"] == dataset], "accuracy") + (
            f" [{figure:.1f}]" if figure else ""
        )

    yield (
        name,
        markdown(
            [
                "accuracy [as reported]",
                *datasets,
                *(f"mean {title}" for title in _PAPER_METRICS.values()),
            ],
            (
                [
                    row,
                    *(accuracy(str(row), part, d) for d in datasets),
                    *(spread(part, m) for m in _PAPER_METRICS),
                ]
                for row, part in merges.groupby("row", sort=False)
            ),
        ),
    )
    if single.any():
        groups = merges.sort_values(
            "task", key=lambda tasks: tasks.map(datasets.index), kind="stable"
        )
        yield f"{name}-in-full", _scores(groups, ["task", "row"], _PAPER_METRICS)
        yield (
            f"{name}-experts",
            markdown(
                ["accuracy / balanced / AUROC", "expert", "on A", "on B", "on T"],
                (
                    [
                        *key,
                        *(
                            " / ".join(spread(own, m) for m in _SUITE_METRICS)
                            for _, own in part.groupby("domain")
                        ),
                    ]
                    for key, part in frame[single].groupby(["task", "row"], sort=False)
                ),
            ),
        )
    masked = merges[merges["masked_share"] > 0]
    if masked["row"].str.contains("MaskNN").any():
        shares = masked[masked["row"].str.contains("MaskNN|^ogmm$")].groupby("row", sort=False)
        yield (
            f"{name}-masked",
            markdown(
                ["% of parameters masked", *datasets, "mean"],
                (
                    [
                        row,
                        *(spread(p[p["task"] == d], "masked_share") for d in datasets),
                        spread(p, "masked_share"),
                    ]
                    for row, p in shares
                ),
            ),
        )


def suite_tables(name: str, frame: pd.DataFrame) -> Tables:
    """The tasks of one role: all scores, gains, each task, realism and the signals of trust."""
    scores = frame[frame["domain"] != "synthetic"]
    yield (
        name,
        _scores(scores.sort_values("domain", kind="stable"), ["domain", "row"], _SUITE_METRICS),
    )
    yield (
        f"{name}-gains",
        markdown(
            [
                "the user has",
                "domain",
                *_SUITE_METRICS.values(),
                f"worst task of {LARGE_TASK}+ graphs, balanced",
            ],
            (
                [
                    title,
                    domain,
                    *(spread(part, metric, "+") for metric in _SUITE_METRICS),
                    _worst(part),
                ]
                for title, row, baseline, domains in _GAINS
                for domain in domains
                if not (
                    part := gains(scores, row, baseline).query(
                        "domain == @domain", local_dict={"domain": domain}
                    )
                ).empty
            ),
        ),
    )
    rows = [
        row
        for row in ("ensemble", "auto", "profiles", "unlabelled", "ogmm")
        if row in set(scores["row"])
    ]
    yield (
        f"{name}-tasks",
        markdown(
            ["balanced accuracy", "domain", "graphs", *rows],
            (
                [
                    *key,
                    part["graphs"].iloc[0],
                    *(spread(part[part["row"] == row], "balanced_accuracy") for row in rows),
                ]
                for key, part in scores.groupby(["task", "domain"], sort=False)
            ),
        ),
    )
    yield f"{name}-minutes", _minutes(scores)
    yield from _means(
        f"{name}-realism", frame, "row", ["degrees", "features", "embeddings", "class_mix"]
    )
    yield from _means(
        f"{name}-trust",
        scores,
        "domain",
        ["disagreement_auroc", "unfamiliarity_auroc", "doubt_auroc"],
    )


def _minutes(scores: pd.DataFrame) -> str:
    """The time of the methods that run stage 1; the other rows find its graphs in the cache."""
    merges = scores[(scores["domain"] == "unseen") & scores["row"].isin(METHODS)]
    minutes = merges.groupby("row")["seconds"].sum() / merges["seed"].nunique() / 60
    return markdown(
        ["method", "minutes"], ([row, f"{value:.1f}"] for row, value in minutes.items())
    )


def speed_tables(name: str, frame: pd.DataFrame) -> Tables:
    """Each ratio beside its target."""
    yield (
        name,
        markdown(
            ["work", "baseline", "ours", "theirs", "ratio", "target"],
            (
                [
                    m["row"],
                    m["baseline"],
                    *(f"{m[k]:.3g} {m['unit']}" for k in ("ours", "theirs")),
                    f"**{m['ours'] / m['theirs']:.2f}**",
                    m["target"],
                ]
                for m in frame.to_dict("records")
            ),
        ),
    )


def gains(scores: pd.DataFrame, row: str, baseline: str) -> pd.DataFrame:
    """One row's scores less another's, paired by task, domain and seed."""
    indexed = scores.set_index(["task", "domain", "seed", "graphs"])
    ours, theirs = (
        indexed.loc[indexed["row"] == name, list(_SUITE_METRICS)] for name in (row, baseline)
    )
    return (ours - theirs).dropna(how="all").reset_index()


def _worst(gain: pd.DataFrame) -> str:
    tasks = gain[gain["graphs"] >= LARGE_TASK].groupby("task")["balanced_accuracy"].mean()
    return "" if tasks.empty else f"{round(100 * tasks.min(), 1) + 0.0:+.1f}"


def _scores(frame: pd.DataFrame, keys: list[str], metrics: dict[str, str]) -> str:
    groups = frame.groupby(keys, sort=False)
    return markdown(
        [*keys, *metrics.values()],
        ([*key, *(spread(part, m) for m in metrics)] for key, part in groups),
    )


def _means(name: str, frame: pd.DataFrame, key: str, columns: list[str]) -> Tables:
    if set(columns) <= set(frame.columns):
        means = frame.groupby(key)[columns].mean().dropna()
        header = [key, *(column.removesuffix("_auroc").replace("_", " ") for column in columns)]
        yield (
            name,
            markdown(
                header, ([index, *(f"{v:.2f}" for v in row)] for index, row in means.iterrows())
            ),
        )
