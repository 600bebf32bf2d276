import numpy as np
from numpy.testing import assert_allclose

from qsvd.learn import evaluate, make_grader
from qsvd.report.feature_sections import rank_features
from qsvd.report.page import write_report


def test_features_are_ranked_by_correlation_if_labels_form_one_stratum(tmp_path):
    contrasts = np.linspace(0.2, 1, 12)
    images = np.random.default_rng(0).random((12, 32, 32)) * contrasts[:, None, None]
    result = evaluate(make_grader("glcm", target="number"), list(images), contrasts, folds=3)
    strata = result.plan.task.get_strata(contrasts)
    assert not strata.any()

    correlations = np.corrcoef(result.rows.T, contrasts)[-1, :-1]
    best = rank_features(result, strata)[0]
    assert_allclose(best["explained"], np.max(correlations**2), rtol=1e-6)

    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert best["description"] in page.partition("Most discriminative features")[2]
