"""How far synthetic graphs lie from the real ones that their expert was trained on."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Batch

from ogmm.experts.expert import Expert
from ogmm.graphs.batching import collate
from ogmm.graphs.graphset import GraphSet
from ogmm.merging.model import MergedModel
from ogmm.storage.cache import Cache
from ogmm.synthesis.run import settings_from, synthesize_each

MAX_DEGREE = 10


def realism(model: MergedModel, sources: Sequence[GraphSet], cache: Cache) -> dict[str, float]:
    """The median `distances` of a merge's experts; expert `i` saw source `i % len(sources)`."""
    if model.provenance.synthesis is None:
        return {}
    settings = settings_from(model.provenance.synthesis)
    made = synthesize_each(model.experts, settings, model.provenance.seed, cache, None)
    real = [collate(source, source.features, None) for source in sources]
    rows = [
        distances(e, own.batch, real[i % len(real)])
        for i, (e, own) in enumerate(zip(model.experts, made, strict=True))
    ]
    return {str(key): value for key, value in pd.DataFrame(rows).median().items()}


@torch.no_grad()
def distances(expert: Expert, synthetic: Batch, real: Batch) -> dict[str, float]:
    """Four distances, each 0 for a perfect likeness.

    They are the total variation between the degree histograms, the same between the mean node
    features, the gap between the mean embeddings in units of the real ones' spread, and the total
    variation between the mean predictions.
    """
    ours, theirs = (expert.read(batch, expert.findings.head) for batch in (synthetic, real))
    made, true = (torch.cat(list(reading.inputs.values()), 1) for reading in (ours, theirs))
    gap = (made.mean(0) - true.mean(0)).norm() / true.std(0).norm().clamp(min=1e-6)
    return {
        "degrees": _variation(_degree_shares(synthetic), _degree_shares(real)),
        "features": _variation(synthetic.x.float().mean(0), real.x.float().mean(0)),
        "embeddings": float(gap),
        "class_mix": _variation(ours.log_probs.exp().mean(0), theirs.log_probs.exp().mean(0)),
    }


def _degree_shares(batch: Batch) -> Tensor:
    degrees: Tensor = batch.edge_index[0].bincount(minlength=batch.num_nodes)
    return degrees.clamp(max=MAX_DEGREE).bincount(minlength=MAX_DEGREE + 1) / len(degrees)


def _variation(a: Tensor, b: Tensor) -> float:
    return float((a - b).abs().sum() / 2)
