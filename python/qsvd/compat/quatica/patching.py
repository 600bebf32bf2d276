"""Replaces the code objects of QuatIca's functions with calls to qsvd, and restores them."""

import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from qsvd.compat.quatica.algebra import enable_fast_products
from qsvd.compat.quatica.replacements import REPLACEMENTS, Function

# The Newton-Schulz iterations correct rounding errors and test convergence normwise, so
# `qsvd.matmul(fast=True)` is accurate enough.
_NEWTON_SCHULZ_CLASSES = ("NewtonSchulzPseudoinverse", "HigherOrderNewtonSchulzPseudoinverse")

_originals: dict[FunctionType, FunctionType] = {}


def patch() -> None:
    """Make QuatIca call qsvd's implementations, until `unpatch` is called.

    The code of each QuatIca function is replaced in place, so the patch also applies to functions
    that a program has already imported by name.

    Examples
    --------
    >>> import quatica, quaternion
    >>> from qsvd.compat.quatica import unpatch
    >>> patch()
    >>> int(quatica.rank(quaternion.as_quat_array(np.ones((2, 2, 4)))))
    1
    >>> unpatch()
    """
    if _originals:
        return
    # Look up every function before patching any, so that a QuatIca version that lacks a function
    # stays unpatched.
    target_factories: dict[FunctionType, Callable[[Function], Function]] = {
        getattr(module, replacement.implementation.__name__): replacement.make_patch_target
        for replacement in REPLACEMENTS
        for module in _import_module_copies(replacement.module)
    }
    for module in _import_module_copies("solver"):
        target_factories |= {
            getattr(module, name).compute: enable_fast_products for name in _NEWTON_SCHULZ_CLASSES
        }
    for function, make_target in target_factories.items():
        _replace_code(function, make_target)


def unpatch() -> None:
    """Restore QuatIca's original functions. Do nothing if QuatIca is not patched.

    Examples
    --------
    >>> unpatch()
    """
    while _originals:
        function, original = _originals.popitem()
        function.__code__ = original.__code__
        function.__kwdefaults__ = original.__kwdefaults__
        del vars(function)["__wrapped__"]


def _import_module_copies(name: str) -> Iterator[ModuleType]:
    """Yield the module ``quatica.<name>``, and its duplicate, the top-level module ``<name>``.

    QuatIca appends its directory to ``sys.path``, and imports its modules under both names. A
    user's module called ``solver`` or ``decomp`` comes earlier on the path, and is neither imported
    nor patched.
    """
    yield import_module(f"quatica.{name}")
    package_directory = Path(sys.modules["quatica"].__path__[0]).resolve()
    top_level_name = name.partition(".")[0]
    if top_level_name in sys.modules:
        file = getattr(sys.modules[top_level_name], "__file__", None)
    else:
        file = getattr(find_spec(top_level_name), "origin", None)
    if file and Path(file).resolve().is_relative_to(package_directory):
        yield import_module(name)


def _forward_call(*args: Any, _target: Function, **kwargs: Any) -> Any:
    """Call ``_target``. `_replace_code` copies this code object into each patched function.

    The copy runs with the globals of a QuatIca module, so it must not use any global name.
    """
    return _target(*args, **kwargs)


def _replace_code(function: FunctionType, make_target: Callable[[Function], Function]) -> None:
    # Copy the unpatched ``function`` as its fallback. QuatIca imports each module under two names
    # with separate sparse matrix classes, so the two imports cannot share one fallback.
    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    original.__annotations__ = function.__annotations__
    _originals[function] = original
    vars(function)["__wrapped__"] = original  # `inspect.signature` reads `__wrapped__`.
    function.__kwdefaults__ = {**(original.__kwdefaults__ or {}), "_target": make_target(original)}
    function.__code__ = _forward_call.__code__.replace(co_name=function.__name__)
