"""The threshold and the rule for blank frames, in every classifier that has a good class."""

import numpy as np
import pytest

from defects import make_specimens
from qsvd.learn import load, make_grader, save
from surfaces import make_surfaces

pytestmark = pytest.mark.usefixtures("short_training")
IMAGES, LABELS, _ = make_specimens(("good", "rust"), each=12)
PARAMS = {
    "default": {"levels": 1, "degradations": ()},
    "selection": {"levels": 1, "degradations": (), "select": 3},
    "local": {"recipe": "local", "levels": 1},
    "glcm": {"recipe": "glcm"},
}


@pytest.fixture(scope="module", params=PARAMS)
def trained(request, short_training):
    return make_grader(**PARAMS[request.param], n_jobs=1).fit(IMAGES, LABELS)


@pytest.mark.parametrize("rate", [{"catch": 0.9}, {"false_positive_rate": 0.25}])
def test_threshold_set_after_loading_equals_the_one_from_training(trained, rate, tmp_path):
    save(trained, tmp_path / "model")
    changed = load(tmp_path / "model").set_threshold(**rate)
    refitted = load(tmp_path / "model").set_params(**rate).fit(IMAGES, LABELS)
    assert changed.threshold_ == pytest.approx(refitted.threshold_)
    held_out = changed.held_out_scores_
    rates = held_out.compute_rates(held_out.scores >= changed.threshold_)
    assert rates["recall"].value >= rate.get("catch", 0)
    assert rates["false_positive_rate"].value <= rate.get("false_positive_rate", 1)
    is_rejected = 1 - changed.predict_proba(IMAGES)[:, changed.good_] >= changed.threshold_
    assert (changed.predict(IMAGES) == "rust").tolist() == is_rejected.tolist()
    assert changed.set_threshold().threshold_ is None


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (255, 0), (3, 4), (253, 4)])
def test_black_or_white_frame_is_never_good(trained, level, noise, monkeypatch):
    monkeypatch.setattr(trained, "threshold_", 2.0)
    frame = np.random.default_rng(0).normal(level, noise, (64, 72, 3)).clip(0, 255).astype("u1")
    (grade,) = trained.grade([frame])
    assert (grade.label, grade.unfamiliar) == ("rust", True)
    assert trained.predict([frame, IMAGES[0]]).tolist() == ["rust", "good"]


def test_rate_that_needs_more_images_leaves_the_threshold_unchanged(trained):
    with pytest.raises(ValueError, match=r"99 good images.*there are 12"):
        trained.set_threshold(false_positive_rate=0.01)
    assert trained.false_positive_rate is trained.threshold_ is None


def test_threshold_needs_a_good_class():
    images, labels = make_surfaces(6, textures=["coarse", "fine"])
    with pytest.raises(ValueError, match="--good NAME"):
        make_grader("glcm", catch=0.5).fit(images, labels)
    with pytest.raises(ValueError, match="--good NAME"):
        make_grader("glcm").fit(images, labels).set_threshold(catch=0.5)
    assert make_grader("glcm", good="fine", catch=0.5).fit(images, labels).good_ == 1
