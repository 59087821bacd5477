"""Model soups (Wortsman et al., ICML 2022): the mean weights of experts that share a shape."""

from collections.abc import Sequence

import torch

from ogmm.experts.expert import Expert
from ogmm.merging.context import Context
from ogmm.runtime.errors import OGMMError
from ogmm.runtime.records import Record
from ogmm.synthesis.inversion import InversionSettings


class GreedySoupSettings(Record):
    """How the validation graphs are made when there are no labelled ones."""

    synthesis: InversionSettings = InversionSettings()


def uniform_soup(context: Context, settings: Record) -> Expert:
    """Average all experts."""
    _require_one_architecture(context.panel.experts)
    return _average(context.panel.experts, "uniform-soup")


def greedy_soup(context: Context, settings: GreedySoupSettings) -> Expert:
    """From the best expert down, add each one that does not lower the validation accuracy."""
    _require_one_architecture(context.panel.experts)
    real = context.labeled
    graphs = context.join([real] if real else context.synthesize(settings.synthesis))

    def accuracy(experts: Sequence[Expert]) -> float:
        predicted = _average(experts, "candidate").log_probs(graphs).argmax(1)
        return float((predicted == graphs.y).float().mean())

    best, *others = sorted(context.panel.experts, key=lambda expert: -accuracy([expert]))
    soup = [best]
    for expert in others:
        if accuracy([*soup, expert]) >= accuracy(soup):
            soup.append(expert)
    return _average(soup, "greedy-soup")


def soup_groups(experts: Sequence[Expert]) -> list[list[Expert]]:
    """The groups of experts whose weights can be averaged."""
    groups: dict[object, list[Expert]] = {}
    for expert in experts:
        model = expert.model
        shapes = tuple((name, value.shape) for name, value in model.state_dict().items())
        design = type(model), repr(model), repr(getattr(model, "architecture", None)), shapes
        groups.setdefault(
            (design, expert.features, expert.edge_features, expert.classes), []
        ).append(expert)
    return list(groups.values())


def _require_one_architecture(experts: Sequence[Expert]) -> None:
    groups = soup_groups(experts)
    if len(groups) > 1:
        named = "; ".join(" + ".join(expert.name for expert in group) for group in groups)
        raise OGMMError(
            "a soup averages weights, so its experts need the same architecture, features and "
            f"class order; merge one of these groups, or use method='auto': {named}"
        )


def _average(experts: Sequence[Expert], name: str) -> Expert:
    states = [expert.model.state_dict() for expert in experts]
    floats = [key for key, value in states[0].items() if value.is_floating_point()]
    soup = experts[0].with_weights(
        {key: torch.stack([s[key] for s in states]).mean(0) for key in floats}
    )
    soup.name, soup.profile = name, None
    return soup
