"""Detects incomplete JPEG files, which libjpeg would decode without an error."""

import os
from typing import IO, Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

END_MARKER = b"\xff\xd9"
_UNWRITTEN_TAIL_BYTES = 16
_MIN_HOLE_BYTES = 64
_FILL_LEVEL = 128  # libjpeg gives this value to the pixels whose data is missing.
_PROBE = bytes(range(37, 255, 3))  # Arbitrary scan data that contains no marker.


def reject_unwritten_tail(file: IO[bytes]) -> None:
    """Raise EOFError if a JPEG ends in zero bytes and has no end-of-image marker.

    Cameras preallocate the file, and the unwritten zeros would decode as pixels. ``file`` must be
    positioned at the start of the scan data.
    """
    scan_offset = file.tell()
    file.seek(-_UNWRITTEN_TAIL_BYTES, os.SEEK_END)
    if not any(file.read()):
        file.seek(scan_offset)
        if END_MARKER not in file.read():
            raise EOFError("the end of the file has not been written")
    file.seek(scan_offset)


def decode_complete_jpeg(data: bytes) -> NDArray[Any]:
    """Decode a JPEG that has an end marker. Raise EOFError if scan data is missing before it."""
    pixels, end = np.asarray(imagecodecs.jpeg_decode(data)), data.rfind(END_MARKER)

    def is_decoded_from(offset: int) -> bool:
        """Return whether the decoder reads the scan data from byte ``offset`` onwards.

        Replace ``data[offset:end]`` with `_PROBE`, and test whether the decoded pixels change.
        """
        probed = imagecodecs.jpeg_decode(data[:offset] + _PROBE + data[end:])
        return not np.array_equal(probed, pixels)

    is_incomplete = (pixels[-1, -1] == _FILL_LEVEL).all() and is_decoded_from(end)
    if data.endswith(bytes(_MIN_HOLE_BYTES), 0, end):
        # The scan data ends in zero bytes. They replace lost data if the decoder reads the first
        # zeros but completes the image before the last ones. In a valid file, it reads either all
        # of the zeros (a uniform region) or none (padding).
        first_zero = len(data[:end].rstrip(b"\0"))
        is_incomplete |= is_decoded_from(first_zero + 8) and not is_decoded_from(end - 8)
    if is_incomplete:
        raise EOFError("the image data is incomplete")
    return pixels
