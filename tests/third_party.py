"""Classes for four published MUTAG checkpoints, written from descriptions of their layers."""

import torch
from torch import nn
from torch_geometric import nn as gnn


class ThreeGCNs(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.convs = nn.ModuleList(gnn.GCNConv(width, hidden) for width in (7, hidden, hidden))
        self.mlps = nn.ModuleList([nn.Linear(hidden, 2)])

    def forward(self, data):
        x = data.x
        for conv in self.convs:
            x = conv(x, data.edge_index).relu()
        return self.mlps[0](gnn.global_mean_pool(x, data.batch))


class ThreeGINs(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(
            gnn.GINConv(
                nn.Sequential(
                    nn.Linear(width, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 128)
                )
            )
            for width in (7, 128, 128)
        )
        self.mlps = nn.ModuleList([nn.Linear(128, 2)])

    def forward(self, x, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index)
        return self.mlps[0](gnn.global_max_pool(x, batch))


class TwoPools(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = gnn.GCN(7, 64, 3, act=nn.LeakyReLU(0.01))
        self.lin, self.out = nn.Linear(128, 64), nn.Linear(64, 2)

    def forward(self, batch=None):
        x = self.conv(batch.x, batch.edge_index)
        pooled = torch.cat(
            [gnn.global_add_pool(x, batch.batch), gnn.global_mean_pool(x, batch.batch)], 1
        )
        logits = self.out(self.lin(pooled).relu())
        return {"embeds": pooled, "probs": logits.softmax(1), "logits": logits}


class OneLogit(nn.Module):
    def __init__(self):
        super().__init__()
        convs = {str(3 * i): gnn.GraphConv(width, 256) for i, width in enumerate((7, 256, 256))}
        self.GNN = nn.ModuleDict({"layers": nn.ModuleDict(convs)})
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(256, 1))

    def forward(self, x, edge_index, batch_idx):
        for index, conv in enumerate(self.GNN["layers"].values()):
            x = conv(x.relu() if index else x, edge_index)
        return self.head(gnn.global_mean_pool(x, batch_idx))
