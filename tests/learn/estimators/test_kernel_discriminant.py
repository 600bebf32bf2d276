"""The default classifier, on feature matrices."""

import numpy as np

from qsvd.learn import KernelDiscriminant


def test_almost_constant_feature_cannot_dominate():
    labels = np.arange(40) % 2
    rows = np.random.default_rng(0).normal(size=(40, 6)) + 4 * labels[:, None]
    rows[:, 0] = 1e-9 * labels
    classifier = KernelDiscriminant().fit(rows, labels, floors=np.full(6, 0.02))
    rows[:, 0] = 0.01
    assert classifier.score(rows, labels) == 1


def test_probabilities_are_calibrated():
    labels, excess = np.arange(3000) % 3, []
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(3000, 12)) + 1.2 * np.eye(12)[labels]
        classifier = KernelDiscriminant().fit(rows[:300], labels[:300])
        confidence = classifier.predict_proba(rows[300:]).max(axis=1).mean()
        excess.append(confidence - classifier.score(rows[300:], labels[300:]))
    assert abs(np.mean(excess)) < 0.025
    assert np.std(excess) < 0.04  # An accuracy from 300 rows has a standard error of 0.027.


def test_bimodal_classes_are_separated():
    rows = (
        np.random.default_rng(1).choice([-2, 2], (200, 2))
        + np.random.default_rng(0).normal(size=(200, 2)) / 2
    )
    labels = rows.prod(axis=1) > 0
    assert KernelDiscriminant().fit(rows[:100], labels[:100]).score(rows[100:], labels[100:]) > 0.95
