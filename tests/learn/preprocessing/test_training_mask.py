"""A model trained on masked images applies the common mask, or requires one for each image."""

import io
import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from qsvd.learn import Masked, evaluate, load, make_grader, save
from surfaces import make_surfaces

IMAGES, LABELS = make_surfaces(4, shape=(60, 70))
MASK = np.zeros((60, 70), bool)
MASK[6:50, 9:60] = True
INDIVIDUALLY_MASKED = [Masked(image, np.roll(MASK, index, 1)) for index, image in enumerate(IMAGES)]


def train_and_reload(images, path, **params):
    save(make_grader("glcm").set_params(**params).fit(images, LABELS), path)
    return load(path)


@pytest.mark.parametrize("scale", [1, 0.7])
@pytest.mark.parametrize(
    "apply_mask", [Masked, lambda image, mask: np.dstack([image, mask * np.uint8(255)])]
)
def test_common_mask_is_stored_and_applied(apply_mask, scale, tmp_path):
    masked = [apply_mask(image, MASK) for image in IMAGES]
    grader = train_and_reload(masked, tmp_path / "model", scale=scale)
    assert_allclose(grader.transform(IMAGES), grader.transform(masked))
    unmasked = grader.transform([Masked(IMAGES[0], np.ones_like(MASK))])
    assert_allclose(
        unmasked, train_and_reload(IMAGES, tmp_path / "other", scale=scale).transform(IMAGES[:1])
    )
    with pytest.raises(ValueError, match=r"Image 0.*mask.*70 x 60"):
        grader.predict([IMAGES[0][1:]])


def test_mask_is_required_if_training_masks_differ(tmp_path):
    grader = train_and_reload(INDIVIDUALLY_MASKED, tmp_path / "model")
    first, second = grader.grade([INDIVIDUALLY_MASKED[0], IMAGES[0]])
    assert first.label == LABELS[0]
    assert re.search("Image 1.*mask", str(second))
    with pytest.raises(ValueError, match=r"Image 12.*mask"):
        evaluate(grader, INDIVIDUALLY_MASKED, LABELS, test=make_surfaces(2, 1, shape=(60, 70)))


def test_mask_is_not_required_if_a_training_image_had_none(tmp_path):
    grader = train_and_reload([*INDIVIDUALLY_MASKED[:-1], IMAGES[-1]], tmp_path / "model")
    assert len(grader.predict(IMAGES)) == len(IMAGES)


def test_stdin_line_gives_mask_path_after_tab(run_qsvd, monkeypatch):
    train_and_reload(INDIVIDUALLY_MASKED, "model")
    Image.fromarray(IMAGES[0]).save("a b.png")
    Image.fromarray(MASK).save("mask.png")
    lines = b'a b.png\tmask.png\na b.png\n"a b.png"\t"mask.png"\r\n'
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines)))
    output, errors = run_qsvd("predict", "model", "-", status=1)
    assert [row.split(",")[1] for row in output.splitlines()[1:]] == [LABELS[0], "", LABELS[0]]
    assert re.search(r"a b\.png.*mask", errors)
    assert "each image needs one" in run_qsvd("info", "model")[0]
