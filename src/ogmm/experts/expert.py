"""A user's trained model, frozen and wrapped so that it can be merged."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data

from ogmm.experts.backbones import Backbone
from ogmm.experts.calling import Call, OutputKind, Signature, call_safely, to_log_probs
from ogmm.experts.classifier import Classifier
from ogmm.experts.probing import Findings, Overrides, probe
from ogmm.experts.profile import Profile, measure_profile
from ogmm.experts.record import ExpertRecord, Origin
from ogmm.experts.taps import tap
from ogmm.graphs.batching import Graphs, select
from ogmm.graphs.classes import as_classes, unnamed_classes
from ogmm.graphs.features import Features
from ogmm.graphs.random import probe_batch
from ogmm.runtime.errors import OGMMError, brief, naming, warn
from ogmm.runtime.seeding import seeded
from ogmm.storage.cache import digest
from ogmm.storage.container import Contents, nest


@dataclass(frozen=True)
class Reading:
    """One forward pass: log-probabilities `[graphs, classes]`, and the inputs of tapped layers."""

    log_probs: Tensor
    inputs: dict[str, Tensor]

    @classmethod
    def join(cls, parts: Sequence[Reading]) -> Reading:
        inputs = {
            name: torch.cat([part.inputs[name] for part in parts]) for name in parts[0].inputs
        }
        return cls(torch.cat([part.log_probs for part in parts]), inputs)


class Expert(Classifier):
    """A trained graph classifier, ready to be merged.

    The expert keeps a frozen copy of the model, and runs it on a few random graphs to find how it
    is called, what its output means, and where its head and BatchNorm layers are. The arguments
    from `call` on override what that would find.

    Args:
        model: Any PyG graph classifier. It is never changed.
        features: The layout of the `x` that the model takes.
        name: What tables and messages call it; by default the model's class name.
        classes: The name of each output column. Experts are aligned by these names.
        edge_features: The layout of `edge_attr`, if the model takes it.
        call: `call(model, batch)`, for a model with an unusual signature.
        output: What the output holds: `logits`, `log_probs`, `probs`, or for the second of two
            classes one `logit` or one `prob`.
        output_key: Where the output is in a returned tuple or dict.
        head: The names of the linear layers that masks act on.
        norms: The names of the BatchNorm layers whose statistics are used.

    Attributes:
        model: The frozen copy.
        findings: What probing found.
        profile: The owner's statistics, if `with_profile` added them.
    """

    def __init__(
        self,
        model: nn.Module,
        features: Features,
        name: str | None = None,
        *,
        classes: Iterable[object] | None = None,
        edge_features: Features | None = None,
        call: Call | None = None,
        output: OutputKind | None = None,
        output_key: str | int | None = None,
        head: str | Sequence[str] | None = None,
        norms: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.name = type(model).__name__ if name is None else str(name)
        self.features, self.edge_features = features, edge_features
        self.profile: Profile | None = None
        self.origin: Origin | None = None
        overrides = Overrides(
            call, output, output_key, [head] if isinstance(head, str) else head, norms
        )
        with naming(f"expert {self.name!r}"):
            if not isinstance(features, Features) or not isinstance(edge_features, Features | None):
                raise OGMMError(
                    "describe its features with ogmm.Features, as in Features.one_hot(7)"
                )
            named = None if classes is None else as_classes(classes)
            self.model = frozen_copy(model)
            _require_finite(self.model)
            batch = probe_batch(features, edge_features).to(self.device)
            self.findings = probe(self.model, batch, overrides, len(named) if named else None)
            self.model.requires_grad_(False)  # only now, when lazy layers have their weights
            self.classes = named or unnamed_classes(self.findings.num_classes)
            if len(self.classes) != self.findings.num_classes:
                raise OGMMError(
                    f"it predicts {self.findings.num_classes} classes, but {len(self.classes)} "
                    "are named"
                )
        self.eval()
        for doubt in _doubts(self.findings):
            warn(f"expert {self.name!r} {doubt}")

    def warn_of_unused(self, graphs: Sequence[Data]) -> None:
        """Say so if `graphs` carry an optional input that the model takes and will not be given."""
        for key in self.findings.unused_inputs:
            if graphs and getattr(graphs[0], key, None) is not None:
                warn(
                    f"expert {self.name!r} can take the graphs' {key}, and is not given it; if it "
                    "was trained with it, put it in x or edge_attr and declare those features"
                )

    def log_probs(self, batch: Batch) -> Tensor:
        return self.read(batch).log_probs

    def needed_experts(self) -> list[Expert]:
        return [self]

    def read(self, batch: Batch, layers: Iterable[str] = ()) -> Reading:
        """Run the model and tap the inputs of `layers`; no graph's result depends on another."""
        if not (self.findings.is_random or self.findings.needs_own_batch):
            return self.read_together(batch, layers)
        layers, readings = list(layers), []
        numbers = torch.arange(batch.num_graphs, device=batch.x.device)
        for number in numbers:
            with seeded(0):
                readings.append(self.read_together(select(batch, numbers == number), layers))
        return Reading.join(readings)

    def read_together(self, batch: Batch, layers: Iterable[str] = ()) -> Reading:
        """`read` in one pass, even where the model lets batch mates affect each other."""
        with tap(self.model, layers) as calls:
            log_probs = run_model(self.model, self.findings, batch)
        return Reading(log_probs, {name: runs[0][0] for name, runs in calls.items()})

    def with_profile(self, graphs: Graphs) -> Expert:
        """A new expert that carries aggregate statistics of its labelled training `graphs`.

        The result's `profile` holds every number that is added; no graph is kept.
        """
        expert = self.clone()
        expert.profile = measure_profile(self, graphs)
        return expert

    def with_weights(self, weights: Mapping[str, Tensor]) -> Expert:
        """A new expert in whose model the named tensors are replaced."""
        expert = self.clone()
        expert.model.load_state_dict(weights, strict=False)
        return expert

    def clone(self, name: str | None = None) -> Expert:
        """An independent copy, under another name if one is given."""
        expert = copy.deepcopy(self, _detached(self))
        expert.name = name or self.name
        return expert

    @torch.no_grad()
    def fingerprint(self) -> str:
        """A hash of what the expert computes. Its name, class names and profile are left out."""
        batch = probe_batch(self.features, self.edge_features).to(self.device)
        # The same weights can sit in different code, which only the outputs reveal.
        outputs = self.log_probs(batch).asinh().mul(100).round().long()
        layouts = [
            [(b.kind, b.size) for b in f.blocks] for f in (self.features, self.edge_features) if f
        ]
        return digest(self._weights(), outputs, layouts, self.findings.norms)

    @torch.no_grad()
    def contents(self) -> Contents:
        model, found = self.model, self.findings
        record = ExpertRecord(
            name=self.name,
            features=self.features,
            edge_features=self.edge_features,
            classes=self.classes,
            architecture=model.architecture if type(model) is Backbone else None,
            class_name=type(model).__name__,
            origin=self.origin,
            custom_call=not isinstance(found.call, Signature),
            output=found.output,
            output_key=found.output_key,
            head=found.head,
            norms=tuple(found.norms),
            profile=self.profile,
        )
        tensors = nest("weights", self._weights())
        if record.architecture is None:  # lets a reader check the code that it is handed
            batch = probe_batch(self.features, self.edge_features).to(self.device)
            tensors |= nest("probe", {**batch.to_dict(), "log_probs": self.log_probs(batch)})
        return Contents("expert", record.model_dump(mode="json"), tensors)

    def _weights(self) -> dict[str, Tensor]:
        return {k: v for k, v in self.model.state_dict().items() if isinstance(v, Tensor)}

    def extra_repr(self) -> str:
        return f"name={self.name!r}, features={self.features}, classes={self.classes}"


