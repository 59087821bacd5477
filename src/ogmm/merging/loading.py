"""A merge from a file: the inverse of `MergedModel.contents`."""

from collections.abc import Mapping

from torch import nn

from ogmm.experts.calling import Call
from ogmm.experts.loading import restore_expert
from ogmm.merging.evidence import EvidenceGate
from ogmm.merging.gates import ConfidenceGate, Gate, TopKGate, UniformGate
from ogmm.merging.mixer import Mixer
from ogmm.merging.model import MergedModel, MergeRecord
from ogmm.merging.panel import Panel
from ogmm.runtime.errors import OGMMError, brief, choose
from ogmm.storage.container import Tensors, unnest

GATES: dict[str, type[Gate]] = {
    gate.kind: gate for gate in (UniformGate, ConfidenceGate, TopKGate, EvidenceGate)
}


def restore_merge(
    record: MergeRecord,
    tensors: Tensors,
    models: Mapping[str, nn.Module],
    calls: Mapping[str, Call],
    allow_import: bool,
) -> MergedModel:
    """Rebuild a merge; `models` and `calls` hold the user's own code, by expert name."""
    experts = [
        restore_expert(
            own,
            unnest(f"experts.{i}", tensors),
            models.get(own.name),
            calls.get(own.name),
            allow_import,
        )
        for i, own in enumerate(record.experts)
    ]
    panel = Panel(experts, record.features, record.edge_features, record.classes)
    if not all(seat.fits(record.features) for seat in panel.seats):
        raise OGMMError("its features or classes do not fit its experts")
    masks = [unnest(f"masks.{i}", tensors) for i in range(len(experts))]
    state = unnest("mixer", tensors)
    if not all(value.isfinite().all() for part in (state, *masks) for value in part.values()):
        raise OGMMError("its gate or masks hold NaN or infinite values; merge again")
    try:
        mixer = Mixer(
            panel, choose(GATES, record.gate, "gate")(panel, **record.gate_options), record.space
        )
        mixer.load_state_dict(state)
        return MergedModel(panel, mixer, record.provenance, masks)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise OGMMError(f"its gate or masks are damaged ({brief(error)})") from error
