import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

from ogmm.evaluation.bootstrap import Gain, paired_gain

LABELS = torch.tensor([0] * 300 + [1] * 60 + [3] * 40)


def guesses(skill, seed):
    right = torch.rand(len(LABELS), generator=torch.Generator().manual_seed(seed)) < skill
    return torch.where(right, LABELS, (LABELS == 0).long())


def test_it_matches_a_bootstrap_that_resamples_the_graphs_themselves():
    ours, theirs = guesses(0.8, 0), guesses(0.7, 1)
    wins = ((ours == LABELS).int() - (theirs == LABELS).int()).numpy()
    rng = np.random.default_rng(1)
    groups = [wins[label == LABELS] for label in LABELS.unique()]
    resampled = np.mean([rng.choice(g, (4000, len(g))).mean(1) for g in groups], axis=0)

    gain = paired_gain(ours, theirs, LABELS)

    expected = balanced_accuracy_score(LABELS, ours) - balanced_accuracy_score(LABELS, theirs)
    assert gain.value == pytest.approx(expected)
    assert [gain.low, gain.high] == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.01)


def test_shared_errors_add_no_uncertainty():
    assert paired_gain(guesses(0.6, 0), guesses(0.6, 0), LABELS) == Gain(0, 0, 0)


def test_the_seed_fixes_the_interval():
    first, again, other = (
        paired_gain(guesses(0.8, 0), guesses(0.7, 1), LABELS, seed) for seed in (0, 0, 1)
    )
    assert first == again != other