def run_model(model: nn.Module, found: Findings, batch: Batch) -> Tensor:
    """Call `model` as probing found it must be; the result is log-probabilities."""
    result = call_safely(found.call, model, batch)
    output = result if found.output_key is None else result[found.output_key]
    return to_log_probs(output.reshape(batch.num_graphs, -1), found.output)


def _doubts(found: Findings) -> Iterator[str]:
    if found.is_random:
        yield (
            "is random in eval mode (is dropout called without training=self.training?); it is "
            "run on one graph at a time with a fixed seed"
        )
    if found.needs_own_batch:
        yield (
            "depends on batch mates (through top-k pooling, or a norm called without batch?); it "
            "is run on one graph at a time"
        )
    if found.rival_keys:
        yield (
            f"returns several tensors that could be its prediction, and the one at "
            f"{found.output_key!r} is used; choose with output_key="
        )


def _detached(model: nn.Module) -> dict[int, object]:
    """A `deepcopy` memo for the activations that a model has kept, which cannot be copied."""
    kept = (value for layer in model.modules() for value in vars(layer).values())
    return {id(t): t.detach() for t in kept if isinstance(t, Tensor) and not t.is_leaf}


def frozen_copy(model: nn.Module) -> nn.Module:
    """A copy of `model` in eval mode and single precision, with graph caching switched off."""
    if not isinstance(model, nn.Module):
        raise OGMMError("the model is not a torch.nn.Module; for a file, use ogmm.load_expert")
    if isinstance(model, torch.jit.ScriptModule):
        raise OGMMError("the layers of a TorchScript model cannot be read; pass the plain module")
    try:
        frozen = copy.deepcopy(model, _detached(model)).float().eval()
    except Exception as error:  # the user's class may hold anything
        raise OGMMError(f"the model cannot be copied ({brief(error)})") from error
    for layer in frozen.modules():
        if getattr(layer, "cached", False) is True:  # it would answer for its first graph forever
            for key in vars(layer).keys() & {"_cached_edge_index", "_cached_adj_t", "_cached_x"}:
                setattr(layer, key, None)
            vars(layer)["cached"] = False
    return frozen


def _require_finite(model: nn.Module) -> None:
    weights = {n: p for n, p in model.named_parameters() if not nn.parameter.is_lazy(p)}
    bad = [name for name, value in weights.items() if not value.isfinite().all()]
    bad += [n for n, b in model.named_buffers() if not nn.parameter.is_lazy(b) and b.isnan().any()]
    if bad:
        raise OGMMError(f"its weight {bad[0]} holds NaN or infinite values; retrain it")
