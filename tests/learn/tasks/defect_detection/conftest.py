import pytest

from defects import make_detector, make_specimens


@pytest.fixture(scope="module", autouse=True)
def use_short_training(short_training):
    """Apply `short_training` to every test in this directory."""


@pytest.fixture(scope="module")
def trained(short_training):
    images, labels, masks = make_specimens()
    return make_detector().fit(images, labels, defect_masks=masks)
