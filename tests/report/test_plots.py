import io

import matplotlib
import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from qsvd.learn import PLSDA, MIAFeatures, ScoreMask
from qsvd.report import mia_plots
from qsvd.report.score_plots import plot_pca_scores, plot_pls_scores
from steel_surfaces import make_gray_texture

FEATURE_MATRIX = np.random.default_rng(0).normal(size=(12, 4))
LABELS = np.repeat(["$\\bad{$", "<b>", "_hidden"], 4)
IMAGE = make_gray_texture("coarse")
MIA = MIAFeatures([ScoreMask.rectangle("$\\dark{$", (0, 1.3), (-1, 1))]).fit([IMAGE])


def render_svg(figure):
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text, format="svg")
    return text.getvalue()


def test_pca_plot_shows_scores_and_escapes_labels():
    ax = plot_pca_scores(FEATURE_MATRIX, LABELS)
    points = np.vstack([collection.get_offsets() for collection in ax.collections])
    assert_allclose(abs(points), abs(PCA(2).fit_transform(scale(FEATURE_MATRIX))))
    svg = render_svg(ax.figure)
    assert all(text in svg for text in ("$\\bad{$", "&lt;b&gt;", "_hidden"))


def test_pls_plot_excludes_test_samples_from_fit():
    is_test = np.arange(12) % 4 == 3
    ax = plot_pls_scores(FEATURE_MATRIX, LABELS, is_test)
    points = np.vstack([collection.get_offsets() for collection in ax.collections])
    assert_allclose(
        points, PLSDA(2).fit(FEATURE_MATRIX[~is_test], LABELS[~is_test]).transform(FEATURE_MATRIX)
    )


@pytest.mark.parametrize("plot", [plot_pca_scores, plot_pls_scores])
def test_score_plots_accept_degenerate_features_and_reject_shape_mismatch(plot):
    for feature_matrix in (FEATURE_MATRIX[:, :1], np.ones((12, 2))):
        assert not plot(feature_matrix, LABELS).collections[0].get_offsets()[:, 1].any()
    with pytest.raises(ValueError, match=r"\(12, 4\).*\(11,\)"):
        plot(FEATURE_MATRIX, LABELS[1:])


def test_mia_plots_show_loadings_and_score_images():
    actual = [ax.images[0].get_array() for ax in mia_plots.plot_loadings(MIA).axes]
    assert_array_equal(actual, MIA.loadings_)
    actual = [ax.images[0].get_array().data for ax in mia_plots.plot_score_images(MIA, IMAGE).axes]
    assert_array_equal(actual, MIA.compute_score_images(IMAGE))


def test_density_plot_counts_all_pixels_and_outlines_matching_masks():
    ax = mia_plots.plot_score_density(MIA, IMAGE)
    assert ax.collections[0].get_array().sum() == 46**2
    assert "$\\dark{$" in render_svg(ax.figure)
    assert not mia_plots.plot_score_density(MIA, IMAGE, (2, 3)).patches


def test_overlay_highlights_covered_pixels():
    actual = mia_plots.plot_mask_overlay(MIA, IMAGE, MIA.masks[0]).images[0].get_array()
    assert_array_equal(actual[..., 0] != actual[..., 2], MIA.compute_score_images(IMAGE)[0] < 1.3)


def test_mouse_clicks_create_mask():
    figure, masks = Figure(), []
    canvas = FigureCanvasAgg(figure)
    selector = mia_plots.draw_mask(MIA, IMAGE, "mine", masks.append, figure=figure)
    vertices = [(1.2, -0.1), (1.8, -0.1), (1.5, 0.1)]
    for point in selector.ax.transData.transform([*vertices, vertices[0]]):
        for name in ("motion_notify_event", "button_press_event", "button_release_event"):
            canvas.callbacks.process(name, MouseEvent(name, canvas, *point, button=1))
    assert_allclose(masks[0].vertices, vertices, atol=0.01)
    assert figure.axes[1].get_title().startswith("mine: ")
