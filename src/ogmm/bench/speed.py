"""Speed, as ratios to a baseline that is measured in the same run, on one thread."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch_geometric.data import Batch, Data

from ogmm.bench.datasets import load_dataset
from ogmm.bench.experts import MIXED, mixed_experts, trained
from ogmm.bench.results import Measurement, ratio
from ogmm.bench.setup import Setup
from ogmm.bench.throughput import throughput_ratios
from ogmm.experts.expert import Expert
from ogmm.experts.training import Schedule
from ogmm.graphs.graphset import GraphSet
from ogmm.graphs.splits import cut_domains
from ogmm.runtime.seeding import repeatable
from ogmm.storage.cache import Cache
from ogmm.synthesis.edge_gradients import DenseLayers
from ogmm.synthesis.generator import Generator
from ogmm.synthesis.inversion import Inversion, InversionSettings
from ogmm.synthesis.search import SearchSettings

Work = Callable[[], object]

REPEATS = 5
NO_CACHE = Cache(None)


def run_speed(setup: Setup) -> Iterator[Measurement]:
    """Every ratio."""
    graphs = load_dataset("NCI1", setup.data)[:: 20 if setup.tiny else 1]
    domains = cut_domains(graphs, "density")
    sources = [domains["A"], domains["B"]]
    with repeatable(0):
        experts = mixed_experts(sources, setup.schedule, 0, setup.cache)
        yield from _synthesis_steps(experts[:3], setup)
        yield from _merging(experts, sources, setup)
        twelve = [*experts, *mixed_experts(sources, setup.schedule, 1, setup.cache)]
        yield from _predicting(twelve, graphs, setup)
    yield from throughput_ratios(setup)


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _medians(ours: Work, theirs: Work) -> tuple[float, float]:
    """Runs alternate, so that a change in the machine's load meets both alike."""
    first, second = zip(*((_seconds(ours), _seconds(theirs)) for _ in range(REPEATS)), strict=True)
    return statistics.median(first), statistics.median(second)


def _synthesis_steps(experts: Sequence[Expert], setup: Setup) -> Iterator[Measurement]:
    settings = InversionSettings(graphs=6 if setup.tiny else 250, min_nodes=20, max_nodes=40)
    for expert in experts:
        times = _medians(Inversion(expert, settings).step, looped_step(Inversion(expert, settings)))
        row = f"one OGMM step, 250 graphs of 20 to 40 nodes, {expert.name[:3]}"
        yield ratio(row, "a loop over the graphs", "at most 0.125", *times)


def looped_step(inversion: Inversion) -> Work:
    """`inversion.step` as the paper describes it: edges and the expert, one graph at a time."""
    expert, encoder = inversion.expert, inversion.generator.encoder
    surrogate, generators = DenseLayers(expert), torch.nn.ModuleList()
    for size in inversion.generator.sizes:
        generator = Generator(
            expert.features, None, size[None], "mlp", inversion.settings.temperature
        )
        generator.encoder = encoder
        generators.append(generator)
    optimizer = torch.optim.AdamW(generators.parameters(), fused=True)

    def step() -> None:
        samples = (generator() for generator in generators)
        observed = [surrogate.weighted(sample, sample.weights()) for sample in samples]
        optimizer.zero_grad()
        inversion.objective(*(torch.cat(parts) for parts in zip(*observed, strict=True))).backward()
        optimizer.step()

    return step


def _merging(experts: list[Expert], sources: list[GraphSet], setup: Setup) -> Iterator[Measurement]:
    uncached = Setup(setup.data, NO_CACHE, setup.tiny)

    def auto(chosen: list[Expert], **synthesis: int) -> float:
        settings = {f"synthesis.{key}": value for key, value in synthesis.items()}
        return _seconds(partial(uncached.merge, chosen, "auto", 0, settings))

    usual = auto(experts)
    training = _seconds(partial(mixed_experts, sources, setup.schedule, 0, NO_CACHE))
    yield ratio(
        "`auto` on six experts, nothing cached",
        "training those six",
        "at most 4; goal 1",
        usual,
        training,
    )
    brief = Schedule(steps=2 if setup.tiny else 30)
    many = [
        trained(sources[i % 2], MIXED[i % 6], brief, f"expert-{i}", i, setup.cache)
        for i in range(12 if setup.tiny else 60)
    ]
    yield ratio("`auto` on 60 experts", "on six of them", "at most 12", auto(many), auto(many[:6]))
    defaults, few = SearchSettings(), experts[:3]
    usual = auto(few)
    more = auto(few, graphs=10 * (6 if setup.tiny else defaults.graphs))
    yield ratio("`auto` with 10 times the graphs", "the usual number", "at most 12", more, usual)
    larger = auto(few, min_nodes=10 * defaults.min_nodes, max_nodes=10 * defaults.max_nodes)
    yield ratio("`auto` with 10 times the nodes", "the usual size", "at most 12", larger, usual)


def _predicting(twelve: list[Expert], graphs: GraphSet, setup: Setup) -> Iterator[Measurement]:
    six, plain = twelve[:6], list(graphs)
    auto = setup.merge(six, "auto", 0)
    student = setup.distill(auto, graphs, 0)
    contenders = (
        ("predicting with `auto`", auto, six, "at most 1.3"),
        (
            "predicting with `ogmm`, k = 2 of 12",
            setup.merge(twelve, "ogmm", 0),
            twelve,
            "at most 0.5",
        ),
        ("predicting with a student", student, six, "at most 0.4; goal 0.2"),
    )
    for row, model, experts, target in contenders:
        times = _medians(
            partial(model.predict_proba, plain), partial(average_by_hand, experts, plain)
        )
        yield ratio(row, f"averaging the {len(experts)} by hand", target, *times)


@torch.no_grad()
def average_by_hand(experts: Sequence[Expert], graphs: Sequence[Data]) -> torch.Tensor:
    """The loop that a merge replaces: collate each batch once, and average the bare models."""
    parts = []
    for start in range(0, len(graphs), 256):
        batch = Batch.from_data_list(graphs[start : start + 256])
        outputs = [
            expert.model(batch.x, batch.edge_index, batch.batch).softmax(1) for expert in experts
        ]
        parts.append(torch.stack(outputs).mean(0))
    return torch.cat(parts)
