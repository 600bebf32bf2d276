"""Attributes the decoders' warnings and log records to the file that a thread is reading.

`warnings.catch_warnings` is not thread-safe, so the `warnings` module is replaced by a proxy inside
Pillow's modules. Outside `collect_warnings`, the proxy forwards every call unchanged.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin


class _FileContext(NamedTuple):
    file_name: str
    messages: list[str]


_current_file: ContextVar[_FileContext | None] = ContextVar("current_file", default=None)


@contextmanager
def collect_warnings(file_name: str) -> Iterator[list[str]]:
    """Yield a list that collects the messages of Pillow's warnings in the current thread."""
    messages: list[str] = []
    token = _current_file.set(_FileContext(file_name, messages))
    try:
        yield messages
    finally:
        _current_file.reset(token)


class _WarningsProxy:
    def __getattr__(self, name: str) -> Any:
        return getattr(warnings, name)

    def warn(self, message: Any, category: Any = None, stacklevel: int = 1, **options: Any) -> None:
        context = _current_file.get()
        if context is None or category is DeprecationWarning:
            warnings.warn(message, category, stacklevel + 1, **options)
        # Drop DecompressionBombWarning: `check_pixel_count` allows more pixels than Pillow does.
        elif category is not Image.DecompressionBombWarning:
            context.messages.append(" ".join(str(message).split()))


def _add_file_name(record: logging.LogRecord) -> bool:
    if context := _current_file.get():
        record.msg, record.args = f"{context.file_name}: {record.getMessage()}", ()
    return True


for _module in (Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin):
    vars(_module)["warnings"] = _WarningsProxy()
for _logger_name in ("tifffile", "imagecodecs"):
    logging.getLogger(_logger_name).addFilter(_add_file_name)
