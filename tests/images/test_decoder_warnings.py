"""Decoder warnings include the file path, and Pillow's image size warning is suppressed."""

import io
import logging
import struct
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from qsvd import read_image

# Exif data with one tag whose 100-byte value is at an offset past the end of the data.
TRUNCATED_EXIF = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 1, 270, 2, 100, 5000)


def test_concurrent_warnings_name_their_own_files(tmp_path):
    paths = [tmp_path / f"{index}.jpg" for index in range(20)]
    for index, path in enumerate(paths):
        Image.new("L", (8, 8)).save(path, exif=TRUNCATED_EXIF if index % 2 else b"")
    with (
        warnings.catch_warnings(record=True, action="default") as caught,
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(read_image, paths))
    assert {str(warning.message).split(": ")[0] for warning in caught} == {*map(str, paths[1::2])}


def test_log_record_names_its_file(tmp_path, caplog, monkeypatch):
    # The qsvd command disables this logger, possibly in an earlier test.
    monkeypatch.setattr(logging.getLogger("tifffile"), "disabled", False)
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        np.zeros((8, 8), np.uint8),
        description='{"shape": [9, 9]}',
        metadata=None,
    )
    read_image(path)
    assert caplog.messages
    assert all(message.startswith(str(path)) for message in caplog.messages)


def test_pillow_size_warning_is_suppressed_only_inside_qsvd(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    Image.new("L", (8, 8)).save(path := tmp_path / "a.png")
    assert read_image(path).shape == (8, 8)
    with pytest.warns(Image.DecompressionBombWarning):
        Image.open(io.BytesIO(path.read_bytes()))
