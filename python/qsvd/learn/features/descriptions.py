"""Descriptions of the `SurfaceFeatures` columns, for report readers who do not know the method."""

import colorsys
from itertools import pairwise, product

import numpy as np

from qsvd.images.color import CHANNEL_AXES

CHANNEL_DESCRIPTIONS = {"luma": "brightness", "redgreen": "redness", "yellowblue": "yellowness"}
# Maps the name of each colour histogram feature to its (luma, red-green, yellow-blue) bin indices.
PALETTE_BINS = {"palette_{}_{}_{}".format(*index): index for index in np.ndindex(4, 9, 9)}

_COLOR_QUANTITIES = {
    **CHANNEL_DESCRIPTIONS,
    **{name: f"{name} level" for name in ("red", "green", "blue")},
    "redgreen_percent": "redness relative to brightness",
    "yellowblue_percent": "yellowness relative to brightness",
    "chroma": "colour saturation",
}
_COLOR_STATISTICS = {
    "mean": "mean {}",
    "sd": "variation in {}",
    "p50": "median {}",
    **{f"p{p}": f"{{}} that {p}% of the surface stays below" for p in (2, 10, 25)},
    **{f"p{p}": f"{{}} that {100 - p}% of the surface exceeds" for p in (75, 90, 98)},
}
_LOCAL_STATISTICS = {
    "mean": "{}",
    "sd": "local variation of the {}",
    "p10": "local low (10th percentile) of the {}",
    "p90": "local high (90th percentile) of the {}",
    "max": "local maximum of the {}",
}
_DERIVATIVES = {
    "dx": "vertical edges",
    "dy": "horizontal edges",
    "dxx": "vertical lines",
    "dyy": "horizontal lines",
    "dxy": "diagonal lines",
    "laplacian": "spots",
}
# In these templates, {0} is the channel, and {1} is the next channel in cyclic order.
_FILTER_STATISTICS = {
    **{f"{name}_size": f"strength of {text} in {{0}}" for name, text in _DERIVATIVES.items()},
    **{
        f"{name}_peak": f"prominence of the strongest {text} in {{0}}"
        for name, text in _DERIVATIVES.items()
    },
    "skew": "excess depth of dips over peaks in {0}",
    "sign": "excess width of dips over peaks in {0}",
    "saddle": "excess of streaks over round spots in {0}",
    "slope": "excess of smooth shading over spots in {0}",
    "coherence": "directionality of the texture in {0}",
    "with_next": "correlation of spots in {0} with spots in {1}",
    "edges_by_value": "roughness of {0} in areas of high {0}",
    "edges_by_next": "roughness of {0} in areas of high {1}",
}
_TILE_QUANTITIES = {
    "coherence": "directionality of the texture",
    "edges": "strength of edges",
    "spots": "strength of spots relative to edges",
    "sign": "excess of dark spots over bright spots",
    "chroma": "strength of colour edges",
}
_SPECTRUM_CHANNELS = {"luma": "brightness", "chroma": "colour"}
_SPECTRUM_BINS = {
    "1": "contrast of the main pattern",
    "2": "contrast of the second pattern",
    "3": "contrast of the third pattern",
    "4": "contrast of the fourth pattern",
    "5to6": "irregular detail",
    "7to8": "finest irregular detail",
}
# In these templates, {0} is "brighter" or "darker": the neighbours relative to the centre pixel.
# {1} is "dark" or "bright" respectively: the centre pixel relative to its neighbours.
_LOCAL_PATTERNS = {
    "0": "with no clearly {0} neighbour",
    **{str(count): f"with {count} adjacent {{0}} neighbours out of 8" for count in range(1, 8)},
    "8": "that are isolated {1} spots",
    "mixed": "with scattered {0} neighbours",
}
# Maps the upper limit of each hue range, in degrees, to the colour name.
_HUE_NAMES = {18: "red", 42: "orange", 68: "yellow", 165: "green", 200: "blue-green", 260: "blue"}
_HUE_NAMES |= {320: "purple", 345: "crimson", 361: "red"}


