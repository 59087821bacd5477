"""Finding out what an unknown model is, by running it on a few random graphs."""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch_geometric.data import Batch
from torch_geometric.nn import SortAggregation
from torch_geometric.nn.pool.select import SelectTopK

from ogmm.experts.calling import (
    Call,
    OutputKind,
    Signature,
    call_safely,
    likely_signatures,
    output_choices,
    to_log_probs,
)
from ogmm.experts.taps import LINEAR_LAYERS, Calls, tap
from ogmm.graphs.batching import select
from ogmm.runtime.errors import OGMMError, brief, choose, listing
from ogmm.runtime.seeding import seeded

Level = Literal["node", "edge", "graph"]

_OUTPUT_NAMES = ("logits", "logit", "log_probs", "out", "output", "pred", "probs")
_FEW_COLUMNS = 10  # a wider tensor beside a narrow one is taken for an embedding


@dataclass(frozen=True)
class Overrides:
    """What the user says of a model, in place of what probing would find."""

    call: Call | None = None
    output: OutputKind | None = None
    output_key: str | int | None = None
    head: Sequence[str] | None = None
    norms: Sequence[str] | None = None


@dataclass(frozen=True)
class Findings:
    """What is known of a model.

    Attributes:
        call: How to run it.
        output_key: Where its prediction is, if it returns a tuple or a dict.
        output: What kind of numbers the prediction holds.
        num_classes: How many classes it tells apart.
        head: The linear layers that make the prediction.
        head_is_additive: Whether the logits are just the sum of those layers' outputs.
        norms: The BatchNorm layers that hold statistics, and what their rows stand for.
        is_random: Whether two calls in eval mode differ.
        needs_own_batch: Whether a graph's output depends on its batch mates.
        unused_inputs: Optional inputs that it can take, and is not given.
        rival_keys: Where else its prediction could have been, if the choice was a guess.
    """

    call: Call
    output_key: str | int | None
    output: OutputKind
    num_classes: int
    head: tuple[str, ...]
    head_is_additive: bool
    norms: dict[str, Level]
    is_random: bool
    needs_own_batch: bool
    unused_inputs: tuple[str, ...]
    rival_keys: tuple[str | int | None, ...]


@torch.no_grad()
def probe(
    model: nn.Module, batch: Batch, overrides: Overrides, num_classes: int | None
) -> Findings:
    """Examine `model`, which is in eval mode, on a `probe_batch`."""
    with seeded(0):
        call = _working_call(model, batch, overrides.call)
        layers = dict(model.named_modules())
        watched = [
            n for n, layer in layers.items() if isinstance(layer, (*LINEAR_LAYERS, _BatchNorm))
        ]
        with tap(model, watched) as calls:
            choices = output_choices(call_safely(call, model, batch))
        key, rivals = _output_key(choices, batch, overrides.output_key, num_classes)

        def run(graphs: Batch) -> Tensor:
            return output_choices(call_safely(call, model, graphs))[key].reshape(
                graphs.num_graphs, -1
            )

        output = choices[key].reshape(batch.num_graphs, -1)
        if not output.isfinite().all():
            raise OGMMError(
                "its output holds NaN or infinite values; continuous features must be free to take "
                "any sign, so pass an edge weight as its abs() in call="
            )
        # Outputs are computed anew, since the model may have changed the recorded ones in place.
        linear = {
            name: layers[name](inputs[0][0])
            for name, inputs in calls.items()
            if isinstance(layers[name], LINEAR_LAYERS) and len(inputs) == 1
        }
        louder = copy.copy(batch)
        louder.x = batch.x * 30 if overrides.output is None and _scalable(batch) else batch.x
        kind = overrides.output or _output_kind(output, run(louder), linear)
        _check_kind(kind, output)
        head, additive = _head(layers, linear, output, kind, overrides.head)
        is_random = not _close(output, run(batch))
        return Findings(
            call=call,
            output_key=key,
            output=kind,
            num_classes=max(2, output.size(1)),
            head=head,
            head_is_additive=additive,
            norms=_norms(layers, calls, batch, overrides.norms),
            is_random=is_random,
            needs_own_batch=_needs_own_batch(model, run, batch) and not is_random,
            unused_inputs=_unused_inputs(model, call, run, batch),
            rival_keys=rivals,
        )


def has_statistics(layer: nn.Module) -> bool:
    """Whether `layer` is a BatchNorm that has seen data."""
    if not isinstance(layer, _BatchNorm) or layer.running_mean is None or layer.running_var is None:
        return False
    return bool(layer.running_mean.any() or (layer.running_var != 1).any())


def _needs_own_batch(model: nn.Module, run: Callable[[Batch], Tensor], batch: Batch) -> bool:
    last = torch.arange(batch.num_graphs, device=batch.x.device) == batch.num_graphs - 1
    try:
        alone = run(select(batch, last))
    except Exception as error:  # the user's code may raise anything
        raise OGMMError(f"it cannot predict for one graph alone ({brief(error)})") from error
    # Layers that sort nodes break ties by position in the batch, which random graphs seldom show.
    sorts = any(isinstance(layer, SelectTopK | SortAggregation) for layer in model.modules())
    return sorts or not _close(run(batch)[last], alone)


