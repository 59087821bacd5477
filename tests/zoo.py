"""Models as other people write them, and small tasks to train them on."""

import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric import nn as gnn
from torch_geometric.data import Batch, Data

import ogmm

TYPES = 4
FEATURES = ogmm.Features.one_hot(TYPES)


def mlp(width, hidden):
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, hidden))


class Custom(gnn.MessagePassing):
    def __init__(self, width, hidden):
        super().__init__(aggr="mean")
        self.lin = nn.Linear(2 * width, hidden)

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return self.lin(torch.cat([x_i, x_j], 1)).tanh()


LAYERS = {
    "gcn": gnn.GCNConv,
    "gat": lambda a, b: gnn.GATConv(a, b // 2, heads=2),
    "gin": lambda a, b: gnn.GINConv(mlp(a, b)),
    "sage": gnn.SAGEConv,
    "graphconv": gnn.GraphConv,
    "gatv2": lambda a, b: gnn.GATv2Conv(a, b // 2, heads=2),
    "cheb": lambda a, b: gnn.ChebConv(a, b, K=2),
    "transformer": lambda a, b: gnn.TransformerConv(a, b // 2, heads=2),
    "pna": lambda a, b: gnn.PNAConv(
        a, b, ["mean", "max"], ["identity", "amplification"], torch.tensor([0, 4, 8, 4])
    ),
    "sage-max": lambda a, b: gnn.SAGEConv(a, b, aggr="max"),
    "custom": Custom,
}
NORMS = {"batch": nn.BatchNorm1d, "pyg": gnn.BatchNorm, "layer": nn.LayerNorm, "none": nn.Identity}
OUTPUTS = {
    "logits": lambda z: z,
    "log_probs": lambda z: z.log_softmax(1),
    "probs": lambda z: z.softmax(1),
    "logit": lambda z: z.squeeze(),
    "prob": lambda z: z.sigmoid(),
}


class Net(nn.Module):
    def __init__(
        self, layer="gcn", norm="batch", output="logits", width=TYPES, classes=2, pool="mean"
    ):
        super().__init__()
        self.output, self.pool = output, pool
        self.head = nn.Linear(16, 1 if output in ("logit", "prob") else classes)  # registered first
        self.convs = nn.ModuleList([LAYERS[layer](width, 16), LAYERS[layer](16, 16)])
        self.norms = nn.ModuleList([NORMS[norm](16), NORMS[norm](16)])

    def embed(self, x, edge_index, batch):
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(x, edge_index)).relu()
        return getattr(gnn, f"global_{self.pool}_pool")(x, batch)

    def forward(self, x, edge_index, batch):
        return OUTPUTS[self.output](self.head(self.embed(x, edge_index, batch)))


class TakesData(Net):
    """Also overwrites its input, and keeps an activation."""

    def forward(self, data):
        data.x = data.x.mul_(2)
        self.last = self.embed(data.x, data.edge_index, data.batch)
        return self.head(self.last)


class HeadPerLayer(Net):
    def __init__(self):
        super().__init__("gin")
        self.heads = nn.ModuleList([nn.Linear(16, 2), nn.Linear(16, 2)])
        del self.head

    def forward(self, x, edge_index, batch):
        score = None
        for conv, norm, head in zip(self.convs, self.norms, self.heads, strict=True):
            x = norm(conv(x, edge_index)).relu()
            out = head(gnn.global_add_pool(x, batch))
            score = out if score is None else score.add_(out)
        return score


class MLPHead(Net):
    def __init__(self):
        super().__init__("sage")
        self.head = nn.Sequential(nn.Linear(16, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))

    def forward(self, x, edge_index, batch):
        embedding = self.embed(x, edge_index, batch)
        return {"embedding": embedding, "logits": self.head(embedding)}


class Squashed(Net):
    """Its logits are not the head's output, and come second in a tuple."""

    def forward(self, x, edge_index, batch):
        embedding = self.embed(x, edge_index, batch)
        return embedding, 5 * self.head(embedding).tanh()


class Molecular(nn.Module):
    """Integer node and edge features through embeddings, as in OGB."""

    features = ogmm.Features.categorical([TYPES, 3])
    edge_features = ogmm.Features.categorical([3])

    def __init__(self):
        super().__init__()
        self.atoms = nn.ModuleList([nn.Embedding(TYPES, 16), nn.Embedding(3, 16)])
        self.bonds = nn.Embedding(3, 16)
        self.conv, self.norm, self.head = (
            gnn.GINEConv(mlp(16, 16)),
            nn.BatchNorm1d(16),
            nn.Linear(16, 2),
        )

    def forward(self, x, edge_index, edge_attr, batch):
        x = sum(embed(x[:, i]) for i, embed in enumerate(self.atoms))
        x = self.norm(self.conv(x, edge_index, self.bonds(edge_attr[:, 0]))).relu()
        return self.head(gnn.global_mean_pool(x, batch))


def chain(types, label=None, width=TYPES):
    ends = torch.arange(len(types) - 1)
    edge_index = torch.stack([torch.cat([ends, ends + 1]), torch.cat([ends + 1, ends])])
    x = F.one_hot(torch.as_tensor(types), width).float()
    return Data(x=x, edge_index=edge_index, y=None if label is None else torch.tensor([label]))


def task(count=120, seed=0, share=0.5, rest=(0.15, 0.15), flipped=False):
    """Chains whose class says whether type 0 or type 1 is common; types 2 and 3 mark the domain."""
    generator = torch.Generator().manual_seed(seed)
    graphs = []
    for _ in range(count):
        label = int(torch.rand((), generator=generator) < share)
        mix = torch.tensor([*([0.2, 0.5] if label != flipped else [0.5, 0.2]), *rest])
        size = int(torch.randint(12, 25, (), generator=generator))
        graphs.append(chain(torch.multinomial(mix, size, True, generator=generator), label))
    return graphs


def as_molecules(graphs):
    return [
        Data(
            x=torch.stack([g.x.argmax(1), torch.arange(g.num_nodes) % 3], 1),
            edge_index=g.edge_index,
            edge_attr=g.edge_index.sum(0)[:, None] % 3,
            y=g.y,
        )
        for g in graphs
    ]


def run(model, batch):
    """The model's own forward pass, as log-probabilities."""
    if isinstance(model, TakesData):
        out = model(batch.clone())
    elif isinstance(model, Molecular):
        out = model(batch.x, batch.edge_index, batch.edge_attr, batch.batch)
    else:
        out = model(batch.x, batch.edge_index, batch.batch)
    out = out["logits"] if isinstance(out, dict) else out[1] if isinstance(out, tuple) else out
    kind = getattr(model, "output", "logits")
    if kind in ("logit", "prob"):
        second = (out.sigmoid() if kind == "logit" else out).view(-1, 1)
        return torch.cat([1 - second, second], 1).clamp(min=1e-12).log()
    return out.clamp(min=1e-12).log() if kind == "probs" else out.log_softmax(1)


def trained(build, graphs=None, steps=50, seed=0):
    torch.manual_seed(seed)
    model = build()
    batch = Batch.from_data_list(graphs or task())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        F.nll_loss(run(model, batch), batch.y).backward()
        optimizer.step()
    return model.eval()


def expert(layer="gcn", graphs=None, name=None, seed=0, classes=None, **options):
    model = trained(lambda: Net(layer, **options), graphs, seed=seed)
    return ogmm.Expert(model, FEATURES, name or layer, classes=classes)


def accuracy(model, graphs):
    labels = torch.cat([graph.y for graph in graphs])
    return (model.predict_proba(graphs).argmax(1) == labels).float().mean().item()


def quick(method):
    """Settings that make a merge take a moment."""
    synthesis = {"synthesis": {"graphs": 8, "steps": 5}}
    return {
        "ensemble": {},
        "max-confidence": {},
        "uniform-soup": {},
        "multi-gfkd": {**synthesis, "schedule": {"steps": 5}},
    }.get(method, synthesis)


def write_gin(path, graphs):
    """Save graphs as GIN text."""
    lines = [str(len(graphs))]
    for graph in graphs:
        lines.append(f"{graph.num_nodes} {int(graph.y)}")
        for node, kind in enumerate(graph.x.argmax(1).tolist()):
            neighbours = graph.edge_index[1, graph.edge_index[0] == node].tolist()
            lines.append(" ".join(map(str, [kind, len(neighbours), *neighbours])))
    path.write_text("\n".join(lines) + "\n")
