"""Public docstrings document the parameters and the return value, and their examples run."""

import doctest
import inspect
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from optional_packages import skip_if_imports_missing
from qsvd.learn import make_grader
from qsvd.learn.recipes.definitions import RECIPES

API_REFERENCE = Path(__file__).parents[1] / "docs/reference/api"
PUBLIC_MODULES = [
    *("qsvd", "qsvd.texture", "qsvd.learn", "qsvd.torch"),
    *(f"qsvd.compat.{name}" for name in ("quatica", "quat_numpy", "skimage")),
    "qsvd.report.page",
    *(f"qsvd.report.{name}_plots" for name in ("score", "mia", "spectrum", "number")),
]


def list_public_callables(module):
    defined_names = [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", "") == module.__name__ and not name.startswith("_")
    ]
    values = [getattr(module, name) for name in getattr(module, "__all__", defined_names)]
    return [value for value in values if callable(value)]


PUBLIC_CALLABLES = dict.fromkeys(
    item
    for name in PUBLIC_MODULES
    if name != "qsvd.torch" or find_spec("torch")
    for item in list_public_callables(import_module(name))
)
parametrize_public = pytest.mark.parametrize("item", PUBLIC_CALLABLES, ids=lambda x: x.__name__)


def test_api_reference_includes_every_public_module():
    text = "\n".join(page.read_text("utf-8") for page in API_REFERENCE.glob("*.md"))
    assert sorted(re.findall(r"^::: (\S+)", text, re.MULTILINE)) == sorted(PUBLIC_MODULES)


def test_learn_reference_lists_every_public_name():
    text = (API_REFERENCE / "learn.md").read_text("utf-8")
    patterns = re.findall(r'^ +- "(.*)"$', text, re.MULTILINE)
    for name in import_module("qsvd.learn").__all__:
        assert f"`{name}`" in text
        assert any(re.search(pattern, name) for pattern in patterns), name


def test_make_grader_docstring_lists_every_recipe():
    assert [name for name in RECIPES if f'"{name}"' not in make_grader.__doc__] == []


@parametrize_public
def test_docstring_documents_parameters_and_return_value(item):
    _summary, *headings_and_bodies = re.split(r"\n\n(\w+)\n-+\n", inspect.cleandoc(item.__doc__))
    sections = dict(zip(headings_and_bodies[::2], headings_and_bodies[1::2], strict=True))
    signature = inspect.signature(item)
    # A result class documents its constructor's parameters under Attributes.
    text = sections.get("Parameters") or sections.get("Attributes", "")
    documented_names = re.findall(r"\w+", " ".join(re.findall(r"^\S[^:\n]*", text, re.MULTILINE)))
    assert set(signature.parameters) <= set(documented_names)
    if inspect.isfunction(item) and signature.return_annotation not in (None, "None"):
        assert "Returns" in sections


@parametrize_public
def test_docstring_example_runs(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skip_if_imports_missing(item.__doc__)
    namespace = {"np": np, "__name__": "example", item.__name__: item}
    example = doctest.DocTestParser().get_doctest(item.__doc__, namespace, item.__name__, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0
