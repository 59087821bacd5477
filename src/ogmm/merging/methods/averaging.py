"""Merges that learn nothing: the probability ensemble, and the most confident expert."""

from ogmm.merging.context import Context
from ogmm.merging.gates import ConfidenceGate, UniformGate
from ogmm.merging.mixer import Mixer
from ogmm.merging.model import MergedModel
from ogmm.runtime.records import Record


def ensemble(context: Context, settings: Record) -> MergedModel:
    """The mean of the experts' probabilities."""
    mixer = Mixer(context.panel, UniformGate(context.panel))
    return MergedModel(
        context.panel, mixer, context.describe("averaged the experts' probabilities")
    )


def max_confidence(context: Context, settings: Record) -> MergedModel:
    """Each graph goes to the expert that is surest of it."""
    mixer = Mixer(context.panel, ConfidenceGate(context.panel))
    return MergedModel(
        context.panel, mixer, context.describe("let the most confident expert decide")
    )
