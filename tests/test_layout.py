"""Checks the layer order of the C++ headers, which import-linter does not cover."""

import re
from pathlib import Path

import pytest

HEADER_DIRECTORY = Path(__file__).parents[1] / "cpp" / "qsvd"
HEADER_PATHS = sorted(HEADER_DIRECTORY.rglob("*.hpp"))
LAYERS_HIGHEST_FIRST = """glcm features network fourier entrywise tiles batch functions schur
jacobi svd hermitian triangular bidiagonal qr householder core runtime"""


@pytest.mark.parametrize("header_path", HEADER_PATHS, ids=lambda path: path.stem)
def test_header_uses_only_allowed_dependencies(header_path):
    layers = LAYERS_HIGHEST_FIRST.split()
    allowed_layers = layers[layers.index(header_path.parent.name) :]
    source = header_path.read_text("utf-8")
    assert set(re.findall(r'#include "qsvd/(\w+)/', source)) <= set(allowed_layers)
    assert "pybind11" not in source
    assert "Eigen::internal" not in source or header_path.name == "lanes.hpp"