def _unused_inputs(
    model: nn.Module, call: Call, run: Callable[[Batch], Tensor], batch: Batch
) -> tuple[str, ...]:
    def reads(key: str) -> bool:
        richer = copy.copy(batch)
        richer[key] = 5 * torch.rand(batch.num_nodes if key == "pos" else batch.num_edges).to(
            batch.x.device
        )
        try:
            return not _close(run(batch), run(richer))
        except Exception:  # it read the input, and found the wrong shape
            return True

    named = inspect.signature(model.forward).parameters if isinstance(call, Signature) else {}
    keys = [key for key in ("edge_attr", "edge_weight", "pos") if key not in batch]
    return tuple(key for key in keys if key in named or reads(key))


def _close(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).abs().max() <= 1e-4 * (1 + a.abs().max()))


def _scalable(batch: Batch) -> bool:
    """Whether features can be scaled up: not if some column may index an embedding."""
    return bool(
        batch.x.is_floating_point() and not ((batch.x % 1 == 0).all(0) & (batch.x > 1).any(0)).any()
    )


def _working_call(model: nn.Module, batch: Batch, given: Call | None) -> Call:
    failures = []
    for call in [given] if given else likely_signatures(model, batch.edge_attr is not None):
        try:
            call_safely(call, model, batch)
        except Exception as error:  # the user's code may raise anything
            failures.append(error)
        else:
            return call
    raise OGMMError(
        f"it fails on graphs with {batch.x.size(1)} feature columns ({brief(failures[0])}); check "
        "features= and edge_features= and that it runs in float32, or give call="
    ) from failures[0]


def _output_key(
    choices: dict[str | int | None, Tensor],
    batch: Batch,
    given: str | int | None,
    classes: int | None,
) -> tuple[str | int | None, tuple[str | int | None, ...]]:
    """The likeliest place of the prediction, and others that nothing but their width rules out."""
    if given is not None and given not in choices:
        raise OGMMError(f"its output has no tensor at {given!r}; choose from {listing(choices)}")
    keys = [key for key in choices if given in (None, key) and 0 < choices[key].dim() <= 2]
    fitting = [key for key in keys if len(choices[key]) == batch.num_graphs]
    if not fitting:
        if any(len(choices[key]) == batch.num_nodes for key in keys):
            raise OGMMError(
                "it gives one output for each node; only graph classifiers are supported"
            )
        raise OGMMError(
            "it returns no tensor with one row for each graph; does it pool by `batch`?"
        )

    def rank(key: str | int | None) -> tuple[bool, int, bool, int]:
        width = choices[key][0].numel()
        name = _OUTPUT_NAMES.index(key) if key in _OUTPUT_NAMES else len(_OUTPUT_NAMES)
        return classes not in (None, max(2, width)), name, classes not in (None, width), width

    best, *others = sorted(fitting, key=rank)
    alike = [key for key in others if rank(key)[:3] == rank(best)[:3]]
    return best, tuple(key for key in alike if choices[key][0].numel() <= _FEW_COLUMNS)


def _output_kind(output: Tensor, louder: Tensor, linear: dict[str, Tensor]) -> OutputKind:
    both = torch.cat([output, louder[louder.isfinite().all(1)]])
    single = output.size(1) == 1
    finals = [value for value in linear.values() if value.shape == output.shape]
    if finals and any(_close(output, value) for value in (finals[-1], torch.stack(finals).sum(0))):
        return "logit" if single else "logits"
    in_unit_range = bool(((both >= 0) & (both <= 1)).all())
    if single:
        return "prob" if in_unit_range else "logit"
    if in_unit_range and _close(both.sum(1), torch.ones(len(both))):
        return "probs"
    if finals and _close(output, finals[-1].sigmoid()):
        raise OGMMError("it gives a sigmoid for each label; multi-label models are not supported")
    return "log_probs" if _close(both.exp().sum(1), torch.ones(len(both))) else "logits"


def _check_kind(kind: OutputKind, output: Tensor) -> None:
    choose(dict.fromkeys(get_args(OutputKind)), kind, "kind of output")
    if (output.size(1) == 1) != (kind in ("logit", "prob")):
        raise OGMMError(f"output={kind!r} does not fit its {output.size(1)} output columns")


def _head(
    layers: dict[str, nn.Module],
    linear: dict[str, Tensor],
    output: Tensor,
    kind: OutputKind,
    given: Sequence[str] | None,
) -> tuple[tuple[str, ...], bool]:
    finals = tuple(name for name, value in linear.items() if value.shape == output.shape)
    guesses = [finals, finals[-1:], tuple(linear)[-1:]]
    if given is not None:
        known = {name: layer for name, layer in layers.items() if isinstance(layer, LINEAR_LAYERS)}
        for name in given:
            choose(known, name, "linear layer")
        guesses = [tuple(given)]
    raw: OutputKind = "logit" if output.size(1) == 1 else "logits"
    for head in guesses:
        if head and set(head) <= set(finals):
            total = torch.stack([linear[name] for name in head]).sum(0)
            if _close(to_log_probs(total, raw).exp(), to_log_probs(output, kind).exp()):
                return head, True
    return next((head for head in guesses if head), ()), False


def _norms(
    layers: dict[str, nn.Module], calls: Calls, batch: Batch, given: Sequence[str] | None
) -> dict[str, Level]:
    levels: dict[int, Level] = {
        batch.num_nodes: "node",
        batch.num_edges: "edge",
        batch.num_graphs: "graph",
    }
    usable = {
        name: levels[len(rows)]
        for name, ((rows, _), *again) in calls.items()
        if has_statistics(layers[name]) and not again and rows.dim() == 2 and len(rows) in levels
    }
    if given is None:
        return usable
    return {name: choose(usable, name, "BatchNorm layer") for name in given}
