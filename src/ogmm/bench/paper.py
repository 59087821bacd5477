"""The experiment of the OGMM paper: six experts from domains A and B, scored on domain T."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ogmm.bench.datasets import load_dataset
from ogmm.bench.experts import trained
from ogmm.bench.results import POOLED, Measurement, Scorer
from ogmm.bench.setup import Setup
from ogmm.experts.backbones import Architecture
from ogmm.experts.expert import Expert
from ogmm.experts.loading import load_expert
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.splits import cut_domains
from ogmm.merging.model import MergedModel
from ogmm.runtime.errors import OGMMError

DATASETS = ("MUTAG", "PTC", "NCI1", "REDDIT-BINARY")
KINDS = ("GCN", "GAT", "GIN")
EXPERT_NAMES = tuple(f"{kind}-{domain}" for kind in KINDS for domain in "AB")


@dataclass(frozen=True)
class Variant:
    """One row of a table: a method with settings, on all experts or on those of one `kind`."""

    row: str
    method: str = "ogmm"
    settings: Mapping[str, object] = field(default_factory=dict)
    kind: str = ""
    source_data: bool = False


@dataclass(frozen=True)
class Part:
    """One table of the experiment. With `each_expert`, the experts are scored on all domains."""

    variants: Sequence[Variant]
    seeds: int = 3
    datasets: Sequence[str] = DATASETS
    split: str = "density"
    each_expert: bool = False


def sweep(key: str, values: Sequence[object]) -> list[Variant]:
    """`ogmm` with each value of one setting."""
    return [Variant(f"{key} = {value}", settings={key: value}) for value in values]


_ENSEMBLE, _OGMM = Variant("ensemble", "ensemble"), Variant("ogmm")
_MAIN = (
    Variant("max-confidence", "max-confidence"),
    *(
        Variant(f"{s} of {kind}s", s, kind=kind)
        for s in ("uniform-soup", "greedy-soup")
        for kind in KINDS
    ),
    Variant("inverse-x", "inverse-x"),
    Variant("multi-gfkd", "multi-gfkd"),
    _OGMM,
)
PARTS = {
    "main": Part(_MAIN, seeds=5, each_expert=True),
    "auto": Part([Variant("auto", "auto")], seeds=5),
    "ablations": Part(
        [
            _OGMM,
            Variant("without the gate", settings={"gate": False}),
            Variant("without masks", settings={"masks": "none"}),
            Variant("without the generation loss", settings={"synthesis.steps": 0}),
            Variant("encoder masks (MaskNN)", settings={"masks": "encoder"}),
            Variant("real source graphs (needs data)", source_data=True),
        ]
    ),
    "k": Part(sweep("k", range(1, 7))),
    "sweeps": Part(
        [
            *sweep("synthesis.temperature", [0.02, 0.1, 1.0]),
            *sweep("synthesis.graphs", [16, 64, 200]),
            *sweep("gamma_p", [0.1, 0.5, 0.9]),
            *sweep("gamma_v", [0.05, 0.2, 0.8]),
        ],
        datasets=["NCI1"],
    ),
    "edges-per-node": Part(
        [*_MAIN, Variant("auto", "auto")], split="edges-per-node", each_expert=True
    ),
}


@dataclass(frozen=True)
class Run:
    """One part on one data set with one seed. `authors` is the folder of the released experts."""

    setup: Setup
    part: Part
    dataset: str
    seed: int
    authors: Path | None


def run_paper(run: Run) -> Iterator[Measurement]:
    """Every measurement of one run."""
    setup, graphs = run.setup, load_dataset(run.dataset, run.setup.data)
    domains = cut_domains(graphs, run.part.split)
    experts = _experts(run, domains)
    sources = GraphSet.join([domains["A"], domains["B"]])
    on_target = Scorer(run.dataset, "T", run.seed, domains["T"])
    for variant in (_ENSEMBLE, *run.part.variants):
        chosen = [expert for expert in experts if expert.name.startswith(variant.kind)]
        labeled = sources if variant.source_data else None
        merged = setup.merge(chosen, variant.method, run.seed, variant.settings, labeled=labeled)
        yield on_target(variant.row, merged, masked_share=_masked_share(merged))
    yield from on_target.references(experts)
    pooled = trained(sources, Architecture(), setup.schedule, "pooled", run.seed, setup.cache)
    yield on_target(POOLED, pooled)
    if run.part.each_expert and run.seed == 0:
        for name, domain in domains.items():
            yield from (Scorer(run.dataset, name, 0, domain)(e.name, e) for e in experts)


def _experts(run: Run, domains: Mapping[str, GraphSet]) -> list[Expert]:
    names = [(*name.split("-"), name) for name in EXPERT_NAMES]
    if (
        run.authors is not None and run.part.split == "density"
    ):  # the split that they were trained on
        if run.setup.data is None or not any(run.setup.data.rglob(f"{run.dataset}.txt*")):
            raise OGMMError(
                f"the authors' experts number types as {run.dataset}.txt in the GIN text format "
                "does; name the folder that holds it with --data"
            )
        return [load_expert(run.authors / run.dataset / f"{name}.pth") for _, _, name in names]
    setup = run.setup
    return [
        trained(
            domains[domain],
            Architecture.parse({"kind": kind.lower()}, name),
            setup.schedule,
            name,
            run.seed,
            setup.cache,
        )
        for kind, domain, name in names
    ]


def _masked_share(model: MergedModel | Expert) -> float:
    """The mean share of an expert's parameters that masks touch."""
    if not isinstance(model, MergedModel):
        return 0.0
    shares = [
        sum(mask.numel() for mask in masks.values()) / sum(p.numel() for p in expert.parameters())
        for expert, masks in zip(model.experts, model.masks, strict=True)
    ]
    return sum(shares) / len(shares)
