"""Builds ICC profiles from the colour metadata of image files, and converts pixels to sRGB."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from qsvd.images.errors import ImageError
from qsvd.images.samples import CHANNEL_COUNTS, ColorSpace, DecodedImage
from qsvd.linalg.rgb import get_white_level, is_uint8_or_uint16

# CIE xy chromaticities, in the order white point, red, green, blue.
_D65 = (0.3127, 0.3290)
_SRGB = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_ADOBE_RGB, _ADOBE_GAMMA = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256
# The next two tables are keyed by the ITU-T H.273 (CICP) code points for colour primaries and
# transfer functions; 2 means "unspecified". A gamma of None selects the sRGB transfer function,
# which image viewers also use in place of the video transfer functions.
_CICP_PRIMARIES = {
    1: _SRGB,
    2: _SRGB,
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_CICP_GAMMAS = {**dict.fromkeys((1, 2, 6, 13, 14, 15)), 4: 2.2, 5: 2.8, 8: 1.0}


def build_profile_from_chromaticities(
    color_space: ColorSpace, chromaticities: Sequence[float] | None, gamma: float | None
) -> bytes | None:
    """Return an ICC profile for ``chromaticities`` and the decoding ``gamma``, or None for sRGB.

    A parameter that is None defaults to sRGB. A gamma of 2.2 with sRGB primaries also counts as
    sRGB, because many encoders declare sRGB that way.
    """
    points = tuple(chromaticities) if chromaticities and min(chromaticities) > 0 else _SRGB
    has_srgb_primaries = color_space == "gray" or np.allclose(points, _SRGB, atol=0.003)
    if color_space not in ("gray", "rgb") or (
        has_srgb_primaries and (not gamma or abs(gamma - 2.2) < 0.03)
    ):
        return None
    return _build_profile(color_space, points, gamma or None)


def build_profile_from_cicp(color_space: ColorSpace, primaries: int, transfer: int) -> bytes | None:
    """Return the ICC profile for the H.273 code points of a PNG cICP chunk or an AVIF nclx box."""
    if primaries not in _CICP_PRIMARIES or transfer not in _CICP_GAMMAS:
        raise ImageError(
            f"has HDR or unsupported colour encoding (primaries {primaries}, transfer {transfer}), "
            "which has no unique conversion to sRGB. Export the image as sRGB."
        )
    return build_profile_from_chromaticities(
        color_space, _CICP_PRIMARIES[primaries], _CICP_GAMMAS[transfer]
    )


def build_profile_from_exif(
    color_space: ColorSpace, exif_color_space: object, interop_index: object
) -> bytes | None:
    """Return the Adobe RGB profile if the Exif tags declare that colour space, or else None."""
    is_adobe_rgb = exif_color_space == 2 or (exif_color_space != 1 and interop_index == "R03")
    if not is_adobe_rgb:
        return None
    return build_profile_from_chromaticities(color_space, _ADOBE_RGB, _ADOBE_GAMMA)


def convert_to_srgb(decoded: DecodedImage) -> NDArray[Any]:
    """Return sRGB or grey pixels (h, w, channels), keeping the dtype and the alpha channel."""
    values, color_space, profile = decoded.values, decoded.color_space, decoded.profile
    if profile is None and color_space in ("gray", "rgb"):
        return values
    color_count = CHANNEL_COUNTS[color_space]
    colors, alpha = values[..., :color_count], values[..., color_count:]
    white = get_white_level(values)
    # Ignore a profile for another colour space: an editor may keep the RGB profile after converting
    # an image to greyscale.
    profile_matches = profile and profile[16:20].strip().lower() == color_space.encode()
    if color_space == "lab":
        chroma = colors[..., 1:].view(f"i{colors.itemsize}") / 256 ** (colors.itemsize - 1)
        lab = np.dstack([colors[..., 0] * (100 / white), chroma]).astype(np.float32)
        colors = _apply_profile(lab, imagecodecs.cms_profile("lab4"), color_space, values.dtype)
    elif profile and profile_matches and values.dtype.kind == "f":
        converted = _apply_profile(colors.astype(np.float32), profile, color_space, np.float32)
        colors = converted[..., : 1 if color_space == "gray" else 3].clip(0, max(1, colors.max()))
    elif profile and profile_matches and is_uint8_or_uint16(values.dtype):
        if color_space == "gray":
            levels = np.arange(white + 1, dtype=values.dtype).reshape(1, -1)
            colors = _apply_profile(levels, profile, color_space, values.dtype)[0, :, 1][colors]
        else:
            colors = _apply_profile(colors, profile, color_space, values.dtype)
    elif color_space == "cmyk":
        rgb = (white - colors[..., :3]) * (1 - colors[..., 3:] / np.float32(white))
        colors = (rgb if white == 1 else np.rint(rgb)).astype(values.dtype)
    else:
        return values
    return np.concatenate([colors, alpha], axis=2) if alpha.size else colors


@lru_cache(maxsize=16)
def _build_profile(
    color_space: ColorSpace, points: tuple[float, ...], gamma: float | None
) -> bytes:
    levels = np.linspace(0, 1, 4096, dtype=np.float32)
    srgb_curve = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    profile_options: dict[str, Any] = (
        {"gamma": gamma} if gamma else {"transferfunction": srgb_curve}
    )
    white_point, *primaries = ([x, y, 1] for x, y in zip(points[::2], points[1::2], strict=True))
    if color_space == "rgb":
        profile_options["primaries"] = np.ravel(primaries).tolist()
    return bytes(imagecodecs.cms_profile(color_space, whitepoint=white_point, **profile_options))


def _apply_profile(
    colors: NDArray[Any], profile: bytes, color_space: ColorSpace, dtype: Any
) -> NDArray[Any]:
    try:
        converted = imagecodecs.cms_transform(
            np.ascontiguousarray(colors[..., 0] if colors.shape[2:] == (1,) else colors),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=color_space,
            outcolorspace="rgb",
            outdtype=dtype,
            # LittleCMS's optimised transform for greyscale loses precision in dark tones.
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if color_space == "gray" else None,
        )
    except imagecodecs.CmsError:
        raise ImageError("has a damaged colour profile. Export the image again, as sRGB.") from None
    return np.asarray(converted)
