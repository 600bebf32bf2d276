"""Writes a CSV row for each image. An unusable image is reported, and does not stop the rest."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from qsvd.cli.output import print_stderr, show_progress, write_csv

if TYPE_CHECKING:
    from qsvd.images.sources import ImageLike


def write_image_rows(
    output_path: Path | None,
    columns: Sequence[str],
    images: Sequence[ImageLike],
    results: Iterable[Any],
    format_row: Callable[[int, Any], Sequence[object]],
) -> None:
    """Write a CSV row per image: its name, then the cells from ``format_row(index, result)``.

    A result that is an ImageError goes to standard error instead, and the exit status is then 1.
    """
    from qsvd.images.errors import ImageError
    from qsvd.images.sources import get_image_name

    failure_count = 0

    def generate_rows() -> Iterator[Sequence[object]]:
        nonlocal failure_count
        yield ["file", *columns]
        for index, result in enumerate(results):
            if isinstance(result, ImageError):
                failure_count += 1
                print_stderr(result)
            else:
                yield [get_image_name(images[index]), *format_row(index, result)]

    # A progress bar would interleave with rows that go to the same terminal.
    with show_progress(is_enabled=output_path is not None or not sys.stdout.isatty()):
        write_csv(output_path, generate_rows())
    exit_on_failure(failure_count, len(images))


def stream_image_rows(
    columns: Sequence[str],
    predict: Callable[[list[ImageLike]], Iterable[Any]],
    format_row: Callable[[Any], Sequence[object]],
) -> None:
    """Read image paths from standard input, and print each CSV row as soon as it is computed.

    Each line holds an image path, optionally followed by a tab and a mask path. An unusable image
    gets empty cells, so that a client that waits for each row does not block.
    """
    from qsvd.images.errors import ImageError
    from qsvd.images.sources import Masked

    def print_row(row: Sequence[object]) -> None:
        write_csv(None, [row])
        sys.stdout.flush()

    _preload_decoders(predict)
    print_row(["file", *columns])
    failure_count = image_count = 0
    for line in sys.stdin.buffer:
        text = os.fsdecode(line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n"))
        if not text.strip():
            continue
        fields = [text] if os.path.lexists(text) else text.strip("\t").split("\t", 1)
        # Strip the spaces and quotes that typing or Windows' "Copy as path" adds around a path.
        path, *mask = (
            name if os.path.lexists(name) else name.strip().strip('"') for name in fields
        )
        (result,) = predict([Masked(path, *mask) if any(mask) else path])
        image_count, has_failed = image_count + 1, isinstance(result, ImageError)
        if has_failed:
            failure_count += 1
            print_stderr(result)
        print_row([path, *([""] * len(columns) if has_failed else format_row(result))])
    exit_on_failure(failure_count, image_count)


def _preload_decoders(predict: Callable[[list[ImageLike]], Iterable[Any]]) -> None:
    """Predict two small images, so that the first request does not wait for imports."""
    import PIL.Image

    import qsvd.images.tiff  # noqa: F401
    from qsvd.images.sources import Masked

    for file_format in ("JPEG", "PNG"):
        file = io.BytesIO()
        PIL.Image.radial_gradient("L").save(file, file_format)
        list(predict([Masked(PIL.Image.open(file), PIL.Image.new("1", (256, 256), 1))]))


def exit_on_failure(failure_count: int, image_count: int) -> None:
    """Exit with status 1 if any image was unusable."""
    if failure_count:
        print_stderr(f"{failure_count} of {image_count} images could not be used.")
        raise Exit(1)
