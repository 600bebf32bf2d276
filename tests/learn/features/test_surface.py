"""Compares the compiled surface features with reference implementations in NumPy and SciPy."""

import pickle
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from qsvd.learn import ColorFeatures, Masked, SpectrumFeatures, SpectrumPyramid, SurfaceFeatures
from qsvd.learn.features.surface import FAMILIES
from surfaces import make_surface, make_surfaces, write_class_directories

IMAGE = np.dstack(
    [make_surface(texture, 1, (45, 71))[..., 0] for texture in ("fine", "coarse", "brushed")]
)
CHANNELS = ("luma", "redgreen", "yellowblue")
TRANSFORMERS = [SurfaceFeatures(), SpectrumPyramid(), ColorFeatures(), SpectrumFeatures(8)]


def measure_by_name(transformer, image):
    return dict(
        zip(transformer.get_feature_names_out(), transformer.transform([image])[0], strict=True)
    )


def assert_features(transformer, expected, atol=2e-4):
    actual = measure_by_name(transformer, IMAGE)
    assert_allclose([actual[name] for name in expected], list(expected.values()), atol=atol)


def compute_planes(divisor):
    h, w = IMAGE.shape[0] // divisor, IMAGE.shape[1] // divisor
    blocks = IMAGE[: h * divisor, : w * divisor].reshape(h, divisor, w, divisor, 3)
    r, g, b = np.moveaxis(blocks.mean(axis=(1, 3)), -1, 0)
    return 0.299 * r + 0.587 * g + 0.114 * b, (r - g) / 2**0.5, (r + g - 2 * b) / 6**0.5


def summarize_distribution(prefix, values):
    statistics = [np.mean(values), np.std(values), *np.percentile(values, [10, 90, 100])]
    return {
        f"{prefix}_{k}": v
        for k, v in zip(["mean", "sd", "p10", "p90", "max"], statistics, strict=True)
    }


def average_order_statistics(groups):
    return np.sort(groups, axis=1).mean(axis=0)


@pytest.mark.parametrize(
    ("divisor", "side", "tops", "lefts"),
    [
        # side=None tests frame_statistics=True, which uses every tile of a centred grid.
        (1, None, range(2, 38, 8), range(3, 64, 8)),
        (2, None, [3, 11], [1, 9, 17, 25]),
        (4, None, [1], [0, 8]),
        # With an integer `side`, up to 4 x 4 neighbourhoods are sampled, at an odd stride.
        (1, 20, [1, 6, 11, 16], [5, 16, 27, 38]),
        (2, 12, [1], [3, 6, 9, 12]),
    ],
)
def test_spectra_match_numpy_svd(divisor, side, tops, lefts):
    luma, first, second = compute_planes(divisor)
    bins = {"1": [0], "2": [1], "3": [2], "4": [3], "5to6": [4, 5], "7to8": [6, 7]}
    steps = [0, side] if side else [0]
    corners = [(t + a, x + b) for t, x, a, b in product(tops, lefts, steps, steps)]
    expected = {}
    for channel, plane in {"luma": luma, "chroma": first + 1j * second}.items():
        tiles = [plane[top : top + 8, left : left + 8] for top, left in corners]
        values = np.linalg.svdvals([tile - tile.mean() for tile in tiles])
        for name, ranks in bins.items():
            logs = np.log(2 + np.linalg.norm(values[:, ranks], axis=1))
            logs = average_order_statistics(logs.reshape(-1, 4)) if side else logs
            if not (side and divisor == 1 and channel == "chroma"):
                expected |= summarize_distribution(f"spectrum_x{divisor}_{channel}_{name}", logs)
    assert_features(SpectrumPyramid(frame_statistics=not side), expected)


