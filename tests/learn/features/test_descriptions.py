from pathlib import Path

import numpy as np
import pytest

from qsvd.learn import (
    ColorFeatures,
    FourierFeatures,
    GLCMFeatures,
    MIAFeatures,
    PixelFeatures,
    SpectrumFeatures,
    SurfaceFeatures,
    WaveletFeatures,
    load,
)


@pytest.mark.parametrize(
    "features",
    [
        SurfaceFeatures(frame_statistics=True),
        SpectrumFeatures(8, variation=True),
        GLCMFeatures([(0, 1), (1, -1)], features=None, channels="opponent"),
        GLCMFeatures(features=None, average=True),
        FourierFeatures(),
        WaveletFeatures(),
        WaveletFeatures(levels=2, packet=True),
        MIAFeatures(),
        PixelFeatures(4),
    ],
)
def test_every_feature_has_unique_description(features):
    descriptions = [features.describe(name) for name in features.feature_names()]
    assert len(set(descriptions)) == len(descriptions)
    assert [text for text in descriptions if "_" in text or " " not in text] == []


@pytest.mark.parametrize(
    ("color", "name"),
    [
        ((140, 60, 60), "dark red"),
        ((215, 150, 150), "pink"),
        ((60, 110, 40), "dark green"),
        ((250, 250, 250), "near-white"),
        ((110, 80, 40), "dark brown"),
    ],
)
def test_uniform_color_fills_palette_bin_with_expected_name(color, name):
    features = ColorFeatures()
    values = features.to_display_units(features.transform([np.full((8, 8, 3), color, np.uint8)]))[0]
    names = features.feature_names()
    percentages = {
        n: value for n, value in zip(names, values, strict=True) if n.startswith("palette")
    }
    assert sum(percentages.values()) == pytest.approx(100, abs=0.01)
    assert f"of {name} pixels" in features.describe(max(percentages, key=percentages.get))


def test_specs_give_family_level_and_noise_floor():
    specs = {spec.name: spec for spec in SurfaceFeatures().get_feature_specs()}
    for name, expected in {
        "palette_0_0_0": ("color", None, 0.02),
        "color_red_p2": ("color", None, 1),
        "spectrum_x1_luma_1_mean": ("spectrum", 0, 0.02),
        "filters_x8_luma_dx_size": ("filters", 3, 0.02),
    }.items():
        assert (specs[name].family, specs[name].level, specs[name].noise_floor) == expected


def test_unselected_features_keep_their_descriptions():
    features = SurfaceFeatures()
    selected = load(
        Path(__file__).parents[1] / "serialization/models/version4/short_list.qsvd"
    ).features_
    assert len(selected.feature_names()) < 960
    assert selected.describe("patterns_x1_darker_0") == features.describe("patterns_x1_darker_0")
    assert selected.describe("unknown") == "unknown"
