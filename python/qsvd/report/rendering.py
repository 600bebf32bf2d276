"""Renders a report's template to an HTML file."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import jinja2

from qsvd.images.writing import write_atomically
from qsvd.learn.model_selection.sections import Plot
from qsvd.learn.pipeline.task import lowercase_initial
from qsvd.report.encoding import encode_plot
from qsvd.report.paths import PathShortener
from qsvd.report.score_plots import get_or_create_axes
from qsvd.report.thumbnails import render_gallery


def write_page(
    template_name: str,
    output_path: str | os.PathLike[str],
    shown_paths: Iterable[str],
    **variables: Any,
) -> None:
    """Render a template that extends layout.html, which needs the variable ``title``.

    The filter ``shorten_paths`` keeps the directories of ``shown_paths`` distinct.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qsvd.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "lowercase_initial": lowercase_initial,
        "percent": "{:.1%}".format,
        "shorten_paths": PathShortener(shown_paths).shorten,
        "render_plot": _render_plot,
        "render_gallery": render_gallery,
    }
    page = environment.get_template(template_name).render(version=version("qsvd"), **variables)
    with write_atomically(output_path) as file:
        file.write(page.encode("utf-8", "backslashreplace"))


def _render_plot(plot: Plot) -> str:
    plot.draw(ax := get_or_create_axes(None))
    return encode_plot(ax)
