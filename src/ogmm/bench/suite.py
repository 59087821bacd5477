"""The suite: every method on every task, on graphs of seen domains and of the unseen one."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from ogmm.bench.experts import bad_company, mixed_experts, trained
from ogmm.bench.realism import realism
from ogmm.bench.results import POOLED, Measurement, Scorer
from ogmm.bench.setup import Setup
from ogmm.bench.tasks import Domains, Task, load_domains
from ogmm.evaluation.trust import trust_signals
from ogmm.experts.backbones import Architecture
from ogmm.experts.classifier import Classifier
from ogmm.experts.expert import Expert
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.model import MergedModel
from ogmm.merging.table import Table

LABELS = 32

ROWS = (
    "references",
    "auto",
    "profiles",
    "unlabelled",
    "labelled",
    "bad company",
    "student",
    "ogmm",
)
"""What a run measures by default, beside the ensemble. Any merge method can be named too."""


@dataclass(frozen=True)
class Run:
    """One task with one seed, which decides the experts, the merge and the labelled graphs."""

    setup: Setup
    task: Task
    seed: int
    rows: Sequence[str] = ROWS


@dataclass(frozen=True)
class Holdings:
    """What a simulated user may have. Only `labelled` carries labels of the unseen domain."""

    experts: list[Expert]
    sources: list[GraphSet]
    unlabelled: GraphSet
    labelled: GraphSet


def run_suite(run: Run) -> Iterator[Measurement]:
    """Every measurement of one run."""
    setup, name = run.setup, run.task.name
    domains = load_domains(run.task, setup.data)
    holdings, unseen = hand_out(domains, setup, run.seed)
    scorers = Scorer(name, "seen", run.seed, domains.seen), Scorer(name, "unseen", run.seed, unseen)
    for row in dict.fromkeys(["ensemble", *run.rows]):
        if row == "references":
            everything = GraphSet.join(domains.sources)
            pooled = trained(
                everything, Architecture(), setup.schedule, "pooled", run.seed, setup.cache
            )
            for scorer in scorers:
                yield from (*scorer.references(holdings.experts), scorer(POOLED, pooled))
            continue
        start = time.perf_counter()
        model = build(row, holdings, setup, run.seed)
        seconds = time.perf_counter() - start
        for scorer in scorers[row in ("unlabelled", "labelled", "student") :]:
            extra = _error_detection(model, scorer) if row == "auto" else {}
            yield scorer(row, model, seconds=seconds, **extra)
        if isinstance(model, MergedModel) and row in ("auto", "ogmm"):
            yield Scorer(name, "synthetic", run.seed, unseen).measurement(
                row, **realism(model, domains.sources, setup.cache)
            )


def hand_out(domains: Domains, setup: Setup, seed: int) -> tuple[Holdings, GraphSet]:
    """The user's holdings, and the unseen graphs to score, whose labels the user lacks."""
    order = np.random.default_rng(seed).permutation(len(domains.unseen))
    labelled, scored = domains.unseen[order[:LABELS]], domains.unseen[order[LABELS:]]
    experts = mixed_experts(domains.sources, setup.schedule, seed, setup.cache)
    return Holdings(experts, domains.sources, scored.without_labels(), labelled), scored


def build(row: str, has: Holdings, setup: Setup, seed: int) -> MergedModel | Expert:
    """The model of one row. A row that names a method is given nothing but the experts."""
    match row:
        case "profiles":
            owned = [
                e.with_profile(has.sources[i % len(has.sources)]) for i, e in enumerate(has.experts)
            ]
            return setup.merge(owned, "auto", seed)
        case "unlabelled":
            return setup.merge(has.experts, "auto", seed, unlabeled=has.unlabelled)
        case "labelled":
            return setup.merge(has.experts, "auto", seed, labeled=has.labelled)
        case "bad company":
            return setup.merge([*has.experts, *bad_company(has.experts[0], seed)], "auto", seed)
        case "student":
            return setup.distill(build("unlabelled", has, setup, seed), has.unlabelled, seed)
        case method:
            return setup.merge(has.experts, method, seed)


@torch.no_grad()
def _error_detection(model: Classifier, scorer: Scorer) -> dict[str, float]:
    """The AUROC with which each signal of trust, and low confidence, picks out errors."""
    assert isinstance(model, MergedModel)
    table = Table.join(model.survey(batch) for batch in model.batches(scorer.graphs))
    best = model.mixer(table)[0].max(1)
    wrong = best.indices != scorer.labels
    if wrong.all() or not wrong.any():
        return {}
    signals = {**trust_signals(model, table), "doubt": -best.values}
    return {
        f"{key}_auroc": float(roc_auc_score(wrong, value.nan_to_num(0)))
        for key, value in signals.items()
    }