def test_tile_with_nearly_equal_singular_values_converges():
    tile = np.full((8, 8, 3), [148, 100, 101], dtype=np.uint8)
    tile[..., 2] += np.fliplr(np.eye(8, dtype=np.uint8))
    actual = measure_by_name(SpectrumPyramid(1, frame_statistics=True), tile)
    assert actual["spectrum_x1_chroma_1_mean"] == pytest.approx(np.log(2 + 2 / 6**0.5), abs=1e-4)


@pytest.mark.parametrize(("divisor", "spacing"), [(1, None), (2, None), (1, 2), (2, 1)])
def test_filter_features_match_reference(divisor, spacing):
    def compute_responses(plane):
        smooth = ndimage.correlate(plane - plane.mean(), np.outer([1, 2, 1], [1, 2, 1]) / 16)
        d0, d1, d2 = [0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]  # Derivative filters of order 0, 1, 2.
        pairs = [(d0, d1), (d1, d0), (d0, d2), (d2, d0), (d1, d1)]
        responses = [ndimage.correlate(smooth, np.outer(*pair)) for pair in pairs]
        return [
            response[2:-2, 2:-2] for response in (*responses, responses[2] + responses[3], smooth)
        ]

    def compute_mean_abs(values):
        return np.abs(values).mean() + 0.2

    def compute_rms(values):
        return np.sqrt(np.mean(values**2)) + 0.2

    channel_responses = [compute_responses(plane) for plane in compute_planes(divisor)]
    expected = {}
    for index, channel in enumerate(CHANNELS):
        x, y, xx, yy, xy, laplacian, value = channel_responses[index]
        *_, next_laplacian, next_value = channel_responses[(index + 1) % 3]
        edges = np.hypot(x, y)
        edge_size, laplacian_size = compute_mean_abs(edges), compute_mean_abs(laplacian)
        rms, next_rms = compute_rms(laplacian), compute_rms(next_laplacian)
        statistics = {
            "skew": np.arcsinh(np.mean(laplacian**3) / rms**3),
            "sign": np.mean(laplacian / (np.abs(laplacian) + 0.2)),
            "saddle": np.log(compute_mean_abs(np.hypot(xx - yy, 2 * xy)) / laplacian_size),
            "slope": np.log(edge_size / laplacian_size),
            "coherence": abs(np.mean((x + 1j * y) ** 2)) / (np.mean(edges**2) + 0.04),
            "with_next": np.mean(laplacian * next_laplacian) / rms / next_rms,
            "edges_by_value": np.mean(edges * value) / edge_size / compute_rms(value),
            "edges_by_next": np.mean(edges * next_value) / edge_size / compute_rms(next_value),
        }
        for name, response in zip(
            ["dx", "dy", "dxx", "dyy", "dxy", "laplacian"], channel_responses[index], strict=False
        ):
            statistics |= {
                f"{name}_size": np.log(compute_mean_abs(response)),
                f"{name}_peak": np.log(compute_rms(response) / compute_mean_abs(response)),
            }
        expected |= {f"filters_x{divisor}_{channel}_{name}": v for name, v in statistics.items()}

    x, y, *_, laplacian, _ = channel_responses[0]

    def average_over_tiles(values):
        if spacing:
            cropped = values[: len(x) // 8 * 8, : len(x.T) // 8 * 8]
            return cropped.reshape(len(x) // 8, 8, -1, 8).mean(axis=(1, 3))
        blocks = [
            values[i : i + 8, j : j + 8] for i in range(0, len(x), 8) for j in range(0, len(x.T), 8)
        ]
        return np.array([block.mean() for block in blocks if block.size >= 32])

    edges, spots = average_over_tiles(x**2 + y**2) + 0.04, average_over_tiles(laplacian**2) + 0.04
    for name, values in {
        "coherence": abs(average_over_tiles((x + 1j * y) ** 2)) / edges,
        "edges": np.log(edges),
        "spots": np.log(spots / edges),
        "sign": average_over_tiles(laplacian * abs(laplacian)) / spots,
        "chroma": np.log(
            average_over_tiles(sum(c[0] ** 2 + c[1] ** 2 for c in channel_responses[1:])) + 0.04
        ),
    }.items():
        if spacing:
            corner_slices = product([np.s_[:-spacing], np.s_[spacing:]], repeat=2)
            values = average_order_statistics(
                np.column_stack([values[corner].ravel() for corner in corner_slices])
            )
        expected |= summarize_distribution(f"filters_x{divisor}_tile_{name}", values)
    assert len(expected) == 85
    if spacing:
        expected = {name: v for name, v in expected.items() if not name.endswith("coherence")}
    assert_features(SurfaceFeatures(["filters"], frame_statistics=not spacing), expected)


def test_pattern_features_match_reference():
    luma = compute_planes(1)[0]
    step = np.concatenate([np.abs(np.diff(luma, axis=axis)).ravel() for axis in (0, 1)]).mean()
    offsets = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
    steps = np.array([np.roll(luma, shift, (0, 1)) - luma for shift in offsets])[:, 1:-1, 1:-1]
    expected = {}
    for side, sign in {"brighter": 1, "darker": -1}.items():
        ring = sign * steps > 0.5 + 0.7 * step
        codes = np.where((ring != np.roll(ring, 1, 0)).sum(0) <= 2, ring.sum(0), 9)
        for code, name in enumerate([*range(9), "mixed"]):
            expected[f"patterns_x1_{side}_{name}"] = np.sqrt(np.mean(codes == code))
    assert_features(SurfaceFeatures(["patterns"]), expected)


def test_color_features_match_reference():
    luma, first, second = compute_planes(2)
    rgb = IMAGE[:44, :70].reshape(22, 2, 35, 2, 3).mean(axis=(1, 3))
    quantities = dict(zip(CHANNELS, compute_planes(2), strict=True)) | {
        **dict(zip(["red", "green", "blue"], rgb.T, strict=True)),
        "redgreen_percent": 100 * first / (luma + 16),
        "yellowblue_percent": 100 * second / (luma + 16),
        "chroma": np.hypot(first, second),
    }
    for name, values in quantities.items():
        moments = {f"color_{name}_mean": values.mean(), f"color_{name}_sd": values.std()}
        assert_features(ColorFeatures(frame_statistics=True), moments)
        ranks = [2, 10, 25, 50, 75, 90, 98]
        percentiles = {
            f"color_{name}_p{p}": np.percentile(values, p, method="inverted_cdf") for p in ranks
        }
        assert_features(ColorFeatures(), percentiles, atol=0.26)

    def compute_bin_weights(unit, bin_count):
        return np.maximum(
            1 - abs(np.clip(unit.reshape(-1, 1), 0, 1) * (bin_count - 1) - np.arange(bin_count)), 0
        )

    hues = [compute_bin_weights(0.5 + 0.6 * c / (abs(c) + 30), 9) for c in (first, second)]
    histogram = np.einsum("pi,pj,pk->ijk", compute_bin_weights(luma / 255, 4), *hues) / luma.size
    palette = (histogram + 1e-5) ** 0.25 - 1e-5**0.25
    expected = {"palette_{}_{}_{}".format(*index): v for index, v in np.ndenumerate(palette)}
    assert_features(ColorFeatures(), expected, atol=1e-3)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_features_are_independent_of_dtype_and_memory_layout(transformer):
    uint16 = IMAGE * np.uint16(257)
    opaque = np.dstack([IMAGE, np.full(IMAGE.shape[:2], 255, np.uint8)])
    encodings = [uint16, uint16.astype(">u2"), IMAGE / 255, np.asfortranarray(IMAGE), opaque]
    expected, *actual = transformer.transform([IMAGE, *encodings])
    assert_allclose(actual, [expected] * len(encodings), atol=1e-9)
    gray, as_rgb = transformer.transform([IMAGE[..., 0], IMAGE[..., [0, 0, 0]]])
    assert_allclose(gray, as_rgb, atol=1e-9)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_pixels_outside_mask_are_ignored(transformer):
    box = np.zeros(IMAGE.shape[:2], dtype=bool)
    box[3:40, 5:50] = True
    assert_array_equal(*transformer.transform([Masked(IMAGE, box), IMAGE[3:40, 5:50]]))
    # A uniform disc has no texture unless the mask's boundary or exterior is measured.
    flat = np.full((90, 90, 3), [180, 90, 40], dtype=np.uint8)
    disc = np.hypot(*np.ogrid[-45:45, -45:45]) < 41
    assert_allclose(*transformer.transform([Masked(flat, disc), flat]), atol=2e-3)


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_transformers_support_clone_pickle_and_pipeline(transformer, tmp_path):
    images, labels = make_surfaces(4)
    images[0] = make_surface(labels[0], 99, (24, 57))
    feature_matrix = transformer.fit_transform(images)
    assert feature_matrix.shape == (12, len(set(transformer.get_feature_names_out())))
    copy = pickle.loads(pickle.dumps(clone(transformer).set_params(n_jobs=2)))
    assert_array_equal(
        copy.transform(write_class_directories(tmp_path, images, labels)), feature_matrix
    )
    pipeline = make_pipeline(transformer, LinearDiscriminantAnalysis()).fit(images, labels)
    assert pipeline.score(images, labels) > 0.6


def test_image_or_mask_smaller_than_tile_raises():
    with pytest.raises(ValueError, match=r"Image 1.*30 x 7.*8 x 8"):
        SurfaceFeatures().transform([IMAGE, IMAGE[:7, :30]])
    with pytest.raises(ValueError, match=r"Image 0.*8 x 8"):
        SurfaceFeatures().transform([Masked(IMAGE, np.eye(45, 71))])
    single_pixel = measure_by_name(ColorFeatures(), IMAGE[:1, :1])
    assert single_pixel["color_red_mean"] == pytest.approx(IMAGE[0, 0, 0])


@pytest.mark.parametrize("params", [{"levels": 0}, {"noise_floor": 0}, {"families": ["hue"]}])
def test_invalid_param_is_named_in_error(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SurfaceFeatures(**params).fit([IMAGE])


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(arrays(np.uint8, st.tuples(st.integers(8, 37), st.integers(8, 37), st.sampled_from([1, 3]))))
def test_any_image_gives_finite_features(image):
    assert np.isfinite(SurfaceFeatures().transform([image])).all()


@pytest.mark.parametrize("height", [28, 33, 60])
def test_sampled_tiles_lie_inside_image_at_every_width(height):
    # All tiles of a linear ramp have equal spectra, unless a tile wraps around to the next row.
    for width in [*range(28, 600), 3990, 4032]:
        ramp = np.tile(np.arange(width) / 4096, (height, 1))
        for values in SpectrumPyramid(1).transform([ramp, ramp.T]):
            assert_allclose(values[[0, 4]], np.log(2 + 336**0.5 * 255 / 4096), atol=1e-4)


def test_feature_names_are_unique_and_have_noise_floors():
    features = SurfaceFeatures(FAMILIES)
    floors = dict(zip(features.feature_names(), features.noise_floors(), strict=True))
    assert len(floors) == features.transform([np.eye(8)]).size
    assert (floors["color_red_p2"], floors["palette_0_0_0"]) == (1, 0.02)


@pytest.mark.parametrize("gain", [0, 1, 3])
def test_gray_and_color_kernels_give_equal_color_features(gain):
    gray = (IMAGE[:41, :, 0] / 255 * gain).clip(0, 1)
    color = np.dstack([gray] * 3)
    color[-1] = 1, 0, 0  # Colour features are computed at half size, without this odd row.
    expected, actual = SurfaceFeatures(families=["color"]).transform([color, gray])
    assert_allclose(actual, expected, atol=1e-6)
