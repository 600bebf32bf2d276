import numpy as np
import pytest

from qsvd.learn.estimators.tiles.stacking import DefectStackingModel


@pytest.mark.parametrize("tail_scale", [0.3, 1.5])
def test_false_positive_rate_does_not_grow_with_tile_count(tail_scale):
    rng, model = np.random.default_rng(0), DefectStackingModel()

    def make_pooled_logits(image_count, tile_count, defect_logit=0):
        logits = rng.exponential(tail_scale, (image_count, 1, 1, tile_count)) - 10
        logits[..., :4] += defect_logit * tail_scale / 1.5
        return np.array([model.pool_logits(image_logits) for image_logits in logits])

    def compute_positive_rate(*args):
        pooled = make_pooled_logits(*args)
        return np.mean(model.predict_proba(pooled, np.full((len(pooled), 2), 0.5))[:, 1] > 0.5)

    pooled = np.vstack([make_pooled_logits(400, 200), make_pooled_logits(400, 200, 12)])
    model.fit(pooled, np.full((800, 2), 0.5), np.repeat([0, 1], 400), np.ones(800))
    assert compute_positive_rate(500, 3200) < compute_positive_rate(500, 200) + 0.04
    assert compute_positive_rate(100, 3200, 18) > 0.95
