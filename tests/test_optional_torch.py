"""qsvd imports without PyTorch, and qsvd.torch then reports how to install PyTorch."""

import subprocess
import sys

PROGRAM = """
import sys
import qsvd
assert "torch" not in sys.modules
sys.modules["torch"] = None  # Makes `import torch` raise ModuleNotFoundError.
try:
    qsvd.torch
except ImportError as error:
    print(error)
"""


def test_import_error_names_the_torch_extra():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert 'pip install "qsvd[torch]"' in result.stdout, result.stderr
