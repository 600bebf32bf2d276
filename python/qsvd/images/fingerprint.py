"""Fingerprints for detecting duplicate images: a digest, a perceptual signature and a patch.

The signature is a high-pass filtered 32 x 32 thumbnail. Its values are saturated with tanh, so that
a background common to all images cannot outweigh the specimen. It is robust to changes of bit
depth, file format, size and brightness. The registration patch identifies shifted copies.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import ndimage

from qsvd.images.channels import is_gray
from qsvd.images.picture import Picture
from qsvd.images.registration import Patch, extract_patch

_THUMBNAIL_SIZE = 32


class Fingerprint(NamedTuple):
    """The data of one image that duplicate detection compares.

    ``digest`` is the SHA-256 of the 16-bit pixels, ``signature`` has unit norm or is zero, and
    ``shape`` is the height and width of the region that ``patch`` was extracted from.
    """

    digest: str
    signature: NDArray[np.float32]
    patch: Patch
    shape: tuple[int, int]


def compute_fingerprint(image: Picture) -> Fingerprint:
    """Return the digest, the perceptual signature and the registration patch of ``image``."""
    pixels = np.atleast_3d(image.pixels)
    digest = hashlib.sha256(repr(image.shape).encode())
    channels = pixels[..., :1] if is_gray(image.pixels) else pixels
    for chunk in np.array_split(channels, 1 + channels.size // 2**16):
        levels = np.rint(chunk * np.float32(65535)) if chunk.dtype.kind == "f" else chunk
        gain = 1 if chunk.dtype.kind == "f" else 65535 // image.white
        digest.update(np.multiply(levels, gain, dtype=np.uint16, casting="unsafe", order="C").data)
    cropped = image.crop_to_mask()
    green = np.atleast_3d(cropped.pixels)[..., pixels.shape[2] // 2].astype(np.float32)
    green_image = PIL.Image.fromarray(green)
    thumbnail = np.asarray(
        green_image.resize((_THUMBNAIL_SIZE, _THUMBNAIL_SIZE), PIL.Image.Resampling.BILINEAR)
    )
    high_pass = (thumbnail - ndimage.uniform_filter(thumbnail, 3)) * (255 / (thumbnail.max() or 1))
    signature = np.tanh(high_pass * (np.abs(high_pass) > 1e-3))
    signature /= np.linalg.norm(signature) or 1
    patch = extract_patch(green, cropped.mask)
    return Fingerprint(digest.hexdigest(), signature, patch, cropped.shape)
