import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cross_decomposition import PLSRegression

from qsvd.learn import PLSDA
from qsvd.learn.data.folds import make_inner_splits


@pytest.mark.parametrize("n_features", [6, 200])
@pytest.mark.parametrize("scale", [True, False])
def test_plsda_matches_pls_regression_on_one_hot_labels(n_features, scale, make_clusters):
    X, y = make_clusters([15] * 3, n_features)
    model = PLSDA(4, scale=scale).fit(X, y)
    scaled = X / X.std(axis=0) if scale else X
    reference = PLSRegression(4, scale=False, tol=1e-16, max_iter=9999).fit(scaled, np.eye(3)[y])
    assert_allclose(model.decision_function(X), reference.predict(scaled), atol=1e-3)
    assert_allclose(abs(model.x_loadings_), abs(reference.x_loadings_), atol=1e-3 * scaled.std())
    assert_allclose(model.transform(X), model.x_scores_)
    explained = (reference.x_scores_**2).sum(axis=0) * (reference.y_loadings_**2).sum(axis=0)
    expected_vip = np.sqrt(n_features * (reference.x_weights_**2 @ explained) / explained.sum())
    assert_allclose(model.vip_, expected_vip, atol=1e-3)


def test_component_count_is_selected_by_grouped_cross_validation(make_clusters):
    X, y = make_clusters([20] * 3, separation=0.7)
    groups = np.arange(60) // 4
    model = PLSDA().fit(X, y, groups)
    for n_components, accuracy in enumerate(model.cv_accuracy_, 1):
        is_correct = [
            PLSDA(n_components).fit(X[train], y[train]).predict(X[test]) == y[test]
            for train, test in make_inner_splits(y, groups)
        ]
        assert accuracy == pytest.approx(np.concatenate(is_correct).mean())
    assert model.n_components_ == 1 + model.cv_accuracy_.round(9).argmax()


def test_groups_prevent_leakage_between_near_duplicates():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    X = rng.normal(size=(40, 100))[groups] + rng.normal(0, 0.01, (200, 100))
    assert PLSDA().fit(X, groups % 2).cv_accuracy_.max() > 0.95
    grouped = PLSDA().fit(X, groups % 2, groups)
    assert grouped.cv_accuracy_.max() < 0.7
    assert np.median(grouped.predict_proba(rng.normal(size=(99, 100))).max(axis=1)) < 0.7


def test_recall_is_balanced_for_imbalanced_classes(make_clusters):
    model = PLSDA().fit(*make_clusters([400, 20], separation=0.5))
    X, y = make_clusters([500, 500], seed=1, separation=0.5)
    recalls = [np.mean(model.predict(X[y == label]) == label) for label in (0, 1)]
    assert min(recalls) > 0.7


@pytest.mark.parametrize(("name", "value"), [("n_components", 0), ("max_components", 1.5)])
def test_invalid_parameter_raises(name, value, make_clusters):
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        PLSDA(**{name: value}).fit(*make_clusters([5, 5]))
