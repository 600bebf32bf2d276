"""Skips tests that need an optional package: PyTorch, or a library that qsvd is compared with."""

import re

import pytest

_IMPORT = re.compile(r"(?:import|from) (quatica|quat|skimage|mahotas|torch)\b")


def skip_if_imports_missing(source):
    """Skip the current test if the code in ``source`` imports a missing optional package."""
    for name in _IMPORT.findall(source):
        pytest.importorskip(name)
