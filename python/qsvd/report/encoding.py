"""Encodes plots and images as ``data:`` URLs, so that the report loads no other file."""

import base64
import io
import warnings

import matplotlib
import PIL.Image
from matplotlib.axes import Axes


def encode_plot(ax: Axes) -> str:
    """Return the figure of ``ax`` as an SVG URL."""
    file = io.BytesIO()
    # The browser renders the text, so characters that Matplotlib's font lacks are still shown.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax.get_figure().savefig(file, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return _make_data_url("image/svg+xml", file)


def encode_image(image: PIL.Image.Image) -> str:
    """Return an image as a JPEG URL."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=88, subsampling=0)
    return _make_data_url("image/jpeg", file)


def _make_data_url(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"
