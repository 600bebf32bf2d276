"""The manual's complete programs, each beside its version on NumPy and SciPy alone."""

import re
from functools import partial
from pathlib import Path

from .base import CallBenchmark

PAGES = {page.stem: page for page in sorted(Path(__file__).parents[2].glob("docs/examples/*.md"))}
BASELINE_SUFFIX = "_with_numpy"


def load_program(name):
    """Run a page's code, and return calls of its qsvd version and of its NumPy version."""
    namespace = {}
    blocks = re.findall(r"(?ms)^```python\n(.*?)^```", PAGES[name].read_text("utf-8"))
    exec("".join(blocks), namespace)
    (baseline_name,) = (key for key in namespace if key.endswith(BASELINE_SUFFIX))
    return [
        partial(namespace[key], *namespace["arguments"])
        for key in (baseline_name.removesuffix(BASELINE_SUFFIX), baseline_name)
    ]


class Programs(CallBenchmark):
    params = (list(PAGES), ["qsvd", "numpy"])
    param_names = ("program", "library")
    timeout = 300

    def setup(self, program, library):
        self.call = load_program(program)[library == "numpy"]
