import numpy as np

from qsvd.images.picture import Picture
from qsvd.learn.data.image_cache import ImageCache


def test_values_are_stored_until_the_cache_is_full():
    cache, array = ImageCache(300), np.zeros((10, 10), np.uint8)
    values = {
        "views": (array[:1], array[1:2]),  # They keep the whole array allocated, once.
        "image": Picture(array, array == 0, "image"),
        "array": array[:1].copy(),
    }
    for key, value in values.items():
        assert cache.get_or_compute(key, lambda value=value: value) is value
    assert cache.get_or_compute("views", list) is values["views"]
    assert cache.get("image") is values["image"]
    assert cache.get("array") is None
