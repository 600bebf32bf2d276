"""Features of the whole image that the anomaly detectors compute anyway."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsvd.images.picture import Picture
from qsvd.learn.features.spec import FeatureSpec
from qsvd.learn.features.tiles.responses import DEFAULT_CONSTANTS, Responses, compute_responses
from qsvd.learn.features.transformer import ImageTransformer

_NOISE_FLOOR = 0.05  # The features are logarithms, so this is a change of 5%.


class DescriptorMeans(ImageTransformer):
    """The means over the cells of 32 descriptors of colour, energy, lines and edges."""

    constants: Mapping[str, float] = DEFAULT_CONSTANTS

    def measure(self, picture: Picture) -> NDArray[Any]:
        return compute_descriptor_means(compute_responses(picture, self.constants))

    def get_feature_specs(self) -> list[FeatureSpec]:
        return [
            FeatureSpec(f"cells_x{2**level}_{name}", "cells", description, level, _NOISE_FLOOR)
            for level in range(4)
            for name, description in _describe_level(level)
        ]


def compute_descriptor_means(responses: Responses) -> NDArray[np.float64]:
    """Return the features of `DescriptorMeans`, from an image's ``responses``."""
    weights = (responses.is_valid.ravel() / responses.is_valid.sum()).astype(np.float32)
    return np.asarray(responses.descriptors.reshape(-1, len(weights)) @ weights, np.float64)


def _describe_level(level: int) -> Iterator[tuple[str, str]]:
    """Yield the name and the description of a level's descriptors, in the kernel's order."""
    size = f"about {2 ** (level + 1)} pixels wide"
    for angle in (0, 45, 90, 135):
        yield f"energy_{angle}", f"Detail at {angle}°, {size}"
    if level > 0:
        for name in ("dark_lines", "bright_lines", "edges"):
            yield name, f"{name.replace('_', ' ').capitalize()}, {size}"
    if level == 1:
        yield from (("luma", "Brightness"), ("redgreen", "Redness"), ("yellowblue", "Yellowness"))
    if level in (1, 2):
        yield "redgreen_detail", f"Red-green detail, {size}"
        yield "yellowblue_detail", f"Yellow-blue detail, {size}"
