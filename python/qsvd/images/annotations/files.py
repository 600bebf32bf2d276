"""Reads annotation files within a size limit, and names the file in parsing errors."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qsvd.images.errors import ImageError

ANNOTATION_SUFFIXES = (".json", ".txt", ".xml", ".jsonl", ".ndjson")
MAX_JSON_BYTES = 512 * 2**20
MAX_TEXT_BYTES = 16 * 2**20

_PREFIX_BYTES = 2**16


@contextmanager
def translate_errors(location: Path | str, format_name: str) -> Iterator[None]:
    """Convert the exceptions that malformed content causes to ImageError."""
    try:
        yield
    except ImageError:
        raise
    except OSError as error:
        raise ImageError(f"{location} cannot be read: {error.strerror or error}.") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        reason = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
        raise ImageError(
            f"{location} is not valid {format_name}: {reason[:200]}. Correct it, or export the "
            "annotations again."
        ) from None


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8, UTF-16 or UTF-32 text, with or without a byte order mark."""
    with translate_errors(path, "UTF-8 text"):
        if path.stat().st_size > max_bytes:
            raise ImageError(
                f"{path} exceeds the size limit of {max_bytes >> 20} MB for an annotation file."
            )
        content = path.read_bytes()
        return content.decode(json.detect_encoding(content))


def read_json(path: Path) -> Any:
    """Parse a JSON file."""
    with translate_errors(path, "JSON"):
        return json.loads(read_text(path, MAX_JSON_BYTES))


def read_prefix(path: Path) -> str:
    """Return the start of a file for format detection, or "" if it is not a readable file."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            content = file.read(_PREFIX_BYTES)
    except OSError:
        return ""
    return content.decode(json.detect_encoding(content), "replace")
