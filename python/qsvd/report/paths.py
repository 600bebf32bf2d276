"""Shortens the absolute paths in a report, which would reveal the user's directory structure."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_SEPARATOR = re.escape(os.sep)
_OTHER_DIRECTORY = rf"(?:[A-Za-z]:)?{_SEPARATOR}(?:[^\s{_SEPARATOR}]+{_SEPARATOR})+"


class PathShortener:
    """Shortens absolute paths to the fewest trailing components that keep directories distinct."""

    def __init__(self, image_paths: Iterable[str]) -> None:
        directories = {Path(path).parent for path in image_paths if Path(path).is_absolute()}
        depth = 1
        while len({directory.parts[-depth:] for directory in directories}) < len(directories):
            depth += 1
        ancestors = {parent for directory in directories for parent in directory.parents[:-1]}
        self._replacements = {f"{ancestor}{os.sep}": "" for ancestor in ancestors} | {
            f"{directory}{os.sep}": "".join(name + os.sep for name in directory.parts[1:][-depth:])
            for directory in directories
        }
        prefixes = map(re.escape, sorted(self._replacements, key=len, reverse=True))
        self._pattern = re.compile(rf"(?<![^\s(])(?:{'|'.join([*prefixes, _OTHER_DIRECTORY])})")

    def shorten(self, text: object) -> str:
        """Return ``text`` without absolute paths."""
        return self._pattern.sub(lambda match: self._replacements.get(match[0], ""), str(text))
