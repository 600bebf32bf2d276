"""Validation of image sequences."""

import pytest
from PIL import Image

from qsvd.images.sources import as_image_list
from surfaces import make_surface

RGB = make_surface("fine", 0)


@pytest.mark.parametrize("image", [RGB, RGB[..., 0], "a.png", Image.fromarray(RGB)])
def test_single_image_is_rejected_as_image_list(image):
    with pytest.raises(ValueError, match=r"Pass \[image\]"):
        as_image_list(image)
