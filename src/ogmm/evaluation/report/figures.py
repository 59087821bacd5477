"""Matplotlib figures, each small enough for a phone. Captions are passed on, never drawn."""

import base64
import io
from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from torch import Tensor
from torch_geometric.data import Data

from ogmm.evaluation.bootstrap import Gain
from ogmm.evaluation.report.blocks import Picture

INK, GREY, BLUE, ORANGE = "#44505e", "#a9b1bb", "#2468b4", "#d55e00"
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#222222")
"""Okabe and Ito's colours, which stay apart for colour-blind readers."""

CSS_DPI, DENSITY = 96, 2


def intervals(gains: Mapping[str, Gain]) -> Picture:
    """Each gain as a dot on its interval, beside a line at zero."""
    axes = _axes(330, 80 + 40 * len(gains), "gain in balanced accuracy (points)")
    axes.axvline(0, color=INK, linewidth=1, linestyle="--")
    for row, gain in enumerate(gains.values()):
        colour = INK if gain.includes_zero else BLUE if gain.low > 0 else ORANGE
        axes.plot([100 * gain.low, 100 * gain.high], [row, row], color=colour, linewidth=2)
        axes.plot(100 * gain.value, row, "o", color=colour)
    axes.set_yticks(range(len(gains)), [f"over the\n{rival}" for rival in gains])
    axes.set_ylim(len(gains) - 0.5, -0.5)
    axes.update_datalim([(-1, 0), (1, 0)])
    axes.autoscale(axis="x")
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return _picture(axes, "The gains in balanced accuracy, with their 95% intervals")


def reliability(confidence: Tensor, accuracy: Tensor, shares: Tensor, caption: str) -> Picture:
    """Accuracy against confidence, with each bin's share of the graphs as the area of its dot."""
    axes = _axes(330, 290, "how sure the model is", "how often it is right")
    start = min(0.5, float(confidence.min()) // 0.1 / 10)
    axes.plot([start, 1], [start, 1], color=GREY, linewidth=1, linestyle="--")
    axes.scatter(confidence, accuracy, 8 + 300 * shares, color=BLUE, clip_on=False, zorder=3)
    axes.set(xlim=(start, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _picture(axes, "Accuracy against confidence", caption)


def mask_histogram(mask: Tensor, reach: float, caption: str) -> Picture:
    """The factors of one expert's masks, which lie within `reach` of 1."""
    axes = _axes(230, 160, "factor", "weights")
    axes.hist(
        mask.numpy(), np.linspace(1 - 1.02 * reach, 1 + 1.02 * reach, 32).tolist(), color=BLUE
    )
    axes.axvline(1, color=INK, linewidth=1, linestyle="--")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return _picture(axes, "A histogram of the mask's factors", caption)


def loss_curve(losses: Sequence[float], unit: str, caption: str = "") -> Picture:
    """The loss after each `unit` of work, on a log scale if it falls steeply."""
    steep = max(losses) > 20 * min(losses) > 0
    axes = _axes(230, 160, unit, "loss (log scale)" if steep else "loss")
    axes.plot(range(1, len(losses) + 1), losses, color=BLUE, marker="o", markevery=[-1], ms=3)
    axes.set_yscale("log" if steep else "linear")
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    return _picture(axes, f"The loss goes from {losses[0]:.3g} to {losses[-1]:.3g}", caption)


def drawing(graph: Data, colours: Sequence[str], caption: str) -> Picture:
    """A graph with one colour for each node, or with no `colours` all in blue."""
    network = nx.empty_graph(graph.num_nodes)
    network.add_edges_from(graph.edge_index.T.tolist())
    points = _layout(network)
    axes = Figure((230 / CSS_DPI, 170 / CSS_DPI)).add_axes((0, 0, 1, 1))
    segments = [points[list(edge)] for edge in network.edges]
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.8, zorder=1))
    axes.scatter(points[:, 0], points[:, 1], 36, colours or BLUE, edgecolors="white", lw=0.5)
    axes.margins(0.08)
    axes.set_axis_off()
    return _picture(axes, f"A graph of {len(network)} nodes and {len(segments)} edges", caption)


def _layout(network: nx.Graph) -> np.ndarray:
    """Positions `[nodes, 2]` that follow path lengths, with separate parts kept close by."""
    hops = nx.floyd_warshall_numpy(network)
    hops = hops.clip(max=hops[np.isfinite(hops)].max() + 1)
    distances = {node: dict(enumerate(row)) for node, row in enumerate(hops)}
    positions = nx.kamada_kawai_layout(network, distances, nx.spring_layout(network, seed=0))
    return np.array([positions[node] for node in network])


def _axes(width: int, height: int, x_label: str, y_label: str = "") -> Axes:
    axes = Figure((width / CSS_DPI, height / CSS_DPI), layout="constrained").add_subplot()
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    axes.set_xlabel(x_label, color=INK, fontsize=9)
    axes.set_ylabel(y_label, color=INK, fontsize=9)
    return axes


def _picture(axes: Axes, alt: str, caption: str = "") -> Picture:
    figure, png = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(png, format="png", dpi=CSS_DPI * DENSITY, facecolor="white")
    width, height = (round(inches * CSS_DPI) for inches in figure.get_size_inches())
    return Picture(base64.b64encode(png.getvalue()).decode(), width, height, alt, caption)
