"""How graphs compare with the statistics that an expert's BatchNorm layers stored in training."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from ogmm.experts.expert import Expert, Reading
from ogmm.graphs.batching import sum_by_graph


class Statistics(nn.Module):
    """The mean and variance of all of an expert's BatchNorm channels, side by side.

    Args:
        expert: Whose layers to read. It may have none.
        settled: Estimate the training data's statistics, in place of taking the stored ones. A
            running average starts at mean 0 and variance 1, and a model that was saved after few
            steps still holds a known share of that start.

    Attributes:
        std: What standardises each channel. A small floor keeps dead channels finite.
        share: Each channel's weight in a mean over channels and then over layers.
    """

    mean: Tensor
    var: Tensor
    std: Tensor
    share: Tensor

    def __init__(self, expert: Expert, *, settled: bool = True) -> None:
        super().__init__()
        self.levels = expert.findings.norms
        self.widths: list[int] = []
        columns = [torch.zeros(4, 0, device=expert.device)]
        for name in self.levels:
            mean, var = _stored(expert.model.get_submodule(name), settled)
            floor = 1e-2 * var.mean() + 1e-4 * mean.square().mean() if settled else 0
            std = (var + floor + 1e-8).sqrt()
            share = torch.full_like(mean, 1 / (len(mean) * len(self.levels)))
            columns.append(torch.stack([mean, var, std, share]))
            self.widths.append(len(mean))
        for name, values in zip(
            ("mean", "var", "std", "share"), torch.cat(columns, 1), strict=True
        ):
            self.register_buffer(name, values.clone(), persistent=False)

    def moments(self, reading: Reading, batch: Batch) -> Tensor:
        """Each graph's count, sum and sum of squares of standardised BatchNorm inputs.

        The result is `[graphs, 3, channels]`. It adds up over graphs, so the statistics of any
        subset follow without another forward pass: see `mean_and_variance`.
        """
        parts, start = [self.mean.new_zeros(batch.num_graphs, 3, 0)], 0
        for rows, owner in self._inputs(reading, batch):
            span = slice(start, start := start + rows.size(1))
            z = (rows - self.mean[span]) / self.std[span]
            count = sum_by_graph(z.new_ones(len(z), 1), owner, batch).expand(-1, z.size(1))
            sums = [sum_by_graph(power, owner, batch) for power in (z, z * z)]
            parts.append(torch.stack([count, *sums], 1))
        return torch.cat(parts, 2)

    def misfit(self, reading: Reading, batch: Batch) -> Tensor:
        """How far each graph lies from the expert's training data, `[graphs]`.

        It is the mean square, over channels and layers, of the graph's mean standardised input.
        """
        means = []
        for rows, owner in self._inputs(reading, batch):
            count = sum_by_graph(torch.ones_like(rows[:, :1]), owner, batch)
            means.append(sum_by_graph(rows, owner, batch) / count.clamp(min=1))
        return ((torch.cat(means, 1) - self.mean) / self.std).square() @ self.share

    def _inputs(self, reading: Reading, batch: Batch) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's input, with the graph that each of its rows belongs to."""
        for name, level in self.levels.items():
            if level == "graph":
                owner = torch.arange(batch.num_graphs, device=batch.x.device)
            else:
                owner = batch.batch if level == "node" else batch.batch[batch.edge_index[0]]
            yield reading.inputs[name], owner


def mean_and_variance(total: Tensor) -> tuple[Tensor, Tensor]:
    """The standardised mean and variance `[..., channels]` of summed `moments`."""
    count, first, second = total.unbind(-2)
    count = count.clamp(min=1e-6)
    mean = first / count
    return mean, (second / count - mean * mean).clamp(min=0)


def _stored(layer: nn.Module, settled: bool) -> tuple[Tensor, Tensor]:
    mean, var = layer.get_buffer("running_mean"), layer.get_buffer("running_var")
    momentum, steps = vars(layer)["momentum"], int(layer.get_buffer("num_batches_tracked"))
    start = (1 - momentum) ** steps if settled and momentum and steps else 0.0
    if var.min() < 0.99 * start:  # these statistics did not come from that many steps
        return mean, var
    return mean / (1 - start), (var - start).clamp(min=0) / (1 - start)
