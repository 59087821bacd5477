import pytest
import torch
from sklearn import metrics

import ogmm
from ogmm.evaluation.metrics import score
from ogmm.evaluation.trust import trust_signals
from tests import zoo

GRAPHS = zoo.task(80, seed=7, share=0.7)


def test_scores_equal_scikit_learns():
    torch.manual_seed(0)
    log_probs, labels = torch.randn(200, 3).log_softmax(1), torch.randint(3, (200,))
    predicted = log_probs.argmax(1)
    assert score(log_probs, labels) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
            "precision": metrics.precision_score(labels, predicted, average="weighted"),
            "auroc": metrics.roc_auc_score(labels, log_probs.exp(), multi_class="ovr"),
        }
    )


def test_auroc_still_ranks_saturated_predictions():
    log_probs = torch.tensor([[0.0, 200], [0, 300]]).log_softmax(1)
    assert score(log_probs, torch.tensor([0, 1]))["auroc"] == 1


def test_a_merge_stands_beside_unmasked_experts_the_ensemble_and_the_majority(experts):
    merged = ogmm.merge(experts, "ogmm", labeled=GRAPHS)
    table = ogmm.evaluate(merged, GRAPHS)
    share = torch.cat([graph.y for graph in GRAPHS]).float().mean().item()
    models = [merged, *experts, ogmm.merge(experts, "ensemble")]
    assert list(table.index) == ["merge (ogmm)", "gcn", "gin", "sage", "ensemble", "majority class"]
    assert list(table["accuracy"]) == pytest.approx(
        [*(zoo.accuracy(m, GRAPHS) for m in models), share]
    )
    assert list(table.iloc[-1][["balanced_accuracy", "auroc"]]) == [0.5, 0.5]


def test_a_model_that_predicts_one_class_is_reported(experts):
    stuck = experts[0].with_weights({"head.bias": torch.tensor([99.0, 0])})
    with pytest.warns(ogmm.OGMMWarning, match="gcn: only one class is predicted"):
        ogmm.evaluate(stuck, GRAPHS)


def test_graphs_without_a_label_are_left_out(experts):
    with pytest.warns(ogmm.OGMMWarning, match="1 of 81 graphs have no label"):
        assert ogmm.evaluate(experts[0], [zoo.chain([0]), *GRAPHS])["graphs"].iloc[0] == 80


def test_trust_signals_rise_for_strange_graphs_and_split_experts(experts):
    def signals(company, graphs):
        merged = ogmm.merge(company, "ensemble")
        return trust_signals(merged, merged.survey(next(merged.batches(graphs))))

    assert signals(experts, [zoo.chain([2] * 15)])["unfamiliarity"] > signals(experts, GRAPHS)[
        "unfamiliarity"
    ].quantile(0.9)
    assert signals([experts[0]] * 2, GRAPHS)["disagreement"].max() == 0
    assert (
        signals([experts[0], zoo.expert(graphs=zoo.task(flipped=True))], GRAPHS)[
            "disagreement"
        ].mean()
        > 0.25
    )
