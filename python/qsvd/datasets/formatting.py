"""Formats counts and lists for messages."""

import re
from collections.abc import Sequence
from pathlib import Path


def format_count(count: int, noun: str) -> str:
    """Return ``count`` followed by the singular or plural of ``noun``, as in "3 images"."""
    return f"{count:,} {noun if count == 1 else _pluralize(noun)}"


def _pluralize(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return noun.removesuffix("y") + "ies"
    return noun + ("es" if noun.endswith("s") else "s")


def format_list(words: Sequence[str], conjunction: str) -> str:
    """Join ``words`` with commas and a final ``conjunction``, as in "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def format_skipped_files(files: Sequence[Path], noun: str, reason: str = "") -> list[str]:
    """Return one note with the number of skipped ``files`` and an example, or [] for no files."""
    if not files:
        return []
    description = f"{format_count(len(files), noun)} {reason}".rstrip()
    example = f"such as {files[0]}" if len(files) > 1 else files[0]
    return [f"Skipped {description} ({example})."]
