import torch
from torch_geometric.data import Batch

import ogmm
from ogmm.experts.moments import Statistics, mean_and_variance
from tests import zoo


def test_settled_statistics_are_right_after_only_two_steps():
    model, batch = zoo.Net().train(), Batch.from_data_list(zoo.task())
    for _ in range(2):
        zoo.run(model, batch)
    expert = ogmm.Expert(model, zoo.FEATURES, norms=["norms.0"])
    rows = expert.read(batch, ["norms.0"]).inputs["norms.0"]
    settled = Statistics(expert)
    torch.testing.assert_close(
        (settled.mean, settled.var), (rows.mean(0), rows.var(0)), atol=1e-4, rtol=1e-3
    )
    assert Statistics(expert, settled=False).var.min() > 0.8


def test_moments_add_up_to_the_statistics_of_the_batch(experts):
    batch, stored = Batch.from_data_list(zoo.task(10)), Statistics(experts[0])
    reading = experts[0].read(batch, experts[0].findings.norms)
    z = (torch.cat(list(reading.inputs.values()), 1) - stored.mean) / stored.std
    found = mean_and_variance(stored.moments(reading, batch).sum(0))
    torch.testing.assert_close(found, (z.mean(0), z.var(0, correction=0)), atol=1e-4, rtol=1e-4)
