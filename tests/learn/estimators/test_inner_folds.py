"""The classifiers' inner cross-validation splits by group, and weights the classes equally."""

import numpy as np
import pytest

from qsvd.learn import PLSDA, SIMCA, KernelDiscriminant, ValidatedNetwork


@pytest.mark.parametrize(
    "classifier", [KernelDiscriminant(), PLSDA(), SIMCA(), ValidatedNetwork(decays=[0.001, 100])]
)
def test_groups_prevent_overconfidence_from_specimen_leakage(classifier):
    """The labels are independent of the features, and each specimen has six noisy copies."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(24), 6)
    rows = rng.normal(size=(24, 40))[groups] + 0.05 * rng.normal(size=(144, 40))

    def confidence(groups_given):
        return classifier.fit(rows, groups % 2, groups_given).predict_proba(rows).max(axis=1).mean()

    assert confidence(None) > 0.95
    assert confidence(groups) < 0.8


@pytest.mark.parametrize("classifier", [KernelDiscriminant(), PLSDA()])
def test_rare_class_counts_as_much_as_a_common_one(classifier):
    rng = np.random.default_rng(0)
    labels, y_true = (np.arange(1100) % 11 == 0).astype(int), np.arange(2000) % 2
    rows, new = (rng.normal(size=(len(y), 2)) + y[:, None] for y in (labels, y_true))
    assert classifier.fit(rows, labels).predict(new).mean() == pytest.approx(0.5, abs=0.1)
