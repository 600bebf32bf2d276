"""scikit-learn's estimator checks, on every public estimator of feature matrices."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from qsvd import learn

ESTIMATORS = [
    learn.PLS(max_components=3),
    learn.PLS(2),
    learn.PLSDA(max_components=3),
    learn.PLSDA(2),
    learn.SIMCA(),
    learn.CorrelationFilter(),
    learn.KernelDiscriminant(),
    learn.KernelRegression(),
    learn.MahalanobisSelector(),
    learn.ValidatedNetwork(decays=[0.01], lengths=[30]),
]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_passes_sklearn_check(estimator, check):
    check(estimator)


def test_every_public_estimator_is_checked():
    exports = [getattr(learn, name) for name in learn.__all__]
    expected = {cls for cls in exports if cls.__module__.startswith("qsvd.learn.estimators.")}
    assert {type(estimator) for estimator in ESTIMATORS} == expected
