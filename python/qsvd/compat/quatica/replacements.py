"""The registry of qsvd's replacements for QuatIca functions, and the fallback to QuatIca.

A replacement rejects an input by raising TypeError or ValueError (which includes LinAlgError).
QuatIca's original function is then called, so results and errors for such input are unchanged.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar, cast

Function = Callable[..., Any]
_Function = TypeVar("_Function", bound=Function)


class Replacement(NamedTuple):
    """``implementation`` replaces the function of the same name in ``quatica.<module>``."""

    implementation: Function
    module: str
    falls_back: bool

    def add_fallback(self, find_original: Callable[[], Function | None]) -> Function:
        """Return a wrapper that calls ``implementation``, and the original on unsupported input."""
        implementation = self.implementation
        if not self.falls_back:
            return implementation

        @wraps(implementation)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                return implementation(*args, **kwargs)
            except (TypeError, ValueError):
                if (original := find_original()) is None:
                    raise
            # Call outside the except block, so that QuatIca's exception is not chained to qsvd's.
            return original(*args, **kwargs)

        return wrapper

    def make_patch_target(self, original: Function) -> Function:
        """Return the function that runs instead of ``original`` while QuatIca is patched."""
        return self.add_fallback(lambda: original)

    def find_original(self) -> Function | None:
        """Return QuatIca's unpatched function, or None if QuatIca is not installed."""
        if find_spec("quatica") is None:
            return None
        module = import_module(f"quatica.{self.module}")
        return cast(Function, inspect.unwrap(getattr(module, self.implementation.__name__)))


REPLACEMENTS: list[Replacement] = []


def replaces(module: str, *, falls_back: bool = True) -> Callable[[_Function], _Function]:
    """Return a decorator that registers a replacement for `patch`, and adds the fallback."""

    def register(implementation: _Function) -> _Function:
        replacement = Replacement(implementation, module, falls_back)
        REPLACEMENTS.append(replacement)
        return cast(_Function, replacement.add_fallback(replacement.find_original))

    return register