def describe_texture_features(level: int) -> dict[str, str]:
    """Return the descriptions, by name, of the texture features at one pyramid ``level``."""
    divisor, descriptions = 2**level, {}
    filter_scale, tile_scale = (f"at about {side * divisor} pixels" for side in (3, 8))
    for channel, next_channel in pairwise([*CHANNEL_DESCRIPTIONS, "luma"]):
        channels = CHANNEL_DESCRIPTIONS[channel], CHANNEL_DESCRIPTIONS[next_channel]
        for statistic, template in _FILTER_STATISTICS.items():
            name = f"filters_x{divisor}_{channel}_{statistic}"
            descriptions[name] = f"{template.format(*channels)}, {filter_scale}"
    for statistic, template in _LOCAL_STATISTICS.items():
        for quantity, text in _TILE_QUANTITIES.items():
            name = f"filters_x{divisor}_tile_{quantity}_{statistic}"
            descriptions[name] = f"{template.format(text)}, {filter_scale}"
        for channel, ranks in product(_SPECTRUM_CHANNELS, _SPECTRUM_BINS):
            name = f"spectrum_x{divisor}_{channel}_{ranks}_{statistic}"
            text = f"{_SPECTRUM_BINS[ranks]} in {_SPECTRUM_CHANNELS[channel]}"
            descriptions[name] = f"{template.format(text)}, {tile_scale}"
    for comparison, shade in (("brighter", "dark"), ("darker", "bright")):
        for pattern, template in _LOCAL_PATTERNS.items():
            name = f"patterns_x{divisor}_{comparison}_{pattern}"
            text = template.format(comparison, shade)
            descriptions[name] = f"fraction of points {text}, {filter_scale}, in percent"
    return descriptions


def describe_color_features(palette_gain: float, palette_knee: float) -> dict[str, str]:
    """Return the descriptions, by name, of the colour statistics and colour histogram bins."""
    descriptions = {
        f"color_{quantity}_{statistic}": template.format(text)
        for quantity, text in _COLOR_QUANTITIES.items()
        for statistic, template in _COLOR_STATISTICS.items()
    }
    centers = _compute_bin_centers(palette_gain, palette_knee)
    for (name, (luma_bin, _, _)), rgb in zip(PALETTE_BINS.items(), centers, strict=True):
        color, values = _get_color_name(luma_bin, *rgb), "{:.0f}, {:.0f}, {:.0f}".format(*rgb)
        descriptions[name] = f"fraction of {color} pixels (near RGB {values}), in percent"
    return descriptions


def _compute_bin_centers(gain: float, knee: float) -> list[list[float]]:
    """Return the RGB colour, in 0..255, at the centre of each of the `PALETTE_BINS`."""
    indices = np.transpose(list(PALETTE_BINS.values()))
    # Luma bins 0 and 3 are centred on black and white; 35 and 220 are more typical of their pixels.
    luma = np.clip(85 * indices[0], 35, 220)
    offsets = indices[1:] / 8 - 0.5
    opponents = knee * offsets / (gain - np.abs(offsets))
    axes = np.array(CHANNEL_AXES)
    axes[1:] /= np.linalg.norm(axes[1:], axis=1, keepdims=True)
    return list(np.linalg.solve(axes, [luma, *opponents]).clip(0, 255).T.tolist())


def _get_color_name(luma_bin: int, red: float, green: float, blue: float) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    if saturation * value < 5:
        return ("near-black", "dark grey", "light grey", "near-white")[luma_bin]
    name = next(name for max_hue, name in _HUE_NAMES.items() if 360 * hue < max_hue)
    if luma_bin < 2:
        name = {"orange": "brown", "yellow": "olive"}.get(name, name)
    elif saturation < 0.6:
        name = {"red": "pink", "crimson": "rose", "orange": "beige"}.get(name, name)
    if saturation < 0.2:
        name = f"greyish {name}"
    return ("very dark ", "dark ", "", "pale ")[luma_bin] + name
