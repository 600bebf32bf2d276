"""Colour calibration, alone and inside a grader."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from qsvd.learn import ColorCalibration, make_grader
from surfaces import make_surfaces

NEW, NEW_LABELS = make_surfaces(20, seed=1)


def map_camera_colors(colors):
    """The quadratic map from a simulated camera's colours to the true colours."""
    return 0.6 * colors + 0.2 * colors**2 + 0.1 * np.roll(colors, 1, axis=-1)


def test_calibration_recovers_a_polynomial():
    chart = np.random.default_rng(0).uniform(size=(24, 3))
    for calibration in (
        ColorCalibration().fit(chart, map_camera_colors(chart)),
        ColorCalibration(255 * chart, 65535 * map_camera_colors(chart), degree=3).fit(NEW),
    ):
        assert calibration.error_ < 1e-6
        assert_allclose(calibration.transform(chart), map_camera_colors(chart), atol=1e-9)
        assert_allclose(
            calibration.transform(NEW[:1])[0], map_camera_colors(NEW[0] / 255), atol=1e-6
        )


def test_grader_calibrates_before_it_measures():
    chart = np.random.default_rng(0).uniform(size=(24, 3))
    grader = clone(
        make_grader(
            "valous", tile=8, calibration=ColorCalibration().fit(chart, map_camera_colors(chart))
        )
    )
    grader.fit(NEW[::6], NEW_LABELS[::6])
    expected = grader.features_.transform([map_camera_colors(NEW[0] / 255)])
    assert_allclose(grader.transform(NEW[:1]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("chart", "message"),
    [
        (np.random.default_rng(0).uniform(size=(6, 3)), "Give 10 or more"),
        (np.linspace(0, 1, 24)[:, None] * np.ones(3), "varied hue"),
        (np.full((24, 3), np.nan), "Give them in 0..1"),
        (np.ones((24, 2)), "shape"),
    ],
)
def test_invalid_chart_is_rejected(chart, message):
    with pytest.raises(ValueError, match=message):
        ColorCalibration().fit(chart, chart)
